-- Loops at the ends of the integers, and fast mathematics at the edge of its domain.
local kp = require "kpar"

local same = assert.are.same
local least, most = math.mininteger, math.maxinteger

describe("at the ends of the integers", function()
  local ends = { { most - 3, most }, { most - 301, most }, { least, least + 70 }, { most, least + 99 }, { most, most } }
  local function count_of(lo, hi) return hi > lo and hi - lo or 0 end

  it("a launch runs each iteration once", function()
    for _, range in ipairs(ends) do
      local n, args = count_of(range[1], range[2]), { lo = range[1] }
      same(n * (n + 1) // 2, kp.parallel_reduce(kp.range(range), args, "acc += i - lo + 1;"))
      same(n * (n + 1) // 2, kp.parallel_scan(kp.range(range), args, "acc += i - lo + 1;"))
      same(n * n, kp.parallel_reduce(kp.mdrange { range, range }, {}, "acc += 1;"))
    end
  end)

  it("a nested range runs each iteration once", function()
    local function sum(name) return { reduce = kp.sum(name, "i64"), name .. " += k - lo + 1;" } end
    local function scan(name) return { scan = kp.sum(name, "i64"), name .. " += k - lo + 1;" } end
    local body = kp.kernel {
      kp.team_thread_range("k", "lo", "hi") (sum "a"), kp.team_vector_range("k", "lo", "hi") (sum "b"),
      kp.team_thread_range("k", "lo", "hi") (scan "c"),
      kp.team_thread_range("t", 1) {
        kp.thread_vector_range("k", "lo", "hi") (sum "d"), kp.thread_vector_range("k", "lo", "hi") (scan "e"),
        "acc += a + b + c + d + e;" },
    }
    for _, range in ipairs(ends) do
      local n, team = count_of(range[1], range[2]), kp.team { 1, team_size = 6, vector_length = 4 }
      same(5 * n * (n + 1) // 2, kp.parallel_reduce(team, { lo = range[1], hi = range[2] }, body))
    end
  end)

  it("a kp.seq does not step past them", function()
    local body = kp.kernel { kp.seq("k", "lo", "hi") { step = "by", "acc += 1;" } }
    for _, case in ipairs { { 2, most - 10, most, 7 }, { 2, least + 10, least, -7 }, { 3, least, most, most },
      { 2, most, least, least }, { 0, most, least, 5 }, { 0, least, most, -5 }, { 2, 0, 14, 7 } } do
      same(case[1], kp.parallel_reduce(1, { lo = case[2], hi = case[3], by = case[4] }, body))
    end
  end)
end)

describe("pow of f32 under fast_math", function()
  it("keeps its signs and special cases", function()
    local x, y = kp.from("f32", { -2, -2, -2, 0, -1, 4, 0 }), kp.from("f32", { 3, 4, -1, 0, 1e30, 0.5, 3 })
    local z = kp.view("f32", #x)
    kp.parallel_for(#x, { x = x, y = y, z = z },
      { fast_math = true, "z(i) = (powf(x(i), y(i)) + pow(x(i), y(i))) / 2;" })
    for i, want in ipairs { -8, 16, -0.5, 1, 1, 2, 0 } do assert.is_true(math.abs(z[i - 1] - want) < 1e-4, i) end
  end)
end)
