-- Random time steps whose launches wrap, clamp or set the boundaries of a grid, each called and replayed.
local kp = require "kpar"

-- Each reads row `at` of x, which the shift k may take past either end.
local ROWS = {
  remainder = "const i64 at = (i + k + n) % n;",
  negative_remainder = "const int shifted = (i + k - n) % n, at = shifted < 0 ? shifted + n : shifted;",
  mask = "const i64 at = (i + k) & mask;",
  choice = "const i64 at = i + k < 0 ? i + k + n : i + k >= extent(x, 0) ? i + k - n : i + k;",
  ends = "const i64 at = k > 0 ? (i == n - 1 ? 0 : i + 1) : i != 0 ? i - 1 : n - 1;",
  clamp = "const i64 at = min(max(i + k, 0), n - 1);",
  mirror = "const i64 at = i + k <= 0 ? 0 - k - i : min(i + k, 2 * n - 1 - i - k);",
  by_column = "const i64 at = j % 2 ? (i + k + n) % n : i;",
  far = "const i64 at = (i + n / 2) % n;",
  assigned = "i64 at = i; at = (at + k + n) % n;",
}
local MIXED = "const f64 t = 1.7 * (y(i, j) + %s) + 0.1; y(i, j) = t - floor(t);"
local bodies, names = {
  flat = MIXED:format "line((i + k + n) % n * extent(x, 1) + (j + 1) % extent(x, 1))",
  rows = "y(0, i) = y(n - 2, i); y(n - 1, i) = x(1, i);",
  columns = "y(i, 0) = x(i, 1);",
}, { "flat", "rows", "columns" }
for name, row in pairs(ROWS) do bodies[name], names[#names + 1] = row .. MIXED:format "x(at, j)", name end
table.sort(names)

local function start(n, m, launches)
  local grids = { kp.uniform(1, { n, m }):eval(), kp.uniform(2, { n, m }):eval(), kp.uniform(3, { n, m }):eval() }
  return grids, function()
    for _, each in ipairs(launches) do
      local x, y = grids[each.from + 1], grids[(each.from + each.to) % 3 + 1]
      kp.parallel_for(each.name == "rows" and m or each.name == "columns" and n or kp.mdrange { n, m },
        { x = x, y = y, line = x:reshape { n * m }, n = n, k = each.k, mask = (1 << math.floor(math.log(n, 2))) - 1 },
        bodies[each.name])
    end
  end
end

return function(seed)
  math.randomseed(seed)
  local n, m, launches = math.random(3) == 1 and 32 or math.random(4, 90), math.random(2, 6), {}
  for l = 1, math.random(5) do
    launches[l] = { name = names[math.random(#names)], from = math.random(0, 2), to = math.random(2),
      k = math.random(-3, 3) }
  end
  local called, step = start(n, m, launches)
  local replayed, recorded = start(n, m, launches)
  local graph, count = kp.graph(recorded), math.random(9)
  kp.set_threads(1)
  for _ = 1, count do step() end
  kp.set_threads(math.random(4))
  graph:run(count)
  for g, grid in ipairs(called) do
    if grid:ne(replayed[g]):any() then error(("seed %d differs\n%s"):format(seed, graph:explain())) end
  end
end
