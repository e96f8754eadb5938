local support = require "spec.support"

-- The folder with a header, as the build found it.
local function found(variable)
  return assert(support.read(support.build .. "/CMakeCache.txt"):match("\n" .. variable .. ":%u+=([^\n]+)"))
end

-- Runs a compiler's front end on the files that a pattern of the shell names.
local function check(compiler, files, ...)
  return support.run { "sh", "-c", 'exec "$@" ' .. files, "sh", compiler, "-std=c11", "-fsyntax-only", "-fopenmp",
    "-D_GNU_SOURCE", '-DKPAR_VERSION="0"', "-I.", ... }
end

describe("the library's source", function()
  it("compiles against musl", function()
    if select(2, support.run { "musl-gcc", "--version" }) ~= 0 then return pending "needs musl-gcc" end
    -- The other libraries' headers lie among glibc's, which must stay out of sight.
    local others = support.temp_dir()
    local multiarch = "/usr/include/" .. support.run { "cc", "-print-multiarch" }:gsub("\n", "")
    support.run { "sh", "-c", 'ln -s "$1"/xxhash.h "$2"/dlpack "$3"/png*.h "$4"/lua*.h "$0"', others,
      found "XXHASH_INCLUDE_DIR", found "DLPACK_INCLUDE_DIR", found "PNG_PNG_INCLUDE_DIR", multiarch }
    local library = "$(find core backends lua -name '*.c' ! -path 'lua/mpi/*' ! -path 'lua/runner/*' " ..
      "! -path 'lua/fft/*' ! -path 'lua/files/*')"
    assert.same({ "", 0 }, { check("musl-gcc", library, "-Wall",
      "-isystem", others, "-isystem", found "LUA_INCLUDE_DIR") })
  end)

  it("refuses the headers of Lua 5.5, in a host too", function()
    local folder = support.temp_file("lua.h", [[
      #include_next <lua.h>
      #undef LUA_VERSION_NUM
      #define LUA_VERSION_NUM 505
    ]]):match "(.*)/"
    for _, file in ipairs { "lua/module.c", "-include lua.h -xc lua/include/kpar.h" } do
      local output, status = check("cc", file, "-I", folder, "-I", found "LUA_INCLUDE_DIR")
      assert.equal(1, status)
      support.contains(output, "kparlua needs Lua 5.4")
    end
  end)
end)
