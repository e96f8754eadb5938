-- What the GPU's kernels ask of memory, by cudasim's counters.
local kp = require "kpar"

local n = 1 << 15

local function row_of(launch, policy, args, body)
  kp.profile()
  launch(policy:with { space = "cudasim" }, args, body)
  for _, row in ipairs(kp.profile()) do
    if row.name == body.name then
      assert.equal(0, row.spilled_bytes or 0) -- there is no count without NVRTC
      return row
    end
  end
end

-- The launch asks for `bytes`, and under a fifth more for its own ends, which is `share` of what it fetches.
local function uses(row, bytes, share)
  assert.is_true(row.bytes_used >= bytes and row.bytes_used < 1.2 * bytes, row.bytes_used .. " bytes")
  assert.is_true(row.bytes_used >= share * row.bytes_fetched, row.bytes_fetched .. " bytes fetched")
end

describe("on cudasim", function()
  local x, y, z = kp.view("f32", n), kp.view("f32", n), kp.view("f32", n)

  it("a triad uses what it fetches, from any first index, and most of it at any alignment", function()
    local function triad(name) return { name = name, "x(i) = y(i) + 3 * z(i);" } end
    uses(row_of(kp.parallel_for, kp.range { 1, n }, { x = x, y = y, z = z }, triad "aligned"), 12 * (n - 1), 0.9)
    local views = { x = x:sub { 3, n }, y = y:sub { 3, n }, z = z:sub { 3, n } }
    uses(row_of(kp.parallel_for, kp.range { n - 3 }, views, triad "sub-views"), 12 * (n - 3), 0.99)
    uses(row_of(kp.parallel_for, kp.range { n - 1 }, { x = x, y = y:sub { 1, n }, z = z }, triad "shifted"),
      12 * (n - 1), 0.9)
  end)

  it("a reduction uses what it fetches, and does not load what it has just stored", function()
    uses(row_of(kp.parallel_reduce, kp.range { n }, { x = x, y = y },
      { name = "sum", "y(i) = 2 * x(i); acc += y(i);" }), 8 * n, 0.9)
    uses(row_of(kp.parallel_reduce, kp.range { n - 1 }, { x = x:sub { 1, n }, y = y },
      { name = "askew", "y(i) = 2 * x(i); acc += y(i);" }), 8 * (n - 1), 0.85)
  end)

  it("a scan reads its input once, and uses what it fetches at any length", function()
    for _, count in ipairs { 300, 5000, n } do
      uses(row_of(kp.parallel_scan, kp.range { count }, { x = x, y = y },
        { name = "scan of " .. count, scan = kp.sum("s", "f32"), "s += x(i); if (final) y(i) = s;" }), 8 * count, 0.9)
    end
  end)

  it("a stencil uses four fifths of what it fetches", function()
    local args = { u = kp.view("f64", { 130, 386 }), v = kp.view("f64", { 130, 386 }) }
    uses(row_of(kp.parallel_for, kp.mdrange { { 1, 129 }, { 1, 385 } }, args,
      { name = "stencil", "v(i, j) = u(i, j) + u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1);" }),
      48 * 128 * 384, 0.8)
  end)

  it("a box that transposes uses what it fetches, without scratch", function()
    local args = { u = kp.view("f64", { 40, 3, 72 }), v = kp.view("f64", { 72, 3, 40 }) }
    uses(row_of(kp.parallel_for, kp.mdrange { 72, 3, 40 }, args, { name = "transpose", "v(i, j, k) = u(k, j, i);" }),
      16 * #args.u, 0.99)
  end)

  it("running sums along rows use what they fetch", function()
    local before, rows = kp.space(), kp.arange(11 * 200):astype "i64":eval():reshape { 11, 200 }
    local expected = rows:cumsum { axis = 1 }:totable()
    kp.set_space "cudasim"
    finally(function() kp.set_space(before) end)
    local function totals()
      local used, fetched = 0, 0
      for _, row in ipairs(kp.profile()) do
        used, fetched = used + (row.bytes_used or 0), fetched + (row.bytes_fetched or 0)
      end
      return used, fetched
    end
    local used, fetched = totals()
    assert.same(expected, rows:cumsum { axis = 1 }:totable())
    local more_used, more_fetched = totals()
    assert.is_true(more_used > used and more_used - used >= 0.99 * (more_fetched - fetched))
  end)

  it("histograms stay in shared memory", function()
    local args = { x = x, y = y, z = z, g = kp.view("i32", 16) }
    uses(row_of(kp.parallel_reduce, kp.range { n }, args,
      { name = "bins", reduce = { kp.sum("h", "i32", 130), kp.sum("w", "f32", 130) },
        "const int k = (i + (int)x(i)) % 130; h[k]++; w[k] += y(i) * z(i); atomic_add(&g(k % 16), 1);" }), 12 * n, 0.9)
    uses(row_of(kp.parallel_reduce, kp.team { 8 }, args, { name = "teams' bins", reduce = kp.sum("h", "i32", 130),
      kp.team_thread_range("j", n // 8) "h[(j + (int)x(league_rank * 4096 + j)) % 130]++;" }), 4 * n, 0.9)
  end)
end)
