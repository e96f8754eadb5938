local kp = require "kpar"
local support = require "spec.support"

local SIMULATED = kp.space() == "cudasim"

local function list(n, value_of)
  local values = {}
  for i = 1, n do values[i] = value_of(i) end
  return values
end

-- Sorts with the original positions as values, and checks the order, the stability and that each key kept its bits.
local function check(type, numbers)
  local keys = kp.from(type, numbers)
  local before = keys:totable()
  local _, origins = kp.sort(keys, kp.from("i32", list(#numbers, function(i) return i end)))
  local function less(a, b)
    if type == "u64" then return math.ult(a, b) end
    return a < b or (a == a and b ~= b)
  end
  local want = list(#before, function(i) return i end)
  table.sort(want, function(i, j) return less(before[i], before[j]) or (not less(before[j], before[i]) and i < j) end)
  assert.are.same(want, origins:totable())
  local format = type:find "f" and "n" or "j"
  for i, key in ipairs(keys:totable()) do assert(format:pack(key) == format:pack(before[want[i]]), i) end
end

describe("kp.sort", function()
  before_each(function() math.randomseed(8) end)

  for type in (SIMULATED and "i64" or "i8 u8 i16 u16 i32 u32 i64 u64"):gmatch "%S+" do
    it("is stable for " .. type, function()
      local bits = tonumber(type:sub(2))
      local least = type:find "i" and -(1 << bits - 1) or 0
      local pool = list(300, function() return least + (math.random(0) >> 64 - bits) end)
      pool[1], pool[2] = least, least + (-1 >> 64 - bits)
      check(type, list(1000, function() return pool[math.random(#pool)] end))
    end)
  end

  for type in (SIMULATED and "f32" or "f32 f64"):gmatch "%S+" do
    it("ties the zeros and puts NaN last for " .. type, function()
      local pool = { 0.0, -0.0, 0 / 0, -(0 / 0), math.huge, -math.huge, 1e-45, -1e-45, 5e-324, -5e-324, 1, -1 }
      check(type, list(500, function(i) return i % 2 == 0 and pool[math.random(#pool)] or math.random() - 0.5 end))
    end)
  end

  it("takes any length, and any number of passes", function()
    for _, n in ipairs { 0, 1, 2, 65, SIMULATED and 8193 or 65537 } do
      check("i64", list(n, function() return math.random(0, 500) << 20 end))
    end
    check("i64", { 3, 1, 2 })
    check("i64", { 7, 7, 7 })
  end)

  -- Each pattern takes another way through a CPU's sort. Threads share the longest.
  local patterns = { "i", "n - i", "(n - i) / 3", "r * n", "(i64)(r * 5)", "(i64)(r * 3000) - 99",
    "r < 0.01 ? r * 99 * n : i / 2", "r < 3.0 / n ? 0 : i", "i % (n / 3 + 1)", "i + r * 9", "i == 7 ? 2e9 : r * 99",
    "exp(r * 21) * (i % 2 ? 1 : -1)", "(i64)(r * 50) * 40000000 + i % 1000" }
  for type in (SIMULATED and "" or "f64 i32 u8"):gmatch "%S+" do
    it("sorts " .. type .. " of every pattern and length, alone as with values", function()
      local choice = ""
      for p, pattern in ipairs(patterns) do choice = choice .. ("p == %d ? (f64)(%s) : "):format(p, pattern) end
      local fill = kp.kernel { "f64 r = random_uniform(n, i), x = " .. choice .. "0;" ..
        "given(i) = keys(i) = alone(i) = sizeof(T) == 8 ? x : (T)(i64)x; origins(i) = i;" }
      local wrong = kp.kernel { [[acc += keys(i) != given(origins(i)) || alone(i) != keys(i) ||
        (i && (keys(i - 1) > keys(i) || (keys(i - 1) == keys(i) && origins(i - 1) >= origins(i))));]] }
      for _, n in ipairs { 25, math.random(26, 300), math.random(300, 5000), 30011, 300007 } do
        local args = { given = kp.view(type, n), keys = kp.view(type, n), alone = kp.view(type, n),
          origins = kp.view("i32", n), n = n, T = kp.type(type) }
        for p, pattern in ipairs(patterns) do
          args.p = p
          kp.parallel_for(n, args, fill)
          kp.sort(args.keys, args.origins)
          kp.sort(args.alone)
          assert(kp.parallel_reduce(n, args, wrong) == 0, n .. " keys of " .. pattern)
        end
      end
    end)
  end

  it("sorts keys alone, and a column by another", function()
    local keys = kp.from("i64", { 3, -1, 2 })
    assert.are.same({ keys, n = 1 }, table.pack(kp.sort(keys)))
    assert.are.same({ -1, 2, 3 }, keys:totable())
    local rows = kp.from("i64", { { 2, 20, 5 }, { 0, 30, 6 }, { 1, 10, 7 } })
    kp.sort(rows:sub(kp.all, 0), rows:sub(kp.all, 1))
    assert.are.same({ { 0, 30, 5 }, { 1, 10, 6 }, { 2, 20, 7 } }, rows:totable())
  end)

  it("refuses what it cannot sort, at the script's line", function()
    local v = kp.view("f64", 4)
    support.refused(function() kp.sort { 2, 1 } end, "sort_spec.lua:", "view expected")
    support.refused(function() kp.sort(v:reshape { 2, 2 }) end, "keys must have rank 1, not 2")
    support.refused(function() kp.sort(v, kp.view("i8", 3)) end, "4 keys but 3 values")
    support.refused(function() kp.sort(v, kp.readonly(v)) end, "values are read-only")
    support.refused(function() kp.sort(v, nil, "descending") end, "keys and values alone")
  end)
end)
