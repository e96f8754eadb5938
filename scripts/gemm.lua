-- Tiles in scratch, sums in privates, and asynchronous copies.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local kp, gallery = require "kpar", require "gallery"

local options = gallery.options [[
Multiplies two square matrices of f64.
  --size N    rows and columns (1024)
  --rounds N  runs, of which the fastest counts (5)]]

-- A team computes BM x BN elements of C, BK terms at a time, and each thread keeps TM x TN of them in registers.
local tile = gallery.on_gpu() and { BM = 64, BN = 64, BK = 16, TM = 4, TN = 4 }
  or { BM = 128, BN = 96, BK = 128, TM = 4, TN = 12 } -- 12 of the 16 vector registers of AVX2

local n = options.size
local A, B, C = kp.view("f64", { n, n }), kp.view("f64", { n, n }), kp.view("f64", { n, n })
kp.parallel_for(kp.mdrange { n, n }, { A = A, B = B, n = n },
  "A(i, j) = random_uniform(1, i * n + j) - 0.5; B(i, j) = random_uniform(2, i * n + j) - 0.5;")

-- An asynchronous copy takes one run of memory, so A and B are first laid out tile by tile, padded with zeros.
local function tiles(size) return (n + size - 1) // size end
local rows, columns, steps = tiles(tile.BM), tiles(tile.BN), tiles(tile.BK)
local args = {
  A = A, B = B, C = C, n = n, columns = columns, steps = steps,
  A_tiles = kp.view("f64", { rows, steps, tile.BM // tile.TM, tile.BK, tile.TM }),
  B_tiles = kp.view("f64", { columns, steps, tile.BN // tile.TN, tile.BK, tile.TN }),
}
for name, size in pairs(tile) do args[name] = kp.const(size) end

local INDICES = { "panel", "step", "strip", "k", "t" }
local pack_A = kp.kernel { name = "pack A", index = INDICES, [[
  i64 row = panel * BM + strip * TM + t, column = step * BK + k;
  A_tiles(panel, step, strip, k, t) = row < n && column < n ? A(row, column) : 0;
]] }
local pack_B = kp.kernel { name = "pack B", index = INDICES, [[
  i64 row = step * BK + k, column = panel * BN + strip * TN + t;
  B_tiles(panel, step, strip, k, t) = row < n && column < n ? B(row, column) : 0;
]] }

-- Starts to copy a step's two tiles into the half of the scratch that is not being read.
local function fetch(step)
  return {
    kp.let("coming", step),
    kp.copy_async("a", "A_tiles",
      { offset = "(top * steps + coming) * BM * BK", count = "BM * BK", at = "coming % 2 * BM * BK" }),
    kp.copy_async("b", "B_tiles",
      { offset = "(left * steps + coming) * BN * BK", count = "BN * BK", at = "coming % 2 * BN * BK" }),
    kp.commit(),
  }
end

local multiply = kp.kernel { name = "gemm", fma = true,
  kp.scratch("a", "f64", { 2, "BM / TM", "BK", "TM" }),
  kp.scratch("b", "f64", { 2, "BN / TN", "BK", "TN" }),
  kp.private("sum", "f64", "TM * TN"),
  kp.let("top", "league_rank / columns"),
  kp.let("left", "league_rank % columns"),
  fetch "0",
  kp.per_thread "for (int e = 0; e < TM * TN; e++) sum[e] = 0;",
  kp.seq("step", "steps") {
    kp.when "step + 1 < steps" { fetch "step + 1" },
    kp.wait "step",
    kp.per_thread [[
      i64 half = step % 2, down = team_rank / (BN / TN), across = team_rank % (BN / TN);
      for (int k = 0; k < BK; k++)
        for (int i = 0; i < TM; i++)
          for (int j = 0; j < TN; j++) sum[i * TN + j] += a(half, down, k, i) * b(half, across, k, j);
    ]],
  },
  kp.per_thread [[
    i64 row = top * BM + team_rank / (BN / TN) * TM, column = left * BN + team_rank % (BN / TN) * TN;
    for (int i = 0; i < TM; i++)
      for (int j = 0; j < TN; j++)
        if (row + i < n && column + j < n) C(row + i, column + j) = sum[i * TN + j];
  ]],
}

local teams = kp.team { rows * columns, team_size = tile.BM // tile.TM * (tile.BN // tile.TN), vector_length = 1 }
local seconds = gallery.best(options.rounds, function()
  kp.parallel_for(kp.mdrange(args.A_tiles.shape), args, pack_A)
  kp.parallel_for(kp.mdrange(args.B_tiles.shape), args, pack_B)
  kp.parallel_for(teams, args, multiply)
end)
print(("%d x %d: %.2f ms, %.1f GFLOP/s"):format(n, n, seconds * 1e3, 2 * n ^ 3 / seconds / 1e9))

-- Freivalds's test: C x must equal A (B x), and a random x is sure to show any wrong element.
local function times(matrix, x)
  local y = kp.view("f64", n)
  kp.parallel_for(n, { M = matrix, x = x, y = y, n = n }, "for (i64 j = 0; j < n; j++) y(i) += M(i, j) * x(j);")
  return y
end
local x = kp.view("f64", n)
kp.parallel_for(n, { x = x }, "x(i) = 1 + random_uniform(3, i);")
gallery.check("A (B x) in C x", kp.parallel_reduce(n, { got = times(C, x), want = times(A, times(B, x)) },
  { reduce = kp.max "worst", "worst = max(worst, fabs(got(i) - want(i)));" }), 1e-14 * n * n)
