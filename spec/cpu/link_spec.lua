local kp = require "kpar"
local support = require "spec.support"

-- A library in a folder whose name the shell and the linker would both take apart.
local folder = support.temp_dir() .. "/a b,c:$(d)"
assert(require "lfs".mkdir(folder))
local function library(name, factor, option)
  local path = folder .. "/" .. name
  assert.are.same({ "", 0 }, { support.run({ "cc", "-shared", "-fPIC", option or "-O", "-o", path, "-xc", "-" },
    { stdin = ("double scaled(double x) { return %d * x; }"):format(factor) }) })
  return path
end

local function sum(link, space)
  return kp.parallel_reduce(kp.range { 4, space = space or "openmp" }, {},
    { link = link, header = "double scaled(double x);", "acc += scaled(i);" })
end

describe("the option link", function()
  it("calls a library by its path, and tells two apart", function()
    assert.are.equal(12, sum(library("libtwo.so", 2)))
    assert.are.equal(18, sum { "m", library("libthree.so", 3, "-Wl,-soname,libthree.so.1") })
  end)

  it("calls a system library by its name or its file's", function()
    for _, name in ipairs { "png", "libpng.so" } do
      assert.is_true(10600 < kp.parallel_reduce(kp.range { 1, space = "serial" }, {},
        { link = name, header = "#include <png.h>", "acc += png_access_version_number();" }))
    end
  end)

  it("looks beside the script, and sees a rebuilt library without a compile", function()
    local script = support.write(folder .. "/main.lua", [[
      local kp = require "kpar"
      print(kp.parallel_reduce(1, {}, { link = "libmine.so", header = "double scaled(double);", "acc += scaled(1);" }),
        kp.stats().compiles)]])
    local options = { env = { KPAR_CACHE_DIR = support.temp_dir(), KPAR_SPACE = "serial" } }
    library("libmine.so", 5)
    assert.are.equal("5.0\t1\n", (support.kparlua({ script }, options)))
    library("libmine.so", 7)
    assert.are.equal("7.0\t0\n", (support.kparlua({ script }, options)))
  end)

  it("names what is missing, at the script's line", function()
    support.refused(function() sum "no_such_library" end, "link_spec.lua:15:", "-lno_such_library")
    support.refused(function() sum "./libnone.so" end, "link_spec.lua:15:", "'./libnone.so': there is no such file")
    support.refused(function() sum(support.temp_file("libtext.so", "text")) end, "cannot link", "libtext.so")
    support.refused(function() sum "m" end, "undefined", "scaled")
  end)

  it("takes no options of the compiler", function()
    support.refused(function() sum "-lm" end, "link takes names", "'-lm'")
    support.refused(function() sum { "" } end, "link takes names")
    support.refused(function() sum "m -DX" end, "-lm -DX")
  end)

  it("is refused on a GPU space", function()
    support.refused(function() sum("m", "cudasim") end, "link_spec.lua:15:", "'link'", "cudasim")
  end)
end)
