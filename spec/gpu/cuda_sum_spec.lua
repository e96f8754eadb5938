-- Long sums of f32 in the generated CUDA. Each starts with 2^24, beside which the rest of a serial run rounds away.
local kp = require "kpar"

local device = (os.getenv "KPAR_SPACE" or ""):match "^cuda.*" or "cudasim"
local big, n = 1 << 24, 5001
local one = kp.team { 1, team_size = 1, vector_length = 1, space = device }
local term = "(k ? 1 : 1 << 24);"

local function near(got, want, within) assert.near(want or big + n, got, within or 260) end

describe("a long sum of f32 on a GPU", function()
  it("is added in blocks on an inner range", function()
    near(kp.parallel_reduce(one, {},
      { kp.team_thread_range("k", n) { reduce = kp.sum("s", "f32"), "s += " .. term }, "acc += s;" }))
  end)

  it("is added in blocks across loops that are each short", function()
    near(kp.parallel_reduce(one, {}, { reduce = kp.sum("s", "f32"),
      kp.team_thread_range("t", 500) { kp.thread_vector_range("k", "10 * t", "10 * t + 10") ("s += " .. term) } }),
      big + 4999)
  end)

  it("is added in blocks in an array, small or large", function()
    for _, length in ipairs { 2, 199 } do
      local sums, others = kp.parallel_reduce(one, {},
        { reduce = { kp.sum("s", "f32", length), kp.sum("r", "f32", length + 1) },
          kp.team_thread_range("k", n) ("r[1] += 2; s[1] += " .. term) })
      near(sums[1], big + n, 810)
      assert.same({ 0, 2 * n }, { sums[0], others[1] })
    end
  end)

  it("is added in blocks on a flat launch, and in the totals of a scan", function()
    -- All terms but one work item's are 0. A work item's iterations are a multiple of 256 apart.
    local range, first = kp.range { 8e6, space = device }, "i ? i % 256 == 0 : 1 << 24;"
    near(kp.parallel_reduce(range, {}, { reduce = kp.sum("s", "f32"), "s += " .. first }), big + 8e6 // 256 - 1)
    near(kp.parallel_scan(range, {}, { scan = kp.sum("s", "f32"), "s += " .. first }), big + 8e6 // 256 - 1, 4)
  end)

  it("loses nothing in joining the work items' arrays", function()
    near(kp.parallel_reduce(kp.range { 256, space = device }, {},
      { index = "k", reduce = kp.sum("s", "f32", 200), "s[0] += " .. term })[0], big + 255, 2)
  end)

  it("loses nothing between the rounds of a scan", function()
    local y = kp.view("f32", n)
    near(kp.parallel_reduce(one, { y = y }, {
      kp.team_thread_range("k", n) { scan = kp.sum("s", "f32"), "if (final) y(k) = s; s += " .. term }, "acc += s;" }),
      big + n - 1, 2)
    for k = 1, n - 1 do near(y[k], big + k - 1, 2) end
  end)

  it("loses nothing along a warp's stretch of a launch's scan", function()
    local y = kp.view("f32", 200000)
    local total = kp.parallel_scan(kp.range { #y, space = device }, { y = y },
      { scan = kp.sum("s", "f32"), "if (final) y(i) = s; s += i ? 1.0f / 64 : 1 << 24;" })
    near(total, big + #y / 64, 6)
    for i = 1, #y - 1, 97 do near(y[i], big + i / 64, 6) end
  end)

  it("stays infinite", function()
    assert.equal(math.huge, kp.parallel_reduce(one, {},
      { reduce = kp.sum("s", "f32"), kp.team_thread_range("k", n) "s += k == 5 ? INFINITY : 1;" }))
  end)
end)
