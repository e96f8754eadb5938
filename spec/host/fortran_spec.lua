local support = require "spec.support"

local MODULE, HOST = support.root .. "/lua/fortran/kpar.f90", "spec/support/embed/fortran_host.f90"

describe("the Fortran module", function()
  local folder = support.temp_dir()

  local function compile(...)
    assert.same({ "", 0 }, { support.run({ "gfortran", "-std=f2018", "-Wall", "-Wextra", "-pedantic", "-Werror",
      "-Wno-maybe-uninitialized", -- said of the length of any unallocated string
      "-fcheck=bounds,pointer", support.sanitized and "-fsanitize=address,undefined" or "-O1", ... },
      { cwd = folder }) })
  end

  local function link(source)
    if not support.exists(folder .. "/kpar.o") then compile("-c", MODULE) end
    local lua = support.read(support.build .. "/CMakeCache.txt"):match "\nLUA_LIBRARY:%u+=([^\n]+)"
    local program = support.temp_file "program"
    compile("-o", program, support.root .. "/" .. source, "kpar.o",
      "-L" .. support.build, "-Wl,-rpath," .. support.build, "-lkpar", lua)
    return program
  end

  it("binds each function of kpar.h, and its spec calls each", function()
    local module, calls = support.read(MODULE), support.read(HOST)
    local count = 0
    for name in support.read "lua/include/kpar.h":gmatch "\nKPAR_API [^(]-([%w_]+)%(" do
      support.contains(module, ('bind(C, name="%s")'):format(name))
      if name ~= "luaopen_kpar" then support.contains(calls, name .. "(") end
      count = count + 1
    end
    assert.equal(select(2, support.read "lua/include/kpar.h":gsub("\nKPAR_API ", "")), count)
  end)

  it("runs scripts, shares arrays and reports failures", function()
    local output, status = support.run { link(HOST) }
    assert.equal(0, status, output)
    assert.matches("^%d+ as expected\n$", output)
  end)

  it("has an example whose plate is that of plain Lua, on a GPU too", function()
    local program = link "scripts/fortran/plate.f90"
    local u = {}
    for i = 1, 40 do u[i] = setmetatable({}, { __index = function() return 0 end }) end
    for sweep = 0, 199 do
      for j = 1, 25 do u[1][j] = 25 * (sweep // 50 + 1) end
      local before = {}
      for i = 1, 40 do before[i] = table.move(u[i], 1, 25, 1, {}) end
      for i = 2, 39 do
        for j = 2, 24 do u[i][j] = (before[i - 1][j] + before[i + 1][j] + before[i][j - 1] + before[i][j + 1]) / 4 end
      end
    end
    for _, space in ipairs { "openmp", "cudasim" } do
      support.contains(support.run({ program, "scripts/fortran/relax.lua" }, { env = { KPAR_SPACE = space } }),
        ("step 4: u(3, 13) = %7.4f,"):format(u[3][13]))
    end
  end)
end)
