-- Random programs of launches on overlapping views, each run once by calls and once by replays of its graph.
-- Offsets and strides are arguments, so a few kernels make many patterns of dependence. Every store is chaotic, so that
-- one stale element shows in the end.
local kp = require "kpar"

local random = math.random
local function pick(list) return list[random(#list)] end
local function chance(percent) return random(100) <= percent end

local STORES = 4
local STRIDES = { { 1, 1 }, { 1, 1 }, { -1, -1 }, { 1, -1 }, { 2, 1 }, { 1, 2 }, { 2, 2 }, { -2, -3 }, { 1, 0 } }
local header = "#define MIX(t) (1.7 * (t) + 0.1 - floor(1.7 * (t) + 0.1))"
local kernels = {
  affine = { "y(a * i + b) = MIX(y(a * i + b) + c * x(d * i + e));" },
  stencil = { "y(i) = MIX((i >= r ? x(i - r) : c) + (i + r < extent(x, 0) ? x(i + r) : 0));" },
  wrap = { "y(i) = MIX(x((i + r) % n) + x((i + n - back) % n) + x(min(i + reach, n - 1)) + x(i > 0 ? i - 1 : last));" },
  gather = { "y(i) = MIX(x(order(i)));" },
  scatter = { "atomic_max(&y(order(i) / 2), x(i));" },
  reduce = { reduce = kp.sum "s", "s += y(i) = MIX(y(i) + c * x(i + r));" },
  scan = { scan = kp.sum "s", "s += x(i); if (final) y(i) = MIX(s);" },
  plane = { "y(i, j) = MIX(y(i, j) + x(i - r, j) + x(i + r, (j + 1) % extent(x, 1)));" },
  torus = { "y(i, j) = MIX(x((i + r) % extent(x, 0), j) + x(max(i - back, 0), (j + 1) % extent(x, 1)));" },
  plane_sum = { reduce = kp.sum "s", "s += y(i, j) = MIX(x(i + r, j) + c);" },
  cube = { "y(i, j, k) = MIX(x(i - r, j, k) + x(i + r, j, 0) + x(i, extent(x, 1) - 1 - j, k));" },
  team = {
    kp.scratch("row", "f64", { "extent(x, 1)" }),
    kp.team_vector_range("j", "extent(x, 1)") { reduce = kp.sum "s", "s += row(j) = x(league_rank + r, j);" },
    kp.team_vector_range("j", "extent(x, 1)") "y(league_rank, j) = MIX(s + row(extent(x, 1) - 1 - j));",
  },
  pointer = { "const f64 *p = &x(i); y(i) = MIX(p[r] + c);" },
  asserting = { "assert(x(i) == x(i)); y(i) = MIX(x(i));" },
  differences = { reduce = kp.sum("s", "i64"), "s += x(i) != y(i);" },
}
for name, body in pairs(kernels) do
  body.name, body.header = name, header
  kernels[name] = kp.kernel(body)
end

-- A window is `n` elements of a store, which has room for a little over two.
local function draw_window(p, store)
  return { store = store, at = pick { 0, 0, 0, 0, 1, p.n // p.shape[1], p.n // 2, p.n, p.n + 1 } }
end

-- A target, and a source that it does not overlap.
local function draw_windows(p)
  local y, x = draw_window(p, random(STORES)), draw_window(p, random(STORES))
  if x.store == y.store and math.abs(x.at - y.at) < p.n then return draw_windows(p) end
  return y, x
end

-- Half of the ranges leave out more than they must.
local function draw_range(lo, hi)
  if chance(50) or hi <= lo then return { lo, hi } end
  local most = pick { 1, 2, (hi - lo + 1) // 2 }
  return { lo + random(0, most), hi - random(0, most) }
end

local function draw_reach(extent) return math.min(pick { 0, 0, 1, 1, 1, 2, 5, extent // 4 }, (extent - 1) // 2) end

-- Each kind of step draws its choices and returns its action. That gets the state, and the arguments y, x and c.
local steps = {}

local function launch(name, policy, numbers, shape)
  return function(state, args)
    for key, value in pairs(numbers) do args[key] = value end
    if shape then args.x, args.y = state.shaped(args.x, shape), state.shaped(args.y, shape) end
    args.order = state.order
    kp.parallel_for(policy, args, kernels[name])
  end
end

-- The result goes to Lua and so to a cell, straight into a cell, or into an element of a store.
local function reduction(p, call)
  local cell, way, store, at = random(2), random(4), random(STORES), random(0, p.n)
  return function(state, args)
    if way <= 2 then return state.cells[cell]:set(call(state, args) % 1) end
    local into = way == 3 and state.cells[cell] or state.stores[store]:sub { at, at + 1 }
    call(state, args, { into = into })
  end
end

function steps.affine(p)
  local a, d = table.unpack(pick(STRIDES))
  local count = p.n // math.max(math.abs(a), math.abs(d))
  local function start(stride)
    local spare = math.min(p.n - 1 - (count - 1) * math.abs(stride), pick { 0, 1, p.n })
    return stride < 0 and p.n - 1 - spare or spare
  end
  local lo = pick { 0, 0, 0, 5, -count // 2, -3 * count }
  return launch("affine", kp.range(draw_range(lo, lo + count)),
    { a = a, b = start(a) - a * lo, d = d, e = start(d) - d * lo })
end

function steps.stencil(p) return launch("stencil", kp.range(draw_range(0, p.n)), { r = draw_reach(p.n) }) end
function steps.gather(p) return launch("gather", p.n, {}) end
function steps.scatter(p) return launch("scatter", p.n, {}) end
function steps.asserting(p) return launch("asserting", p.n, {}) end

function steps.wrap(p)
  return launch("wrap", kp.range(draw_range(0, p.n)),
    { n = p.n, r = draw_reach(p.n), back = draw_reach(p.n), reach = draw_reach(p.n), last = pick { 0, p.n - 1 } })
end

-- A few elements at one end, from either end, as a boundary condition sets them.
function steps.boundary(p)
  local count = random(3)
  return launch("affine", count, { a = 1, b = pick { 0, p.n - count }, d = 1, e = pick { 0, p.n - count } })
end

function steps.pointer(p)
  local r = draw_reach(p.n)
  return launch("pointer", kp.range { 0, p.n - r, schedule = pick { "static", "static", "dynamic" } }, { r = r })
end

function steps.reduce(p)
  local r = draw_reach(p.n) * pick { 1, -1 }
  local policy = kp.range(draw_range(math.max(0, -r), p.n - math.max(0, r)))
  return reduction(p, function(_, args, ...)
    args.r = r
    return kp.parallel_reduce(policy, args, kernels.reduce, ...)
  end)
end

function steps.scan(p)
  return function(_, args) kp.parallel_scan(p.n, args, kernels.scan) end
end

-- A box of the shape, less the reach at both ends of its first dimension.
local function draw_box(shape, r)
  local box = { tile = chance(25) and {} or nil }
  for d, extent in ipairs(shape) do
    box[d] = d == 1 and draw_range(r, extent - r) or draw_range(0, extent)
    if box.tile then box.tile[d] = pick { 1, 2, 3, 8 } end
  end
  return kp.mdrange(box)
end

function steps.plane(p)
  local r = draw_reach(p.plane[1])
  return launch("plane", draw_box(p.plane, r), { r = r }, p.plane)
end

function steps.torus(p)
  return launch("torus", draw_box(p.plane, 0), { r = draw_reach(p.plane[1]), back = draw_reach(p.plane[1]) }, p.plane)
end

function steps.plane_sum(p)
  local r = draw_reach(p.plane[1])
  local policy = draw_box(p.plane, r)
  return reduction(p, function(state, args, ...)
    args.x, args.y, args.r = state.shaped(args.x, p.plane), state.shaped(args.y, p.plane), r
    return kp.parallel_reduce(policy, args, kernels.plane_sum, ...)
  end)
end

function steps.cube(p)
  local r = draw_reach(p.shape[1])
  return launch("cube", draw_box(p.shape, r), { r = r }, p.shape)
end

function steps.team(p)
  local r = draw_reach(p.plane[1])
  return launch("team", kp.team { p.plane[1] - r, team_size = 2, vector_length = 2 }, { r = r }, p.plane)
end

function steps.formula()
  return function(_, args) args.y:assign((args.y + args.c * args.x) % 1) end
end

function steps.temporary(p)
  local first, second = steps.affine(p), steps.stencil(p)
  return function(state, args)
    local between <close> = kp.view("f64", p.n)
    first(state, { y = between, x = args.x, c = args.c })
    second(state, { y = args.y, x = between, c = args.c })
  end
end

function steps.arithmetic()
  local to, from = random(2), random(2)
  return function(state, args) state.cells[to]:set((state.cells[from] * 3.7 + args.c) % 1) end
end

-- The rest compile many kernels, so only wide runs have them.
function steps.copy(p)
  local y, x = draw_window(p, random(2)), draw_window(p, random(2))
  return function(state) kp.deep_copy(state.window(y), state.window(x)) end
end

function steps.roll(p)
  local shift, axis = pick { 1, -1, 3 }, random(0, 1)
  return function(state, args)
    local y, x = state.shaped(args.y, p.plane), state.shaped(args.x, p.plane)
    y:assign((y + x:roll(shift, { axis = axis })) % 1)
  end
end

function steps.row_sums(p)
  local axis = random(0, 1)
  return function(state, args)
    local y, x = state.shaped(args.y, p.plane), state.shaped(args.x, p.plane)
    y:assign((y + x:sum { axis = axis }:expand(axis)) % 1)
  end
end

function steps.interleaved(p)
  local own = random(0, 1)
  return function(_, args)
    local function every_other(first) return args.y:sub { first, p.n // 2 * 2, 2 } end
    every_other(own):assign((every_other(1 - own) * 1.7 + args.c) % 1)
  end
end

function steps.sort()
  return function(_, args) kp.sort(args.y) end
end

local USUAL = { "affine", "affine", "affine", "stencil", "stencil", "wrap", "wrap", "boundary", "gather", "reduce",
  "reduce", "plane", "plane", "torus", "torus", "plane_sum", "cube", "cube", "team", "formula", "temporary",
  "arithmetic", "scan", "scatter" }
local WIDE = { "pointer", "asserting", "copy", "roll", "row_sums", "interleaved", "sort", table.unpack(USUAL) }

local function draw_program(options)
  local side = pick(options.sides)
  local shape = { random(3, 4 * side), random(2, side), random(2, side) }
  local p = { shape = shape, n = shape[1] * shape[2] * shape[3], swaps = chance(30), kinds = {},
    plane = chance(50) and { shape[1], shape[2] * shape[3] } or { shape[1] * shape[2], shape[3] },
    is_column_major = options.is_wide and chance(25), rounds = { random(7), random(7) },
    way = pick { "run", "run", "repeat_while", "nested" } }
  local favourites = {} -- a few kinds alone make long passes
  for f = 1, pick { 1, 2, 3, 20 } do favourites[f] = pick(options.is_wide and WIDE or USUAL) end
  for s = 1, pick { 1, 2, 3, 5, 8, 12 } do
    local y, x = draw_windows(p)
    p.kinds[s] = pick(favourites)
    p[s] = { y = y, x = x, cell = random(2), action = steps[p.kinds[s]](p) }
  end
  return p
end

local function start(p)
  local state = { stores = {}, cells = { kp.cell(0.3), kp.cell(0.7) }, order = kp.view("i64", p.n), count = kp.cell(0) }
  for s = 1, STORES do
    state.stores[s] = kp.view("f64", 2 * p.n + 1)
    kp.parallel_for(2 * p.n + 1, { y = state.stores[s], s = s }, "y(i) = (i * 7919 + s * 1299709) % 10007 / 10007.0;")
  end
  kp.parallel_for(p.n, { order = state.order, n = p.n }, "order(i) = i * 104729 % n;")
  function state.window(w) return state.stores[w.store]:sub { w.at, w.at + p.n } end
  function state.shaped(view, shape)
    if not p.is_column_major then return view:reshape(shape) end
    return view:reshape { shape[#shape], shape[#shape - 1], shape[#shape - 2] }:transpose()
  end
  local function half()
    for _, step in ipairs(p) do
      step.action(state, { y = state.window(step.y), x = state.window(step.x), c = state.cells[step.cell] })
    end
    if p.swaps then state.stores[1], state.stores[2] = state.stores[2], state.stores[1] end
  end
  return state, function()
    half()
    if p.swaps then half() end
    if p.way == "repeat_while" then state.count:set(state.count + 1) end
  end
end

local function replay(p, graph, state, rounds)
  if p.way == "run" then return graph:run(rounds) end
  if p.way == "nested" then return kp.graph(function() graph:run(rounds) end):run() end
  assert(graph:repeat_while(state.count:lt(state.count:get() + rounds), 100) == rounds, "the wrong number of replays")
end

local function find_difference(called, replayed)
  for s, store in ipairs(called.stores) do
    local count = kp.parallel_reduce(#store, { x = store, y = replayed.stores[s] }, kernels.differences)
    if count > 0 then return ("%d elements of store %d differ"):format(count, s) end
  end
  for c, cell in ipairs(called.cells) do
    if cell:get() ~= replayed.cells[c]:get() then return ("cell %d differs"):format(c) end
  end
end

local random_graph = {}

-- Options: `sides`, a list of the sizes that a program may have, and `is_wide`. The threads change between two calls of
-- the graph.
function random_graph.check(seed, options)
  math.randomseed(seed)
  local p = draw_program(options)
  local called, step = start(p)
  local replayed, recorded = start(p)
  local graph = kp.graph(recorded)
  for _, rounds in ipairs(p.rounds) do
    local threads = pick { 1, 2, 2, 3, 4, 7 }
    kp.set_threads(1)
    for _ = 1, rounds do step() end
    kp.set_threads(threads)
    replay(p, graph, replayed, rounds)
    kp.set_threads(1)
    local difference = find_difference(called, replayed)
    if difference then
      error(("seed %d: %s after %d replays by %s on %d threads, of %s on %s\n%s"):format(seed, difference, rounds,
        p.way, threads, table.concat(p.kinds, ", "), table.concat(p.shape, " x "), graph:explain()), 0)
    end
  end
end

return random_graph
