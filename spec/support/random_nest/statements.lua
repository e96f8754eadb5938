-- Random statements of every level.
local reducers = require "spec.support.random_nest.reducers"
local scope = require "spec.support.random_nest.scope"
local text = require "spec.support.random_nest.text"

local pick, chance, expression = scope.pick, scope.chance, scope.expression

local statements = { SIDE = 37, MAX_WORK = 40000 }
local SIDE, MAX_WORK, MAX_LINES = statements.SIDE, statements.MAX_WORK, 60

-- What may stand at each level, as functions of a scope. One that does not fit there returns false.
local choices = { team = {}, thread = {}, vector = {}, item = {} }

function statements.allow(levels, weight, write)
  for level in levels:gmatch "%a+" do
    for _ = 1, weight do table.insert(choices[level], write) end
  end
end

-- A string that stores. The old value counts, so that running it twice shows.
local function store(at, guard)
  local writable = scope.regions(at, "write")
  if #writable == 0 then return false end
  local name, indices = scope.element(at, pick(writable))
  local value = ("(3 * %s(%s) + %s) %% 1009"):format(name, indices, expression(at, nil, true))
  text.line(guard and '"if ($guard) return; $a($at) = $value;",' or '"$a($at) = $value;",',
    guard and "if not ($guard) then $a:set($value, $at) end" or "$a:set($value, $at)",
    { a = name, at = indices, value = value, guard = guard })
end

local function update(at)
  if #at.reducers == 0 then return false end
  reducers.update(pick(at.reducers), at)
end

function statements.some(at, count)
  for _ = 1, count do
    local is_full = text.length() > MAX_LINES or at.depth > 4
    repeat
      local write = pick(is_full and { store, store, update, update, statements.let } or choices[at.level])
    until write(at) ~= false
  end
end

-- The statements of a block. They end by using what they declared.
local function fill(outer, is_iteration)
  local at = scope.inner(outer, { depth = outer.depth + 1 })
  statements.some(at, math.random(0, at.level == "vector" and 1 or 3))
  if #at.reducers > 0 then reducers.update(at.reducers[#at.reducers], at) end
  store(at, is_iteration and chance(20) and scope.condition(at) or nil)
end

function statements.block(at, is_iteration)
  text.block(function() fill(at, is_iteration) end)
end

-- A scan's block may run twice, so outside `final` it neither stores nor reads what is stored.
function statements.scan_block(inside, outer, scan, index)
  local pure = scope.inner(outer, { level = inside.level, work = inside.work, depth = outer.depth + 2, axes = {},
    variables = {}, regions = scope.regions(inside, "read"), privates = {}, thread_regions = {} })
  table.insert(pure.values, index)
  text.block(function()
    statements.some(pure, math.random(0, 2))
    local is_inclusive = chance(50)
    if is_inclusive then reducers.update(scan, pure) end
    local seeing = scope.inner(inside, { depth = pure.depth })
    reducers.read(scan, seeing.prefixes)
    update(scope.with(pure, { prefixes = seeing.prefixes }))
    text.line('kp.when "final" {', "do")
    statements.block(seeing)
    if not is_inclusive then reducers.update(scan, pure) end
  end)
end

-- Writes a loop with its reducer, if it gets one. `open` writes the first lines, given the options.
-- With `scan_index`, its one index, it may scan.
local function loop(at, inside, scan_index, open)
  local use = pick { "reduce", "reduce", scan_index and "scan" or "reduce", false, false, false }
  local reducer = use and reducers.new(use)
  local nowait = not use and at.level == "team" and inside.level ~= "team" and chance(10)
  open(use and (" %s = %s,"):format(use, reducer.spelling) or nowait and " nowait = true," or "")
  if use == "reduce" then table.insert(inside.reducers, reducer) end
  if use == "scan" then statements.scan_block(inside, at, reducer, scan_index) else statements.block(inside, true) end
  if nowait then text.line "kp.barrier()," end
  if reducer then reducers.read(reducer, at.values) end
end

statements.allow("team thread vector item", 5, store)
statements.allow("team thread vector item", 1, update)

statements.allow("thread vector item", 2, function(at)
  local regions = scope.regions(at, "atomic")
  if #regions == 0 then return false end
  local name, indices = scope.element(at, pick(regions))
  text.line('"atomic_add(&$a($at), $e);",', "$a:add($e, $at)", { a = name, at = indices, e = expression(at, 8, true) })
end)

statements.allow("team thread vector item", 3, function(at)
  if #at.variables == 0 then return false end
  local fields = { v = pick(at.variables), e = expression(at, nil, true) }
  text.line('"$v = (3 * $v + $e) % 1009;",', "$v = (3 * $v + $e) % 1009", fields)
end)

function statements.let(at)
  local name = #at.lets > 0 and chance(25) and pick(at.lets) or text.name "c"
  text.line('kp.let("$c", "$e"),', "local $c = $e", { c = name, e = expression(at) })
  table.insert(at.lets, name)
  table.insert(at.values, name)
end
statements.allow("team thread vector item", 2, statements.let)

local function variable(at, limit)
  local name = text.name "v"
  text.line('kp.var("$v", "$type", "$e"),', "local $v = $e",
    { v = name, type = pick { "i16", "i32", "i64" }, e = expression(at, limit) })
  table.insert(at.values, name)
  return name
end
statements.allow("team thread vector item", 2, function(at) table.insert(at.variables, variable(at)) end)

statements.allow("team thread vector item", 2, function(at)
  local fields = { held = text.name "held", condition = scope.condition(at) }
  text.line('kp.when "$condition" {', "local $held = $condition; if $held then", fields)
  statements.block(at)
  if chance(50) then return end
  text.line("kp.otherwise {", "if not $held then", fields)
  statements.block(at)
end)

-- In a local loop, only a plain loop with fixed bounds may hold mapped ones.
local function repeated(at)
  return scope.inner(at, { work = at.work * 3, axes = at.level == "item" and {} or nil })
end

statements.allow("team thread vector item", 2, function(at)
  if at.work * 3 > MAX_WORK then return false end
  local index, step = text.name "k", pick { 1, 1, 2, -1, -2 }
  local ends = { math.random(0, 1), chance(50) and 3 or expression(at, 4) }
  local fields = { k = index, from = ends[step > 0 and 1 or 2], to = ends[step > 0 and 2 or 1], step = step }
  local inside = repeated(at)
  table.insert(inside.values, index)
  loop(at, inside, at.level ~= "item" and index, function(options)
    text.line('kp.seq("$k", "$from", "$to") { step = $step,' .. options,
      "for $k in range($from, $to, $step) do", fields)
  end)
end)

statements.allow("item", 1, function(at)
  local inside, index = scope.inner(at, { work = at.work * 2 }), text.name "k"
  table.insert(inside.values, index)
  text.line('kp.loop("$k", 2) { map = "seq",', "for $k in range(0, 2) do", { k = index })
  statements.block(inside)
end)

-- Counts down in a variable, or in memory.
statements.allow("team thread vector item", 1, function(at)
  if at.work * 3 > MAX_WORK then return false end
  local writable, inside, fields = scope.regions(at, "write"), repeated(at), {}
  local count_down = "$n = $n - 1"
  if #writable > 0 and chance(50) then
    local region = pick(writable)
    fields.a, fields.at = scope.element(nil, region)
    fields.n, fields.e = ("%s(%s)"):format(fields.a, fields.at), expression(at, 4)
    text.line('"$n = $e;",', "$a:set($e, $at)", fields)
    inside, count_down = scope.restrict(inside, region, "read"), "$a:add(-1, $at)"
  else
    fields.n = variable(at, 4)
  end
  text.line('kp.repeat_while "$n > 0" {', "while $n > 0 do", fields)
  text.block(function()
    fill(inside)
    text.line('"$n -= 1;",', count_down, fields)
  end)
end)

-- Bounds that lie within `limit` of a start, which may be negative. They may be empty, or differ between iterations.
local function dimension(at, limit)
  local name, below = text.name "at", pick { 0, 0, 0, 5 }
  local lo = pick { 0, 0, 0, 2, expression(at, 4) }
  local hi = pick { limit, limit, math.random(0, limit), expression(at, limit + 1), expression(at, limit + 1) }
  if below == 0 then return { i = name, lo = lo, hi = hi, value = name } end
  return { i = name, lo = lo .. " - 5", hi = hi .. " - 5", value = "(" .. name .. " + 5)" }
end

local function allow_ranges(level, weight, kind, inner_level)
  statements.allow(level, 2 * weight, function(at)
    if at.work * SIDE > MAX_WORK then return false end
    local range = dimension(at, SIDE)
    local inside = scope.iteration(at, inner_level, { range.value }, SIDE)
    local has_rank = inner_level == "thread" and at.knows_team
    loop(at, has_rank and scope.add_thread(inside) or inside, range.value, function(options)
      text.line("kp." .. kind .. '_range("$i", "$lo", "$hi") {' .. options,
        "for $i in " .. (has_rank and "dealt" or "range") .. "($lo, $hi) do", range)
    end)
  end)
  statements.allow(level, weight // 2, function(at)
    if at.work * SIDE > MAX_WORK then return false end
    local rows, columns = dimension(at, 6), dimension(at, 6)
    local inside = scope.iteration(at, inner_level, { rows.value, columns.value }, 6)
    local fields = scope.with(rows, { j = columns.i, left = columns.lo, right = columns.hi })
    loop(at, inside, nil, function(options)
      text.line("kp." .. kind .. '_mdrange({ "$i", "$j" }, { { "$lo", "$hi" }, { "$left", "$right" } }) {' .. options,
        "for $i, $j in box($lo, $hi, $left, $right) do", fields)
    end)
  end)
end
allow_ranges("team", 4, "team_thread", "thread")
allow_ranges("team", 2, "team_vector", "vector")
allow_ranges("thread", 6, "thread_vector", "vector")

statements.allow("team", 3, function(at)
  if not at.knows_team or at.work * at.max_threads > MAX_WORK then return false end
  local inside = scope.add_thread(scope.iteration(at, "thread", { "team_rank" }, at.max_threads))
  loop(at, inside, nil, function(options)
    text.line("kp.per_thread {" .. options, "for _ in dealt(0, team_size) do")
  end)
end)

statements.allow("team thread", 1, function(at)
  text.line(at.level == "team" and "kp.per_team {" or "kp.per_thread {", "do")
  statements.block(at)
end)

return statements
