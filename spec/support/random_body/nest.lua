-- Draws a body: the statements of a nest as Lua source, and beside them the same strings in plain C loops.
--
-- The launch has n rows of m columns. Each iteration writes its own elements of `integers`, `reals` and the body's
-- own view, and reads the inputs anywhere.
local expression = require "spec.support.random_body.expression"
local scope = require "spec.support.random_body.scope"
local statement = require "spec.support.random_body.statement"

local pick, chance, value, fill = scope.pick, scope.chance, scope.value, scope.fill

local nest = {}

local function add(body, in_nest, in_c, fields)
  table.insert(body.nest, fill(in_nest, fields or {}))
  table.insert(body.c, fill(in_c, fields or {}))
end

local function add_string(body, code)
  add(body, "[=[\n$code\n]=],", "{\n$code\n}", { code = code })
end

local function index(at, name)
  local entry = value(name, "i64", 8)
  table.insert(at.values, entry)
  at.simple = { entry, table.unpack(at.simple or {}) }
  return name
end

-- One string of `count` statements, which leaves a digest of its variables at the indices `where`.
local function code(at, count, where, operator)
  at = scope.inner(at)
  local first, own = #at.values + 1, at.own and scope.add_place(at, at.own)
  local lines = { statement.declaration(at), statement.some(at, count) }
  lines[#lines + 1] = statement.reduction(at) or nil
  if own then
    local result = scope.use(at, own)
    lines[#lines + 1] = chance(50) and statement.assignment(at, result)
      or fill("$p = $a;", { p = result, a = expression.suiting(at, own.type, 1) })
    first = first + 1
  end
  lines[#lines + 1] = statement.digest(at, first, ("integers(%s) %s"):format(where, operator),
    ("reals(%s) %s"):format(where, operator))
  return table.concat(lines, "\n")
end

local function own_element(body, indices)
  body.output = "out_" .. (body.is_pooled and body.type .. "_" .. body.rank or body.seed)
  return value(("%s(%s)"):format(body.output, indices), body.type)
end

-- Statements of the nest round a string, whose names the vectoriser carries from one loop over lanes to the next.
local function carry(body, at, where)
  add(body, 'kp.let("near", "$a"),', "const i64 near = $a;", { a = expression.edge(at) })
  table.insert(at.values, value("near", "i64", 16))
  at.followers = { "near" }
  local type = scope.any_type()
  add(body, 'kp.var("carried", "$T", 3),', "$T carried = 3;", { T = type })
  add(body, 'kp.seq("q", "$count") {', "for (i64 q = 0; q < $count; q++) {", { count = pick { "m % 4", "(near & 3)" } })
  local inside = scope.inner(at, { own = value("carried", type), reduces = false })
  inside.counter, inside.exit = index(inside, "q"), nil
  add_string(body, code(inside, 1, where, "+="))
  add(body, "},", "}")
  table.insert(at.values, value("carried", type))
end

local function flat(body, at)
  at.row, at.id, at.exit = index(at, "i"), "i", pick { "return;", "continue;" }
  local carries = body.has_lanes and not body.reduces and chance(30)
  if carries then carry(body, at, "i") end
  body.rank = chance(20) and 2 or 1
  at.own = value(function(here)
    return own_element(body, body.rank == 1 and "i" or "i, " .. expression.below(here, "m")).text
  end, body.type)
  add_string(body, code(at, body.length, "i", carries and "+=" or "="))
end

local function box(body, at)
  at.row, at.column, at.id, at.exit = index(at, "i"), index(at, "j"), "i * m + j", pick { "return;", "continue;" }
  at.own = own_element(body, "i, j")
  add_string(body, code(at, body.length, "i, j", "="))
end

-- A parallel loop over the columns, in which the places of the team may only be read.
local function columns(body, at, loop, write)
  local inside = scope.inner(at, { places = {}, id = "league_rank * m + j", own = own_element(body, "league_rank, j") })
  inside.column = index(inside, "j")
  add(body, 'kp.$loop("j", "m") {', "for (i64 j = 0; j < m; j++) {", { loop = loop })
  write(inside)
  add(body, "},", "}")
end

local function fill_scratch(body, at)
  local type = scope.any_type()
  add(body, 'kp.scratch("shared", "$T", "m"),', "$T shared[m];", { T = type })
  columns(body, at, pick { "team_thread_range", "team_vector_range" }, function(inside)
    local first = fill("shared(j) = $a;\n", { a = expression.suiting(inside, type, 1) })
    inside.own = value("shared(j)", type)
    add_string(body, first .. code(inside, 0, "league_rank, j", "+="):gsub("\n\n", "\n"))
  end)
  table.insert(at.values, value(function(here)
    return ("shared(%s)"):format(expression.index(here, here.column, "m"))
  end, type))
end

local function update_variable(body, at)
  local type = scope.any_type()
  add(body, 'kp.var("carried", "$T", 3),', "$T carried = 3;", { T = type })
  add_string(body, code(scope.inner(at, { own = value("carried", type) }), 1, "league_rank, 0", "+="))
  table.insert(at.values, value("carried", type))
end

local function reduce_lanes(body, at)
  local lanes = scope.inner(at, { reduces = false })
  local fields = { count = pick { "m", "j", "j % 3 + 7" } }
  index(lanes, "lane")
  fields.code = statement.declaration(lanes) .. "\n" .. statement.some(lanes, 1)
  fields.a = expression.integer(lanes, 1)
  add(body, 'kp.thread_vector_range("lane", "$count") { reduce = kp.sum("part", "u32"),',
    "u32 part = 0;\nfor (i64 lane = 0; lane < $count; lane++) {", fields)
  add_string(body, fill("$code\npart += (u32)$a;", fields))
  add(body, "},", "}")
  table.insert(at.values, value("part", "u32"))
end

local function team(body, at)
  at.row = index(at, "league_rank")
  at.reduces = false -- ties of a minloc go by `at`, which must rise in the order of the reading
  if chance(40) then
    local a = expression.cast(expression.integer(scope.inner(at, { body = { is_plain = true } }), 1), "i64")
    add(body, 'kp.let("fixed", "$a"),', "const i64 fixed = $a;", { a = a })
    table.insert(at.values, value("fixed", "i64", a.bits))
  end
  if chance(50) then fill_scratch(body, at) end
  if chance(40) then update_variable(body, at) end
  local has_lanes = chance(30)
  at.reduces = body.reduces
  columns(body, at, (has_lanes or chance(50)) and "team_thread_range" or "team_vector_range", function(inside)
    if has_lanes then reduce_lanes(body, inside) end
    add_string(body, code(inside, body.length - 1, "league_rank, j", "+="))
  end)
end

local KINDS = {
  { flat, "flat" }, { flat, "flat" }, { flat, "flat" }, { flat, "flat" }, { flat, "flat", reduces = true },
  { box, "box" }, { box, "box" }, { box, "box", reduces = true }, { team, "team" }, { team, "team", reduces = true },
}

nest.MAX_ROWS, nest.MAX_COLUMNS = 131, 19

-- See random_body.check for the options.
function nest.draw(seed, options)
  math.randomseed(seed)
  local kind = pick(KINDS)
  local body = { seed = seed, is_plain = options.plain, is_pooled = options.pooled, has_lanes = options.lanes,
    kind = kind[2], rank = 2, reduces = kind.reduces, names = 0, header = {}, nest = {}, c = {},
    type = scope.any_type(), length = math.random(options.length or 3) }
  body.n = pick(body.kind == "flat" and { 2, 7, 33, 64, 67, nest.MAX_ROWS } or { 2, 3, 5 })
  body.m = pick(body.kind == "flat" and { 2, 3, 5 } or { 2, 8, 11, nest.MAX_COLUMNS })
  if body.has_lanes then body[body.kind == "flat" and "n" or "m"] = pick { 64, 75, 97, nest.MAX_ROWS } end
  kind[1](body, { body = body, depth = 0, reduces = body.reduces, places = {},
    values = { value("n", "i64", 8), value("h", "f64"), value("small", "i8"), value("K", "i64", 3) } })
  body.header, body.nest, body.c = table.concat(body.header, "\n"), table.concat(body.nest, "\n"),
    table.concat(body.c, "\n")
  return body
end

return nest
