-- What only a GPU does: launches that wait in a queue, data that stays there, and the paths that large or aligned data
-- take. These run on cudasim unless KPAR_SPACE names a real GPU.
local kp = require "kpar"
local nests = require "spec.support.nests"
local support = require "spec.support"

local device = (os.getenv "KPAR_SPACE" or ""):match "^cuda.*" or "cudasim"

describe("on a GPU", function()
  if not pcall(kp.set_space, device) then return pending("needs the space " .. device, function() end) end

  it("a failed assert is reported once, even if its kernel is collected before the wait", function()
    local x, alive = kp.view("f64", 100), setmetatable({}, { __mode = "v" })
    local function launch()
      local kernel = kp.kernel { "assert(i != 70); x(i) = 1;" }
      alive[1] = kernel
      kp.parallel_for(100, { x = x }, kernel)
    end
    launch()
    for k = 1, 600 do kp.kernel { k .. ";" } end -- the recent kernels are kept
    collectgarbage()
    collectgarbage()
    assert.is_nil(alive[1])
    support.refused(kp.fence, "i != 70", "gpu_spec.lua:15:")
    assert.equal(4950, kp.parallel_reduce(100, {}, "acc += i;"))
  end)

  it("a loop of launches moves nothing after its first round", function()
    local args, total = { x = kp.view("f64", 1000):fill(1), y = kp.view("f64", 1000) }, kp.view("f64", 1)
    local moved = { [0] = kp.stats().bytes_moved }
    for round = 1, 5 do
      kp.parallel_for(1000, args, "y(i) += x(i);")
      kp.parallel_reduce(1000, args, "acc += y(i);", { into = total })
      assert.equal(1000 * round, kp.parallel_reduce(1000, args, "acc += y(i);"))
      moved[round] = kp.stats().bytes_moved - moved[0]
    end
    assert.same({ 8000, 8000, 8000, 8000, 8000 }, { table.unpack(moved) })
    assert.equal(5000, total[0])
  end)

  it("a scan keeps its order over more tiles than one node of its tree joins", function()
    local n = 140000 + 77
    local last = kp.reducer { { "seen", "i64", "-1" }, join = "if (other.seen >= 0) seen = other.seen;" }
    local before = kp.view("i64", n)
    assert.equal(n - 1, kp.parallel_scan(n, { before = before },
      { scan = last, "if (final) before(i) = seen; seen = i;" }))
    assert.equal(n, kp.parallel_reduce(n, { before = before }, "acc += before(i) == i - 1;"))
  end)

  it("C may have register, designated initialisers, 128-bit integers and bit counts", function()
    assert.equal(3 + 2 + 60 + 2 + 6, kp.parallel_reduce(1, { n = 12 }, {
      header = "typedef struct { i64 a, b; } pair;", [[
      register int k = 0;
      const pair p = { .a = 3, .b = n };
      acc += k + p.a + __builtin_popcountll(p.b) + __builtin_clzll(n) + __builtin_ctz(n);
      acc += (u64)((unsigned __int128)n << 63 >> 64);
    ]] }))
  end)

  for _, type in ipairs { "u8", "f32" } do
    it("an asynchronous copy of " .. type .. " takes any alignment and length", function()
      local x, y = nests.iota(250, type), kp.view(type, 200)
      local copy = kp.kernel {
        kp.scratch("tile", type, 200),
        kp.team_vector_range("e", 200) "tile(e) = 255;",
        kp.copy_async("tile", "x", { offset = "offset", at = "at", count = "count" }),
        kp.commit "copied",
        kp.wait "copied",
        kp.team_vector_range("e", 200) "y(e) = tile(e);",
      }
      local cases = { { 0, 0, 200 }, { 16, 32, 147 }, { 16, 16, 3 }, { 1, 0, 64 }, { 0, 2, 64 }, { 0, 0, 0 } }
      for _, case in ipairs(cases) do
        local offset, at, count = table.unpack(case)
        kp.parallel_for(kp.team { 1, team_size = 3, vector_length = 2 },
          { x = x, y = y, offset = offset, at = at, count = count }, copy)
        assert.same(nests.list(200, function(e) return e >= at and e < at + count and offset + e - at or 255 end),
          y:totable())
      end
    end)
  end
end)
