local kp = require "kpar"
local support = require "spec.support"
local views = require "spec.support.views"

local refused = support.refused

for _, ending in ipairs { "npz", "h5" } do
  describe("a file of the kind ." .. ending, function()
    local path = support.temp_file("a." .. ending)

    it("keeps every type, layout and name", function()
      math.randomseed(1)
      local arrays = { ["温度 <&>"] = kp.from("bool", { true, false }), none = kp.view("f32", { 0, 3 }),
        c64 = kp.from("c64", { kp.complex(1, 2) }), c128 = kp.from("c128", { kp.complex(3, -4) }) }
      for type in ("i8 u8 i16 u16 i32 u32 i64 u64 f16 f32 f64"):gmatch "%w+" do
        arrays[type] = views.random(type, views.random_shape())
      end
      kp.save(path, arrays)
      local all = kp.load(path)
      for name, view in pairs(arrays) do
        assert.same({ view.type, view.shape, view:totable() }, { all[name].type, all[name].shape, all[name]:totable() })
        all[name] = nil
      end
      assert.same({}, all)
    end)

    it("takes a formula, or nothing, and gives an array by name", function()
      kp.save(path, {})
      assert.same({}, kp.load(path))
      kp.save(path, { x = kp.from("f64", { 1, 2 }) * 2 })
      assert.same({ 2, 4 }, kp.load(path, "x"):totable())
      refused(function() kp.load(path, "y") end, "files_spec.lua:", 'has no array "y"')
    end)

    it("stays whole when a save is refused, or finds no room", function()
      kp.save(path, { x = kp.from("f64", { 1 }) })
      local old = support.read(path)
      refused(function() kp.save(path, { kp.view("f64", 1) }) end, "name must be text")
      refused(function() kp.save(path, { x = 1 }) end, "x must be a view or a formula")
      refused(function() kp.save(path, { x = kp.view("bf16", 1) }) end, "no bf16")
      local output, status = support.run { "sh", "-c", 'trap "" XFSZ; ulimit -f 100; exec "$@"', "sh",
        support.build .. "/kparlua", "-e", ("kp.save(%q, { x = kp.view('f64', 1e5) })"):format(path) }
      assert.equal(1, status, output)
      support.contains(output, "cannot save", "File too large")
      assert.is_true(old == support.read(path))
      assert.same({ "a." .. ending }, support.list(path:match "(.*)/"))
    end)

    it("is refused if it is cut short", function()
      kp.save(path, { x = kp.view("f64", 1000) })
      support.write(path, support.read(path):sub(1, -100))
      refused(function() kp.load(path) end, "cannot read", path)
    end)
  end)
end

describe("kp.load", function()
  it("notices a changed byte in an archive", function()
    local path = support.temp_file "a.npz"
    kp.save(path, { x = kp.view("u8", 20):fill(65) })
    support.write(path, (support.read(path):gsub("AAAAAAAA", "AAAAAAAB", 1)))
    refused(function() kp.load(path) end, "x.npy in", "damaged")
  end)

  it("gives groups as tables, and refuses a shape that the file cannot hold", function()
    local path = support.temp_file "a.h5"
    kp.save(path, { a = { b = { x = kp.view("u8", 777):fill(7) }, empty = {} } })
    assert.same({ 7, 7, {} }, { kp.load(path).a.b.x[0], kp.load(path, "a/b/x")[0], kp.load(path, "a").empty })
    support.write(path, (support.read(path):gsub(("<i8i8"):pack(777, 777), ("<i8i8"):pack(1 << 40, 1 << 40))))
    refused(function() kp.load(path) end, "a/b/x in", "claims more data")
  end)
end)

describe("a .vti file", function()
  local path = support.temp_file "a.vti"

  it("has index 0 along x, and names as text", function()
    kp.save(path, { ['<"u">'] = kp.from("u8", { { 1, 2, 3 }, { 4, 5, 6 } }) }, { spacing = 0.5, origin = { 1, 2 } })
    support.contains(support.read(path), 'WholeExtent="0 1 0 2 0 0" Origin="1 2 0" Spacing="0.5 0.5 1"',
      'Name="&lt;&quot;u&quot;&gt;"', "_" .. ("<I8"):pack(6) .. "\1\4\2\5\3\6\n")
  end)

  it("takes one shape", function()
    refused(function() kp.save(path, { a = kp.view("f64", { 2, 3 }), b = kp.view("f64", { 3, 2 }) }) end,
      "{2, 3}", "{3, 2}")
    refused(function() kp.save(path, { a = kp.view("f64", 3) }) end, "rank 2 or 3")
  end)
end)

describe("a picture's options", function()
  local function picture(rows, options)
    local path = support.temp_file "a.png"
    kp.from("f64", rows):save(path, options)
    return support.read(path)
  end

  it("fix the range and repeat the pixels", function()
    assert.equal(picture { { 0, 1, 4 } }, picture({ { -7, 1, 9 } }, { min = 0, max = 4 }))
    assert.equal(picture { { 1, 1, 2, 2 }, { 1, 1, 2, 2 } }, picture({ { 1, 2 } }, { scale = 2 }))
    refused(function() picture({ { 1 } }, { min = 2, max = 1 }) end, "more than max")
  end)
end)

describe("kp.plot", function()
  local path = support.temp_file "a.svg"

  it("spaces powers evenly on a logarithmic axis, leaves gaps, and keeps labels as text", function()
    kp.plot(path, { { kp.from("i32", { 0, 1, 2, 3, 4 }), { 1, 10, 100, 0, 1 }, label = "a<b" } },
      { logy = true, title = "&" })
    local svg = support.read(path)
    support.contains(svg, ">a&lt;b<", ">&amp;<")
    local a, b, c = svg:match 'class="curve" d="M%S+ (%S+)h0L%S+ ([%d.]+)L%S+ ([%d.]+)M%S+ %S+h0"'
    assert.is_true(a - b > 100)
    assert.near(a - b, b - c, 0.21)
  end)

  it("draws any finite values", function()
    for _, y in ipairs { { 0, 0 }, { -1e308, 1.79e308 }, { 1, 1 + 1e-15 }, { 1e-320, 2e-320 },
      { 0 / 0, 1 / 0 }, { 2, 3 } } do
      for _, logy in ipairs { false, true } do
        kp.plot(path, { { { 1, 2 }, y } }, { logy = logy })
        assert.is_nil(support.read(path):find "nan" or support.read(path):find "inf")
      end
    end
    refused(function() kp.plot(path, { { { 1, 2 }, { 1 } } }) end, "2 values of x and 1 of y")
  end)
end)
