local kp = require "kpar"
local support = require "spec.support"
local views = require "spec.support.views"
local refused = support.refused

describe("a view", function()
  it("starts as zeros, and knows its shape", function()
    local v = kp.view("i32", { 2, 6 / 2 }, { layout = "left", label = "grid" })
    assert.same({ { 0, 0, 0 }, { 0, 0, 0 } }, v:totable())
    assert.same({ 6, 2, 3, { 2, 3 }, 2 }, { #v, v:extent(0), v:extent(1), v.shape, v.rank })
    assert.same({ "i32", "left", "grid", "grid" }, { v.type, v.layout, v.label, v:sub(0, kp.all).label })
    assert.same({ "right" }, { kp.view("u8", 1).layout, kp.view("u8", 1).label })
  end)

  it("may be empty", function()
    local v = kp.view("f64", { 2, 0 })
    kp.deep_copy(v, v:fill(1):clone())
    assert.same({ {}, {} }, v:totable())
    assert.same({ 0 }, kp.from("f64", {}).shape)
    assert.same({ 0, 0 }, kp.view("f64", { 2, 2 }):sub({ 2, 2 }, { 2, 2 }).shape)
  end)

  it("holds the extremes of its type, and refuses what lies beyond", function()
    for type, range in pairs { i8 = { -128, 127 }, u8 = { 0, 255 }, i16 = { -32768, 32767 }, u16 = { 0, 65535 },
      i32 = { -1 << 31, (1 << 31) - 1 }, u32 = { 0, (1 << 32) - 1 } } do
      local v = kp.from(type, range)
      assert.same(range, { v[0], v[1] })
      refused(function() v[0] = range[1] - 1 end, "does not fit " .. type)
      refused(function() v:fill(range[2] + 1) end, "does not fit " .. type)
    end
    assert.equal(-1, kp.view("u64", 1):fill(-1)[0])
    assert.equal(string.unpack("f", string.pack("f", 0.1)), kp.from("f32", { 0.1 })[0])
    assert.equal(-math.huge, 1 / kp.view("f64", 1):fill(-0.0)[0])
  end)

  it("of u64 takes floats up to 2^64, as scalars and constants do", function()
    for float, wrapped in pairs { [2.0 ^ 63] = math.mininteger, [2.0 ^ 64 - 2048] = -2048 } do
      local v = kp.from("u64", { float, 0, 0, 0, 0, 0, 0 })
      v[1] = float
      v:set(2, float)
      v:sub { 3, 4 }:fill(float)
      kp.parallel_for(1, { v = v, s = kp.u64(float), c = kp.const(kp.u64(float)) },
        { kp.var("w", "u64", float), "v(4) = s; v(5) = c; v(6) = w;" })
      for i = 0, 6 do assert.equal(wrapped, v[i]) end
    end
    support.refused(function() kp.from("u64", { 2.0 ^ 64 }) end, "list[1] must be an integer that fits u64")
    support.refused(function() kp.i64(2.0 ^ 63) end, "fits i64")
    for _, wrong in ipairs { math.huge, 0 / 0, -2.0 ^ 64, "1e19" } do
      support.refused(function() kp.u64(wrong) end, "must be an integer")
    end
  end)

  it("refuses ipairs and pairs, and points to totable", function()
    for _, shape in ipairs { 0, 3, { 2, 2 } } do
      for _, iterate in ipairs { ipairs, pairs } do
        support.refused(function()
          for _ in iterate(kp.view("f64", shape)) do error "began" end
        end, "view_spec.lua:", "totable")
      end
    end
    local v = kp.from("i32", { 7, 8 })
    assert.same({ 7, 8 }, { table.unpack(v, 0, 1) })
    local seen = {}
    for element in function() return #seen < 2 and v[#seen] or nil end do seen[#seen + 1] = element end
    assert.same({ 7, 8 }, seen)
  end)

  it("is filled to its last element and no further", function()
    for _, type in ipairs(views.types) do
      local v = kp.view(type, 50003)
      v:sub { 1, 50002 }:fill(7)
      assert.equal("0" .. ("7"):rep(50001) .. "0", (table.concat(v:totable(), " "):gsub("%.0", ""):gsub(" ", "")))
    end
  end)

  it("reaches past 32 bits of index", function()
    local v <close> = kp.view("u8", (1 << 31) + 2)
    v[(1 << 31) + 1] = 9
    assert.same({ 0, 9 }, v:sub { 1 << 31, #v }:totable())
  end)

  it("refuses a bad shape or option", function()
    refused(function() kp.view("double", 1) end, "the type must be one of i8", '"double"')
    refused(function() kp.view("f64", -1) end, "at least 0, not -1")
    refused(function() kp.view("f64", { 2, 2.5 }) end, "must be an integer, not 2.5")
    refused(function() kp.view("f64", {}) end, "rank is 1 to 8, not 0")
    refused(function() kp.view("f64", { 1, 1, 1, 1, 1, 1, 1, 1, 1 }) end, "rank is 1 to 8, not 9")
    refused(function() kp.view("f64", 2, 3) end, "extents go in one table")
    refused(function() kp.view("f64", 1, { layuot = "left" }) end, 'unknown option "layuot"')
    refused(function() kp.view("f64", { 1 << 32, 1 << 32 }) end, "too large: the limit is 64 TiB")
    refused(function() kp.view("f64", { 0, 1 << 40, 1 << 40 }) end, "too large")
    refused(function() kp.view("u8", 1 << 46) end, "out of memory", tostring(1 << 46))
  end)

  it("checks every index", function()
    local v, m = kp.view("f64", 4), kp.view("f64", { 4, 5 })
    refused(function() return v[4] end, "view_spec.lua:", "index 4 is out of bounds", "{4}")
    refused(function() v[-1] = 0 end, "index -1 is out of bounds")
    refused(function() return v[0.5] end, "an index must be an integer, not 0.5")
    refused(function() v[0] = "1" end, 'must be a number, not "1"')
    refused(function() return m[0] end, "rank 2 takes 2 indices, not 1")
    refused(function() m:set(2, 5, 0) end, "index 5 is out of bounds in dimension 1", "{4, 5}")
    refused(function() m:extent(2) end, "at most 1, not 2")
    refused(function() return m.size end, "field must be one of shape", '"size"')
    refused(function() m:sub({ 0, 5 }, 0) end, "{0, 5} is out of bounds in dimension 0")
    refused(function() m:sub(0, { 3, 1 }) end, "{3, 1} is reversed")
    refused(function() m:sub(0, nil) end, "kp.all for dimension 1, not nil")
    refused(function() m:sub(0, 0) end, "must keep a dimension")
    refused(function() m:reshape { 7, 3 } end, "cannot reshape {4, 5} to {7, 3}")
    refused(function() m:sub(kp.all, { 0, 2 }):reshape(8) end, "needs a contiguous view")
    refused(function() kp.deep_copy(v, m) end, "f64 {4, 5} to one of f64 {4}")
    refused(function() kp.deep_copy(v, kp.view("f32", 4)) end, "same type and shape")
  end)

  it("is made only from regular lists", function()
    local cycle = {}
    cycle[1] = cycle
    refused(function() kp.from("f64", { { 1, 2 }, { 3 } }) end, "ragged: list[2] has length 1, not 2")
    refused(function() kp.from("f64", { { 1 }, 2 }) end, "list[2] must be a table, not 2")
    refused(function() kp.from("i32", { { 1, 2 }, { 3, 4.5 } }) end, "list[2][2] must be an integer, not 4.5")
    refused(function() kp.from("f64", { 1, nil, 3 }) end, "item 2 of list is nil")
    refused(function() kp.from("f64", { [0] = 1, 2 }) end, "Lua lists start at 1")
    refused(function() kp.from("f64", cycle) end, "nested more than 8 deep")
  end)

  it("can be read-only, with its subviews but not its clones", function()
    local v = kp.view("f64", 4)
    local frozen = kp.readonly(v)
    v[1] = 5
    for _, view in ipairs { frozen, frozen:sub(kp.all), frozen:reshape(4) } do
      refused(function() view[0] = 1 end, "read-only")
      refused(function() view:fill(1) end, "read-only")
      refused(function() kp.deep_copy(view, v) end, "read-only")
    end
    assert.same({ 2, 5 }, { frozen:clone():fill(2)[1], frozen[1] })
  end)

  it("is an error to use once freed, though its subviews live on", function()
    local v = kp.from("i64", { 1, 2, 3 })
    local part
    do
      local closing <close> = v
      part = closing:sub { 1, 3 }
    end
    v:free()
    for _, method in ipairs { "get", "set", "fill", "extent", "sub", "clone", "totable", "save" } do
      refused(function() v[method](v, 0) end, "has been freed")
    end
    refused(function() return #v end, "has been freed")
    refused(function() kp.deep_copy(part, v) end, "has been freed")
    assert.same({ "view i64 {3} (freed)", { 2, 3 } }, { tostring(v), part:totable() })
  end)

  it("prints as NumPy does", function()
    assert.equal('view "a" f64 {2, 2}\n[[  1 2.5]\n [nan  -4]]',
      tostring(kp.from("f64", { { 1, 2.5 }, { 0 / 0, -4 } }, { label = "a" })))
    assert.equal("view u64 {1}\n[18446744073709551615]", tostring(kp.from("u64", { -1 })))
    assert.equal("view i8 {2000}\n[0 0 0 ... 0 0 0]", tostring(kp.view("i8", 2000)))
    assert.equal("view i8 {50}\n[" .. ("0"):rep(39, " ") .. "\n " .. ("0"):rep(11, " ") .. "]",
      tostring(kp.view("i8", 50)))
    assert.is_true(#tostring(kp.view("i8", { 6, 6, 6, 6, 6, 6, 6, 6 })) < 10000)
  end)
end)

describe("views, against a model,", function()
  before_each(function() math.randomseed(2024) end)

  -- A random subview of a given shape, and a function from its indices to the parent's.
  local function window(parent, shape)
    local kept, starts, slices = {}, {}, {}
    for d = 1, parent.rank do kept[d] = d end
    while #kept > #shape do table.remove(kept, math.random(#kept)) end
    for d = 1, parent.rank do
      starts[d] = math.random(0, 2)
      slices[d] = starts[d]
    end
    for k, d in ipairs(kept) do slices[d] = { starts[d], starts[d] + shape[k] } end
    return parent:sub(table.unpack(slices)), function(indices)
      local outer = { table.unpack(starts) }
      for k, d in ipairs(kept) do outer[d] = outer[d] + indices[k] end
      return outer
    end
  end

  -- The innermost list that holds an element, and its place there.
  local function locate(lists, indices)
    for d = 1, #indices - 1 do lists = lists[indices[d] + 1] end
    return lists, indices[#indices] + 1
  end

  local function element(lists, indices)
    return rawget(locate(lists, indices))
  end

  it("are cut, cloned and copied, in any layout and over themselves", function()
    for _ = 1, 200 do
      local type, shape = views.pick(views.types), views.random_shape()
      local whole = { table.unpack({ 7, 7, 7, 7 }, 1, math.random(#shape, math.max(#shape, 3))) }
      local source = views.random(type, whole)
      local target = views.pick { source, views.random(type, whole) }
      local before, expected = source:totable(), target:totable()
      local from, from_place = window(source, shape)
      local to, to_place = window(target, shape)
      local values = views.lists(shape, function(indices)
        local list, place = locate(expected, to_place(indices))
        list[place] = element(before, from_place(indices))
        return list[place]
      end)
      assert.same(values, from:clone():totable())
      kp.deep_copy(to, from)
      assert.same(expected, target:totable())
    end
  end)

  it("are reshaped in the order of their memory", function()
    for _ = 1, 100 do
      local shape = views.random_shape()
      local v = views.random("i16", shape)
      local flat = v:reshape(#v)
      assert.same(v:totable(), views.lists(shape, function(indices)
        local position = 0
        for n = 1, #shape do
          local d = v.layout == "right" and n or #shape + 1 - n
          position = position * shape[d] + indices[d]
        end
        return flat[position]
      end))
      flat[#v - 1] = -1
      assert.same(v:totable(), flat:reshape(shape):totable())
    end
  end)

  it("are transposed across several strips", function()
    local values = views.random("f32", { 70, 45 }):totable()
    local left = kp.view("f32", { 70, 45 }, { layout = "left" })
    kp.deep_copy(left, kp.from("f32", values))
    assert.same(values, left:totable())
  end)
end)

describe("the collector", function()
  -- The most views of 8 MiB that are ever uncollected, when each is dropped ten turns after it is made.
  local function most_alive(mode)
    local output, status = support.kparlua { "-e", ([[
      collectgarbage %q
      local alive, recent, most = setmetatable({}, { __mode = "k" }), {}, 0
      for n = 1, 200 do
        local v, count = kp.view("u8", 8 << 20), 0
        recent[n %% 10], alive[v] = v, true
        for _ in pairs(alive) do count = count + 1 end
        most = math.max(most, count)
      end
      print(most, collectgarbage "isrunning")]]):format(mode) }
    assert.equal(0, status, output)
    return tonumber(output:match "%d+"), output:match "%a+"
  end

  it("keeps up with views that are made and dropped", function()
    assert.is_true(most_alive "incremental" < 30)
    assert.is_true(most_alive "generational" < 30)
  end)

  it("stays stopped", function()
    assert.same({ 200, "false" }, { most_alive "stop" })
  end)

  it("runs, even so, before memory runs out", function()
    collectgarbage "stop"
    finally(function() collectgarbage "restart" end)
    local alive = setmetatable({ kp.view("u8", 1) }, { __mode = "v" })
    refused(function() kp.view("u8", 1 << 46) end, "out of memory")
    assert.is_nil(alive[1])
  end)
end)
