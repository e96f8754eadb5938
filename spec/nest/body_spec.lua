local kp = require "kpar"
local support = require "spec.support"
local refused = support.refused

local function here(offset) return "body_spec.lua:" .. debug.getinfo(2, "l").currentline + offset .. ":" end

describe("a statement", function()
  it("refuses what it cannot mean as it is made", function()
    for words, make in pairs {
      ["'2x' is not a C name"] = function() kp.let("2x", 1) end,
      ["'int' is reserved"] = function() kp.seq("int", 3) end,
      ["initial value"] = function() kp.var("v", "f64") end,
      ["a bound must be an integer, not 2.5"] = function() kp.team_thread_range("i", 2.5) end,
      ["a bound must be an integer or a string of C, not nil"] = function() kp.seq("i", 3, nil) end,
      ["at most 3 arguments"] = function() kp.seq("i", 0, 9, 2) end,
      ["must not be 0"] = function() kp.seq("i", 9) { step = 0.0 } end,
      ["comma missing"] = function() kp.when "1" ";" ";" end,
      ['unknown option "scan"'] = function() kp.team_thread_mdrange({ "i", "j" }, { 2, 2 }) { scan = kp.sum "s" } end,
      ["2 indices, but bounds for 1"] = function() kp.team_vector_mdrange({ "i", "j" }, { 2 }) end,
      ["needs 'map'"] = function() kp.loop("i", 4) ";" end,
      ["local or global loop"] = function() kp.loop("i", 4) { map = "group.x", size = 2 } end,
      ["takes none of"] = function() kp.loop("i", 4) { map = "seq", direct = true } end,
      ["level must be at most 1"] = function() kp.scratch("s", "f64", 4, { level = 2 }) end,
      ['unknown option "pad"'] = function() kp.tile_store("v", "p", { pad = 0 }) end,
      ["takes a reducer"] = function() kp.per_thread { reduce = "s" } end,
      ["goes in 'reduce'"] = function() kp.per_thread { kp.sum "s" } end,
      ["call it"] = function() kp.per_team { kp.barrier } end,
      ["zero byte"] = function() kp.per_team "a\0b" end,
      ["needs 'join'"] = function() kp.reducer { { "n", "i64", 0 } } end,
      ["{ name, type, identity }"] = function() kp.reducer { { "n", "i64" }, join = ";" } end,
      ["declares 'm' twice"] = function() kp.minloc("m", "m") end,
    } do
      refused(make, words, "body_spec.lua:")
    end
  end)

  it("without its block is blamed at its own line", function()
    local opener = kp.when "1"
    refused(function() kp.kernel { opener } end, here(-1), "kp.when lacks its block")
  end)

  it("keeps a Lua number exactly", function()
    math.randomseed(5)
    local floats = { 0.1, -0.0, 1e22, 5e-324, -math.huge, 2 ^ 53, math.random(), -math.random() * 1e-200 }
    local integers = { math.mininteger, math.maxinteger, -1 }
    local body, x, k = {}, kp.view("f64", #floats), kp.view("i64", #integers + 1)
    for f, value in ipairs(floats) do body[#body + 1] = { kp.let("v", value), ("x(%d) = v;"):format(f - 1) } end
    for n, value in ipairs(integers) do body[#body + 1] = { kp.let("v", value), ("k(%d) = v;"):format(n - 1) } end
    kp.parallel_for(1, { x = x, k = k }, { body, kp.let("small", 1 << 20), "k(3) = small * small;" })
    for f, value in ipairs(floats) do assert.equal(("%a"):format(value), ("%a"):format(x[f - 1])) end
    assert.same({ math.mininteger, math.maxinteger, -1, 1 << 40 }, k:totable())
  end)

  it("outlives the strings and tables that it was made of", function()
    local function long(name) return name .. ("_"):rep(60) end
    local open = kp.seq(long "k", "2 + " .. 2)
    collectgarbage()
    local loop = open { reduce = kp.sum(long "s"), long "s" .. " += " .. long "k" .. ";" }
    open = nil -- luacheck: ignore
    collectgarbage()
    assert.equal(6, kp.parallel_reduce(1, {}, { loop, "acc += " .. long "s" .. ";" }))
  end)
end)

describe("a body", function()
  it("that is endless or past a limit is refused quickly", function()
    local cycle, empty, wide, deep = { ";" }, {}, { ";" }, ";"
    cycle[2] = { cycle }
    for _ = 1, 60 do empty, wide = { empty, empty }, { wide, wide } end
    refused(function() kp.kernel(cycle) end, "contains itself")
    refused(function() kp.kernel(empty) end, "at most", "items")
    refused(function() kp.kernel(wide) end, "at most 20000 statements")
    refused(function() for _ = 1, 100 do deep = kp.when "1" { deep } end end, "64 blocks deep")
  end)

  it("with tags needs one of them, and lets each override an option", function()
    local body = kp.kernel { reduce = kp.sum("n", "i64"), header = "#define STEP 2", tags = {
      count = "n += STEP;",
      most = { reduce = kp.max "m", "m = max(m, (f64)i * STEP);" },
    } }
    assert.equal(10, kp.parallel_reduce(kp.range { 5, tag = "count" }, {}, body))
    assert.equal(8, kp.parallel_reduce(kp.range { 5, tag = "most" }, {}, body))
    refused(function() kp.parallel_reduce(5, {}, body) end, "needs a tag", "count, most")
    refused(function() kp.parallel_reduce(kp.range { 5, tag = "least" }, {}, body) end, "'least'", "count, most")
    refused(function() kp.parallel_for(kp.range { 5, tag = "count" }, {}, ";") end, "no tags")
    refused(function() kp.kernel { ";", tags = { a = ";" } } end, "no statements of its own")
    refused(function() kp.kernel { tags = { ";" } } end, "name of a tag")
  end)

  it("that is one string, launched from two lines, is blamed at the line that failed", function()
    local text = "assert(i < n);" .. " " -- computed, so that there is no literal to blame
    kp.parallel_for(2, { n = 2 }, text)
    refused(function() kp.parallel_for(2, { n = 1 }, text); kp.fence() end, here(0), "i < n")
    refused(function() kp.parallel_for(2, {}, text) end, here(0), "neither an argument")
    refused(function() kp.parallel_for(2, { n = "1" }, text) end, here(0), "'n' is a string")
  end)

  it("follows an included file as it is edited", function()
    local path = support.temp_file("value.h", "#define VALUE 1")
    local function body() return { header = ('#include "%s"'):format(path), "acc += VALUE;" } end
    local prepared = kp.kernel(body())
    assert.equal(1, kp.parallel_reduce(1, {}, prepared))
    support.write(path, "#define VALUE 2")
    assert.equal(2, kp.parallel_reduce(1, {}, body()))
    support.write(path, "#define VALUE 3")
    local deadline = kp.time() + 5
    repeat until kp.parallel_reduce(1, {}, prepared) == 3 or kp.time() > deadline
    assert.equal(3, kp.parallel_reduce(1, {}, prepared))
  end)

  it("is shared by those written alike, and let go when long unused", function()
    local function make(n) return kp.kernel { ("acc += %d;"):format(n) } end
    local alive = setmetatable({}, { __mode = "v" })
    for n = 1, 2000 do
      alive[n] = make(n)
      assert.equal(alive[1], make(1))
    end
    collectgarbage()
    assert.same({ true, false, true }, { alive[1] ~= nil, alive[1000] ~= nil, alive[2000] ~= nil })
  end)
end)

describe("a launch", function()
  local sums = kp.kernel { reduce = { kp.sum "a", kp.sum "b" }, "a += x(i); b += 2;" }
  local mixed = kp.kernel { reduce = { kp.sum("h", "i32", 2), kp.lor "any" }, "h[i % 2] += 1; any = any || i == 2;" }

  it("says which of its three parts is wrong", function()
    refused(function() kp.parallel_for({ 4 }, {}, ";") end, "the policy must be")
    refused(function() kp.parallel_for(4, ";") end, "the arguments must be a table")
    refused(function() kp.parallel_for(4, {}) end, "the body must be")
    refused(function() kp.parallel_for(4, {}, ";", {}) end, "nothing after its body")
    refused(function() kp.launch_shape(4, {}, ";") end, "kp.grid")
    refused(function() kp.team_size_max(4, {}, ";") end, "kp.team")
  end)

  it("minds a freed view only if the body names it", function()
    local args = { x = kp.from("f64", { 1 }), y = kp.view("f64", 1), print }
    args.y:free()
    assert.same({ 1, 2 }, { kp.parallel_reduce(1, args, sums) })
    args.x:free()
    refused(function() kp.parallel_reduce(1, args, sums) end, "'x'", "freed")
  end)

  it("puts results into views, which may be strided or also be arguments", function()
    local table = kp.from("f64", { { 1, 5 }, { 3, 5 } })
    local column = table:sub(kp.all, 0)
    assert.same({}, { kp.parallel_reduce(2, { x = column }, sums, { into = column }) })
    assert.same({ { 4, 5 }, { 4, 5 } }, table:totable())
    kp.parallel_scan(3, {}, "acc += i;", { into = table:sub(1, { 1, 2 }) })
    assert.same({ { 4, 5 }, { 4, 3 } }, table:totable())
    local bins, any = kp.view("i32", 2):fill(9), kp.view("u8", 1)
    kp.parallel_reduce(3, {}, mixed, { into = { bins, any } })
    assert.same({ { 2, 1 }, { 1 } }, { bins:totable(), any:totable() })
  end)

  it("does not run if a view cannot take its result", function()
    local x, before = kp.view("f64", 2), kp.stats().launches
    local function into(body, views) return function() kp.parallel_reduce(2, { x = x }, body, { into = views }) end end
    refused(into(sums, kp.view("f32", 2)), "'a'", "f64, not f32")
    refused(into(sums, kp.view("f64", 3)), "2 elements, not 3")
    refused(into(sums, kp.readonly(x)), "read-only")
    refused(into(sums, { x, x, x }), "3 views and 2 results")
    refused(into(sums, 7), "not 7")
    refused(into(mixed, kp.view("i32", 3)), "'h' needs a view of its own")
    refused(into(mixed, { kp.view("i32", { 2, 2 }):sub(kp.all, 0), kp.view("u8", 1) }), "'h'", "contiguous")
    assert.equal(before, kp.stats().launches)
  end)

  it("needs a contiguous view for a tile, also once it is compiled", function()
    local body = kp.kernel { kp.scratch("s", "f64", 2), kp.scratch_load("s", "x") }
    local x = kp.view("f64", { 2, 3 })
    kp.parallel_for(kp.team { 1 }, { x = x }, body)
    refused(function() kp.parallel_for(kp.team { 1 }, { x = x:sub(kp.all, { 0, 2 }) }, body) end, "'x'", "contiguous")
  end)

  it("allocates nothing once it has run, as a kernel or as a string", function()
    local args = { x = kp.view("f64", 4), unused = {} }
    local function bytes_allocated()
      local before = collectgarbage "count"
      kp.parallel_reduce(4, args, sums)
      kp.parallel_for(4, args, "x(i) += 1;")
      return (collectgarbage "count" - before) * 1024
    end
    collectgarbage "stop"
    finally(function() collectgarbage "restart" end)
    assert.is_true(bytes_allocated() > 0)
    assert.equal(0, bytes_allocated())
  end)

  it("works from a finaliser, with a kernel that was finalised first, and as the state closes", function()
    local output, status = support.kparlua { "-e", [[
      local function leave_launch()
        local holder = setmetatable({}, { __gc = function(self) print(kp.parallel_reduce(3, {}, self.k)[0]) end })
        holder.k = kp.kernel { reduce = kp.sum("h", "f64", 1), "h[0] += i;" }
        kp.parallel_reduce(1, {}, holder.k)
        return holder
      end
      local first = leave_launch()
      for n = 1, 600 do kp.kernel { n .. ";" } end -- the cache forgets its kernel
      first = nil
      collectgarbage()
      last = leave_launch()
    ]] }
    assert.same({ "3.0\n3.0\n", 0 }, { output, status })
  end)
end)

describe("a scalar", function()
  it("prints as the call that makes it", function()
    for _, call in ipairs { "kp.u8(7)", "kp.const(0.5)", "kp.const(true)", "kp.const(kp.i32(-1))", 'kp.type "f32"' } do
      assert.equal(call, tostring(load("return " .. call, "call", "t", { kp = kp })()))
    end
    refused(function() kp.const "4" end, "kp.const takes a number")
  end)
end)
