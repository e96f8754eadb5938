-- What only a whole team does: its storage, collectives, tiles and local loops.
local reducers = require "spec.support.random_nest.reducers"
local scope = require "spec.support.random_nest.scope"
local statements = require "spec.support.random_nest.statements"
local text = require "spec.support.random_nest.text"

local pick, chance, expression = scope.pick, scope.chance, scope.expression
local SIDE = statements.SIDE

local team = {}

local function new_region(prefix, shape, fields)
  local name = text.name(prefix)
  fields = scope.with(fields, { names = { name }, fixed = {}, free = shape, access = "write" })
  return fields, { a = name, shape = table.concat(shape, ", "), level = math.random(0, 1), length = shape[1] }
end

local function add_team_scratch(at, shape)
  local region, fields = new_region("s", shape, { is_scratch = true })
  text.line('kp.scratch("$a", "T", { $shape }, { level = $level }),', "local $a = array { $shape }", fields)
  text.line('kp.scratch_load("$a", "x", { valid = 30, pad = 7 }),', "scratch_load($a, x, 0, 30, 7)", fields)
  table.insert(at.regions, region)
end

local function add_thread_array(at, is_private)
  local region, fields = new_region("w", { is_private and math.random(4) or SIDE }, { is_private = is_private })
  text.line(is_private and 'kp.private("$a", "T", $length),'
    or 'kp.scratch("$a", "T", $length, { level = $level, per = "thread" }),', "local $a = each_thread($length)", fields)
  text.line('kp.per_thread "for (int k = 0; k < $length; k++) $a[k] = team_rank + k;",',
    "for _ in dealt(0, team_size) do for k in range(0, $length) do $a:set(team_rank + k, k) end end", fields)
  table.insert(at.thread_regions, region)
end

local function add_private(at)
  local fields = { p = text.name "p" }
  text.line('kp.private("$p", "i64"), kp.per_thread "$p = 2 * team_rank;",',
    "for _ in dealt(0, team_size) do $p = 2 * team_rank end", fields)
  table.insert(at.privates, fields.p)
end

-- The statements of a team, from its declarations to a checksum of its scratch.
function team.body(at)
  if chance(80) then add_team_scratch(at, { SIDE }) end
  if chance(50) then add_team_scratch(at, { SIDE, SIDE }) end
  if at.knows_team then
    if chance(50) then add_private(at) end
    if chance(60) then add_thread_array(at, true) end
    if chance(40) then add_thread_array(at, false) end
  end
  statements.some(at, math.random(4, 8))
  for _, region in ipairs(scope.filter(at.regions, function(region) return region.is_scratch end)) do
    local fields = { a = region.names[1], n = SIDE, at = #region.free == 1 and "j" or "j, (j * j) % " .. SIDE }
    text.line('kp.team_vector_range("j", $n) "check += $a($at) * (j + 1);",',
      "for j in range(0, $n) do check = check + $a($at) * (j + 1) end", fields)
  end
end

local function thread_expression(at)
  return expression(scope.add_thread(scope.inner(at)))
end

local function join_each(reducer, value, before)
  local update = (reducer.reading or reducer.update):gsub("%$e", "given")
  text.line(false, ("for _ in dealt(0, team_size) do local given = $value; %s %s end"):format(before, update),
    scope.with(reducer, { value = value }))
end

statements.allow("team", 2, function(at)
  if not at.knows_team then return false end
  local reducer, value = reducers.new "collective", thread_expression(at)
  local is_bits = reducer.spelling:find "bor"
  text.line(('kp.team_reduce(%s, "%s"),'):format(reducer.spelling, is_bits and "1 << " .. value .. " % 10" or value))
  join_each(reducer, value, "")
  reducers.read(reducer, at.values)
end)

statements.allow("team", 2, function(at)
  if not at.knows_team then return false end
  local reducer, writable = reducers.new "sum", scope.regions(at, "write")
  local fields = { p = text.name "p", r = reducer.r, e = thread_expression(at), global = "" }
  if #writable > 0 and chance(50) then
    fields.a, fields.at = scope.element(at, pick(writable))
    fields.global = (', global = "%s(%s)"'):format(fields.a, fields.at)
  end
  text.line('kp.team_scan(kp.sum("$p", "T"), "$e", { total = "$r"$global }),', false, fields)
  join_each(reducer, fields.e, fields.p .. " = " .. reducer.r .. ";")
  if fields.a then text.line(false, "for _ in dealt(0, team_size) do $p = $p + $a($at) end $a:add($r, $at)", fields) end
  reducers.read(reducer, at.values)
  table.insert(at.privates, fields.p)
end)

-- A stretch of a region, in memory order: its array, its offset and a count that fits.
local function window(at, region)
  local size, start = 1, "0"
  for _, extent in ipairs(region.free) do size = size * extent end
  for d, index in ipairs(region.fixed) do start = ("(%s * %d + %s)"):format(start, region.shape[d], index) end
  return { a = pick(region.names), offset = ("%s * %d + %s"):format(start, size, expression(at, 8)),
    valid = expression(at, size - 7), pad = expression(at), order = pick { "blocked", "striped" } }
end

statements.allow("team", 3, function(at)
  local is_store = chance(50)
  local privates = scope.filter(at.thread_regions, function(region) return region.is_private end)
  local regions = scope.regions(at, is_store and "write" or "read write")
  if #privates == 0 or #regions == 0 then return false end
  local fields = scope.with(window(at, pick(regions)), { w = pick(privates).names[1] })
  if is_store then
    text.line('kp.tile_store("$a", "$w", { offset = "$offset", valid = "$valid", order = "$order" }),',
      'tile_store($a, $w, $offset, $valid, "$order")', fields)
  else
    text.line('kp.tile_load("$w", "$a", { offset = "$offset", valid = "$valid", pad = "$pad", order = "$order" }),',
      'tile_load($w, $a, $offset, $valid, "$order", $pad)', fields)
  end
end)

-- A scratch array to fill, and another region to fill it from.
local function tile_and_source(at, may_be_scratch)
  local tiles = scope.filter(scope.regions(at, "write"), function(region) return region.is_scratch end)
  local tile = #tiles > 0 and pick(tiles)
  local sources = scope.filter(scope.regions(at, "read write"), function(region)
    return region ~= tile and (may_be_scratch or not region.is_scratch)
  end)
  return tile, pick(sources)
end

statements.allow("team", 1, function(at)
  local tile, source = tile_and_source(at, true)
  if not tile then return false end
  text.line('kp.scratch_load("$s", "$a", { offset = "$offset", valid = "$valid", pad = "$pad" }),',
    "scratch_load($s, $a, $offset, $valid, $pad)", scope.with(window(at, source), { s = tile.names[1] }))
end)

statements.allow("team", 2, function(at)
  local tile, source = tile_and_source(at, false)
  if not tile then return false end
  local fields = scope.with(window(at, source),
    { s = tile.names[1], count = expression(at, SIDE - 7), at = expression(at, 8), token = text.name "t" })
  text.line('kp.copy_async("$s", "$a", { offset = "$offset", count = "$count", at = "$at" }), kp.commit "$token",',
    "copy($s, $a, $offset, $count, $at)", fields)
  text.line("kp.per_team {", "do")
  statements.block(scope.restrict(scope.restrict(at, tile), source, "read"))
  text.line('kp.wait "$token",', false, fields)
end)

-- `at.axes` holds the local axes that are still free: { name, size }.
statements.allow("team item", 10, function(at)
  if #at.axes == 0 or at.work * SIDE > statements.MAX_WORK then return false end
  local axis, is_direct, index = pick(at.axes), chance(40), text.name "at"
  local max = is_direct and axis.size or SIDE
  local inside = scope.iteration(at, "item", { index }, max)
  inside.axes = scope.filter(at.axes, function(other) return other ~= axis end)
  if #inside.axes == 0 and at.knows_team then scope.add_thread(inside) end
  text.line('kp.loop("$i", $lo, "$hi") { map = "local.$axis", $how,', 'for $i in mapped("$axis", $lo, $hi) do', {
    i = index, lo = pick { 0, 0, 1 }, hi = pick { max, math.random(0, max), "n % " .. max + 1 }, axis = axis.name,
    how = is_direct and "direct = true" or "size = " .. math.random(axis.size),
  })
  statements.block(inside, true)
end)

return team
