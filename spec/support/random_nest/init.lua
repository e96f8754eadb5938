-- Random valid nests, each checked against its sequential reading in plain Lua. All is in integers, and so exact.
local kp = require "kpar"
local reading = require "spec.support.random_nest.reading"
local reducers = require "spec.support.random_nest.reducers"
local scope = require "spec.support.random_nest.scope"
local statements = require "spec.support.random_nest.statements"
local team = require "spec.support.random_nest.team"
local text = require "spec.support.random_nest.text"

local pick, chance = scope.pick, scope.chance
local SIDE, TEAMS = statements.SIDE, 5

local random_nest = {}

-- Declares the views, whose first extents are `leading`. `also_a` is another name for `a`.
local function open_views(nest, leading)
  local function shape(...) return table.move({ ... }, 1, select("#", ...), #leading + 1, { table.unpack(leading) }) end
  nest.shapes = { a = shape(SIDE), b = shape(SIDE, SIDE), x = { 2 * SIDE } }
  local function region(names, access)
    local extents = nest.shapes[names[1]]
    return { names = names, shape = extents, fixed = {}, free = extents, access = access }
  end
  text.line '{ header = "#define whole(value) ((i64)(value))",'
  return scope.inner { level = "team", work = 1, depth = 0, values = { "n", "K" },
    regions = { region({ "a", chance(25) and "also_a" or nil }, "write"), region({ "b" }, "write"),
      region({ "x" }, "read") } }
end

-- The same with the reducers of a parallel_reduce.
local function open(nest, leading)
  local at = open_views(nest, leading)
  at.reducers = { reducers.new "launch", reducers.new "sum" }
  nest.results = { "check", at.reducers[2].r, table.unpack(at.reducers[1].variables) }
  text.line(("reduce = { kp.sum('check', 'i64'), %s, %s },"):format(at.reducers[2].spelling, at.reducers[1].spelling),
    "local check = 0")
  return at
end

local function schedule()
  return pick { "", ', schedule = "dynamic"', ', schedule = "dynamic", chunk = 1', ", chunk = 3" }
end

local function flat(nest)
  local at, lo, hi = open(nest, {}), math.random(0, 3), math.random(SIDE - 9, SIDE)
  local is_box = chance(50)
  nest.policy = (is_box and "kp.mdrange { { %d, %d }, 6, tile = { 4, 5 }%s }" or "kp.range { %d, %d%s }")
    :format(lo, hi, schedule())
  text.line("{", (is_box and "for i, j in box(%d, %d, 0, 6) do" or "for i in range(%d, %d) do"):format(lo, hi))
  at = scope.iteration(at, "vector", { "i", is_box and "j" or nil }, SIDE, 80)
  text.block(function() statements.some(at, math.random(4, 8)) end)
end

local function prefix(nest)
  local at, scan, lo = open_views(nest, {}), reducers.new "scan", math.random(0, 3)
  nest.policy, nest.results = ("kp.range { %d, %d%s }"):format(lo, SIDE, schedule()), scan.variables
  nest.launch = kp.parallel_scan
  text.line("scan = " .. scan.spelling .. ", {", ("for i in range(%d, %d) do"):format(lo, SIDE))
  statements.scan_block(scope.iteration(at, "vector", { "i" }, SIDE, 80), at, scan, "i")
end

local function league(nest)
  local size, lanes = pick { "auto", 1, 2, 3, 5, 7, 16, 33, 37, 70 }, pick { "auto", 1, 2, 4, 8, 16, 32 }
  local knows_team, teams = size ~= "auto", chance(5) and 0 or math.random(TEAMS)
  while knows_team and lanes ~= "auto" and size * lanes > 1024 do lanes = lanes // 2 end
  nest.policy = ("kp.team { %d, team_size = %q, vector_length = %q%s }"):format(teams, size, lanes, schedule())
  nest.size = { knows_team and size or 1, 1, 1 }
  local at = scope.iteration(open(nest, { TEAMS }), "team", { "league_rank" }, TEAMS, 100)
  at.knows_team, at.max_threads = knows_team, size
  text.line("{", ("for league_rank in range(0, %d) do"):format(teams))
  text.block(function() team.body(at) end)
end

-- Group loops, then either a team's statements or a global loop.
local function chain(at, groups, global)
  local axis = groups[1] or global
  if not axis then return team.body(at) end
  local index, limit = text.name "g", groups[1] and 3 or SIDE
  local inside = scope.iteration(at, groups[1] and "team" or "item", { index }, limit, groups[1] and 100 or 80)
  local fields = { g = index, hi = pick { limit, limit, "n % " .. limit + 1 }, axis = axis, c = text.name "c" }
  fields.how = groups[1] and "direct = " .. tostring(chance(50)) or "size = " .. math.random(9)
  text.line('kp.loop("$g", "$hi") { map = "' .. (groups[1] and "group" or "global") .. '.$axis", $how,',
    "for $g in range(0, $hi) do", fields)
  if not groups[1] then
    inside.axes, inside.knows_team = scope.filter(at.axes, function(other) return other.name ~= axis end), false
    return text.block(function() statements.some(inside, math.random(3, 6)) end)
  end
  text.block(function()
    text.line('kp.let("$c", "x($g) + n"),', "local $c = x($g) + n", fields)
    table.insert(inside.values, fields.c)
    local rest = { table.unpack(groups, 2) }
    if chance(70) then return chain(inside, rest, global) end
    text.line('kp.when "$c % 4 > 0" {', "if $c % 4 > 0 then", fields)
    text.block(function() chain(inside, rest, global) end)
  end)
end

local function grid(nest)
  local order = pick { { "x", "y", "z" }, { "y", "x", "z" }, { "z", "y", "x" }, { "y", "z", "x" } }
  local global = chance(25) and order[3] or nil
  local groups = { table.unpack(order, 1, math.random(global and 0 or 1, 2)) }
  local at = open(nest, { table.unpack({ 3, 3 }, 1, #groups) })
  at.axes = pick {
    { { name = "x", size = SIDE } },
    { { name = "x", size = 7 }, { name = "y", size = 5 } },
    { { name = "x", size = 4 }, { name = "y", size = 3 }, { name = "z", size = 3 } },
  }
  if global then at.axes = { { name = order[1], size = 5 } } end
  at.knows_team, at.max_threads = true, SIDE
  nest.policy = "kp.grid {}"
  chain(at, groups, global)
end

local function generate(seed)
  math.randomseed(seed)
  local nest = { type = pick { "i32", "i64" }, n = math.random(100), K = math.random(100),
    launch = kp.parallel_reduce }
  text.start()
  pick { flat, prefix, league, league, league, league, league, league, league, grid, grid, grid, grid } (nest)
  text.line("}", "return " .. table.concat(nest.results, ", "))
  nest.body, nest.reading = text.finish()
  return nest
end

local function evaluate(source, name, environment)
  return assert(load(source, "=" .. name, "t", environment))()
end

local function flattened(view)
  return view:reshape { #view }:totable()
end

local function compare(name, wanted, got)
  if type(wanted) == "number" then wanted, got = { wanted }, { got } end
  for e, value in ipairs(wanted) do
    if got[e] ~= value then error(("element %d of %s is %s, not %d"):format(e - 1, name, got[e], value), 0) end
  end
end

local function check(nest, space)
  local args = { n = nest.n, K = kp.const(nest.K), T = kp.type(nest.type) }
  for _, name in ipairs { "a", "b", "x" } do
    args[name] = kp.view(nest.type, nest.shapes[name])
    local elements = args[name]:reshape { #args[name] }
    for e = 0, #elements - 1 do elements[e] = math.random(0, 1008) end
  end
  args.also_a = args.a
  local policy = evaluate("return " .. nest.policy, "policy", { kp = kp }):with { space = space }
  local body = kp.kernel(evaluate("return " .. nest.body, "nest", { kp = kp }))

  local size = nest.policy:find "grid" and kp.launch_shape(policy, args, body).size or nest.size or { 1, 1, 1 }
  local model = reading.environment(size)
  model.n, model.K = nest.n, nest.K
  for name, shape in pairs(nest.shapes) do
    model[name] = model.array(shape)
    model[name].elements = flattened(args[name])
  end
  model.also_a = model.a
  local wanted = { evaluate(nest.reading, "reading", model) }

  local results = { nest.launch(policy, args, body) }
  for r = 1, #wanted do
    local got = results[r] == true and 1 or results[r] == false and 0 or results[r]
    local is_array = type(got) ~= "number"
    compare(nest.results[r], is_array and wanted[r].elements or wanted[r], is_array and got:totable() or got)
  end
  for name in pairs(nest.shapes) do compare(name, model[name].elements, flattened(args[name])) end
end

-- Raises an error, with the seed and the nest, unless the nest of this seed means on `space` what its reading does.
function random_nest.check(seed, space)
  local nest = generate(seed)
  local agrees, why = pcall(check, nest, space)
  if agrees then return end
  error(("seed %d on %s: %s\npolicy %s, T = %s, n = %d, K = %d\n%s"):format(seed, space, why, nest.policy, nest.type,
    nest.n, nest.K, nest.body), 0)
end

return random_nest
