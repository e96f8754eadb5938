local kp = require "kpar"
local lfs = require "lfs"
local support = require "spec.support"
local views = require "spec.support.views"
local refused = support.refused

local function npy(header, data, version)
  local format = (version or 1) == 1 and "<BBs2" or "<BBs4"
  return "\x93NUMPY" .. format:pack(version or 1, 0, header .. "\n") .. (data or "")
end

local function header(descr, shape, fortran)
  return ("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }"):format(descr, fortran or "False", shape)
end

local path = support.temp_file "a.npy"

local function load(bytes)
  return kp.load(support.write(path, bytes))
end

describe("an npy file", function()
  it("is written as NumPy writes it", function()
    kp.from("i16", { 1, -2 }):save(path)
    local text = header("<i2", "2,")
    assert.equal(npy(text .. (" "):rep(117 - #text), ("<i2i2"):pack(1, -2)), support.read(path))
  end)

  it("gives back any view or subview", function()
    math.randomseed(11)
    for _ = 1, 60 do
      local shape, slices = views.random_shape(), {}
      for d, extent in ipairs(shape) do slices[d] = views.pick { kp.all, { math.random(0, extent), extent } } end
      local v = views.random(views.pick(views.types), shape):sub(table.unpack(slices))
      os.remove(path)
      v:save(path)
      local loaded = kp.load(path)
      assert.same({ v.type, v.shape, v.layout, v:totable() },
        { loaded.type, loaded.shape, loaded.layout, loaded:totable() })
    end
  end)

  it("is read in every version, order and spelling", function()
    for version = 1, 3 do
      assert.same({ 1.5, -2 }, load(npy(header(">f8", "2,"), (">dd"):pack(1.5, -2), version)):totable())
    end
    assert.same({ { 1, 3 }, { 2, 4 } }, load(npy(header("|u1", "2L, 2L", "True"), "\1\2\3\4")):totable())
    assert.same({ 258 }, load(npy('{"shape":(),"fortran_order":False,"descr":">u2"}', "\1\2")):totable())
    local flags = load(npy(header("|b1", "2,"), "\1\0"))
    assert.same({ "u8", { 1, 0 } }, { flags.type, flags:totable() })
  end)

  it("is refused with its name and the cause", function()
    for cause, bytes in pairs {
      ["long double values ('<c32')"] = npy(header("<c32", "0,")),
      ["these values ('<')"] = npy(header("<", "0,")),
      ["object values"] = npy(header("|O", "0,")),
      ["structured arrays"] = npy "{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (0,)}",
      ["rank 9"] = npy(header("|u1", ("1,"):rep(9)), "\0"),
      ["promises 8000000000000 bytes of data, and it holds 1"] = npy(header("<f8", "1000000000000,"), "\0"),
      ["too large"] = npy(header("<f8", "99999999999999999999, 4")),
      ["longer than one array"] = npy(header("|u1", "1,"), "\0\0"),
      ["header is malformed"] = npy(header("|u1", "-1,")),
      ["malformed at its byte 16"] = npy "{'descr': '|u1'}",
      ["header claims 4294967295 bytes"] = "\x93NUMPY\2\0\xff\xff\xff\xff",
      ["version 4.0"] = npy("", "", 4),
      [".npz archive"] = "PK\3\4........",
      ["not an .npy file"] = "1 2 3 4 5 6",
    } do
      refused(function() load(bytes) end, path, cause)
    end
    refused(function() kp.load(path .. "x") end, "a.npyx: No such file")
    refused(function() kp.load(support.root) end, "it is a folder")
  end)

  it("is refused wherever it is cut short", function()
    local bytes = npy(header("<i4", "2,"), "12345678")
    for length = 0, #bytes - 1 do refused(function() load(bytes:sub(1, length)) end, "truncated") end
  end)

  it("is read from the public samples", function()
    local data = os.getenv "KPAR_TEST_DATA"
    if not data then return pending "KPAR_TEST_DATA is not set" end
    for _, type in ipairs { "float32", "float64", "int32", "int64", "uint8" } do
      assert.same({ { 0, 1, 2 }, { 3, 4, 5 } }, kp.load(("%s/npy/data_%s_2x3_corder.npy"):format(data, type)):totable())
    end
    assert.same({ { 0, 2, 4 }, { 1, 3, 5 } }, kp.load(data .. "/npy/data_float64_2x3_forder.npy"):totable())
    assert.same({ 42 }, kp.load(data .. "/npy/data_float64_scalar_corder.npy"):totable())
    assert.equal("view f64 {4}\n[ nan -inf    0  inf]", tostring(kp.load(data .. "/npy/nans_inf.npy")))
  end)
end)

describe("saving", function()
  local v = kp.from("u8", { 1, 2 })

  it("leaves the old file whole when there is no room", function()
    local old = support.temp_file("old.npy", "precious")
    local output = support.run { "sh", "-c", [[trap "" XFSZ; ulimit -f 8; exec "$0" -e "$1"]], support.kparlua_path,
      ("kp.view('f64', 100000):save %q"):format(old) }
    support.contains(output, "cannot save " .. old, "File too large")
    refused(function() v:save((old:gsub("npy$", "png"))) end, "rank 2, not 1")
    assert.same({ "precious", { "old.npy" } }, { support.read(old), support.list(old:match "(.*)/") })
  end)

  it("follows links and keeps permissions", function()
    local folder = support.temp_dir()
    assert(lfs.link("real", folder .. "/link.npy", true))
    v:save(folder .. "/link.npy")
    support.run { "chmod", "640", folder .. "/real" }
    v:clone():fill(9):save(folder .. "/link.npy")
    assert.same({ "rw-r-----", 9 }, { lfs.attributes(folder .. "/real", "permissions"), kp.load(folder .. "/real")[0] })
  end)

  it("refuses what it cannot replace", function()
    local folder = support.temp_dir()
    assert(lfs.link("loop.npy", folder .. "/loop.npy", true))
    support.run { "mkfifo", folder .. "/pipe.npy" }
    refused(function() v:save(folder .. "/loop.npy") end, "symbolic links")
    refused(function() v:save(folder .. "/pipe.npy") end, "not a regular file")
    refused(function() v:save(folder .. "/none/a.npy") end, "none/a.npy: No such file")
    refused(function() v:save(folder .. "/a.txt") end, "must end in .npy or .png")
    refused(function() kp.view("f64", { 0, 3 }):save(folder .. "/a.png") end, "pixels a side", "{0, 3}")
  end)
end)

describe("a heat map", function()
  local picture = support.temp_file "u.PNG"

  local function draw(rows, type, options)
    kp.from(type or "f64", rows, options):save(picture)
    return support.read(picture)
  end

  it("has a pixel for each element, and colours that grow lighter", function()
    local bytes = draw { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.same({ "\x89PNG", 3, 2 }, { bytes:sub(1, 4), (">I4"):unpack(bytes, 17), ((">I4"):unpack(bytes, 21)) })
    local _, palette = bytes:find "PLTE"
    local last = 0
    for level = 0, 254, 8 do
      local red, green, blue = ("BBB"):unpack(bytes, palette + 1 + 3 * level)
      local light = 0.2126 * red ^ 2.2 + 0.7152 * green ^ 2.2 + 0.0722 * blue ^ 2.2
      assert.is_true(light > last)
      last = light
    end
  end)

  it("depends only on where the values lie in their finite range", function()
    local ramp = draw { { 0, 1 }, { 2, 2 } }
    assert.equal(ramp, draw({ { 10, 20 }, { 30, 30 } }, "u8", { layout = "left" }))
    assert.equal(ramp, draw({ { 0, 1 << 63 }, { -1, -1 } }, "u64"))
    assert.equal(ramp, draw { { -1.7e308, 0 }, { 1.7e308, math.huge } })
    assert.not_equal(ramp, draw { { 0, 2 }, { 1, 2 } })
    assert.not_equal(ramp, draw { { 0, 1 }, { 2, 0 / 0 } })
    assert.equal(draw { { 0, 0 } }, draw { { 7, 7 } })
    assert.not_equal(draw { { 0, 0 } }, draw { { 0 / 0, 0 / 0 } })
  end)
end)
