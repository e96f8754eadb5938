-- Random C statements that end, and write only the scope's places, its reducers and the atomic views.
local expression = require "spec.support.random_body.expression"
local scope = require "spec.support.random_body.scope"

local pick, chance, value, fill, is_float = scope.pick, scope.chance, scope.value, scope.fill, scope.is_float
local suiting, integer, condition = expression.suiting, expression.integer, expression.condition

local MAX_DEPTH = 2

local statement = {}
local draw

local function size() return pick { 0, 1, 1, 2 } end

function statement.some(at, count)
  local lines = {}
  for s = 1, count do lines[s] = draw(at) end
  return table.concat(lines, "\n")
end

-- `simple` lists the integers that an index may be made from: those whose own text draws nothing.
local function add_simple(at, entry)
  if not is_float(entry.type) then at.simple = { entry, table.unpack(at.simple or {}) } end
  return entry
end

function statement.declaration(at)
  local type = scope.any_type()
  local fields = { T = expression.spell(type), v = scope.name(at, "v"), a = suiting(at, type, size()) }
  if #at.places > 0 and chance(25) then
    table.insert(at.values, add_simple(at, value(fields.v, type, scope.is_signed(type) and fields.a.bits or nil)))
    return fill("const $T $v = $a;", fields)
  end
  add_simple(at, scope.add_place(at, value(fields.v, type)))
  return fill("$T $v = $a;", fields)
end

-- Most assignments keep something of the old value, so that a fault in an earlier one still shows.
function statement.assignment(at, place)
  place = place or scope.recent(at, at.places)
  local operator = pick(is_float(place.type) and { "", "+", "+", "-", "*" } or { "", "+", "+", "-", "*", "^", "^" })
  local a = suiting(at, place.type, size())
  if operator ~= "" and operator ~= "^" then a = expression.safe_operand(operator, place, a) end
  if chance(8) and place.type ~= "i32" and place.type ~= "i64" then
    return fill(pick { "($p)++;", "--$p;" }, { p = place })
  end
  return fill("$p $op= $a;", { p = place, op = operator, a = a })
end

local function block(at, changes, first)
  local inside = scope.inner(at, changes)
  inside.depth = at.depth + 1
  if first then table.insert(inside.values, add_simple(inside, first)) end
  local text = statement.some(inside, math.random(0, 1))
  text = text .. (text ~= "" and "\n" or "") .. statement.assignment(inside)
  return "{\n  " .. text:gsub("\n", "\n  ") .. "\n}"
end

local function branch(at)
  if at.depth >= MAX_DEPTH then return nil end
  return fill(chance(50) and "if $c $a" or "if $c $a else $b", { c = condition(at, 1), a = block(at), b = block(at) })
end

local function switch(at)
  if at.depth >= MAX_DEPTH then return nil end
  local lines = { fill("switch ($a % 4) {", { a = expression.cast(integer(at, 1), pick { "i8", "i32", "i64" }) }) }
  for _, label in ipairs(pick { { "case 0", "case -1: case 2", "default" }, { "default", "case 1" }, { "case 3" } }) do
    lines[#lines + 1] = ("%s: %s%s"):format(label, statement.assignment(at), chance(60) and " break;" or "")
  end
  return table.concat(lines, "\n") .. "\n}"
end

local LOOPS = {
  "for (int $k = 0; $k < $count; $k++) $body",
  "for (i64 $k = $count; $k > 0; $k -= 2) $body",
  "{ int $k = 0; while ($k++ < $count) $body }",
  "{ int $k = 0; do $body while (++$k < $count); }",
  "for (u8 $k = (u8)$a; $k > 1; $k >>= 1) $body",
  "{ int $k = 0; while (++$k < 9 && $c) $body }",
}

local function loop(at)
  if at.depth >= MAX_DEPTH then return nil end
  local fields = { k = scope.name(at, "k"), a = integer(at, 0), c = condition(at, 0) }
  fields.count = fill(pick { "3", at.row and "m" or "2", "(int)($a & 7)", "(i16)$a % 5" }, fields)
  local form = pick(LOOPS)
  local type = form:match "^for %((%a%d+)" or "i32"
  fields.body = block(at, { in_loop = true }, value(fields.k, type, 8))
  if at.body.is_plain or chance(80) or form ~= LOOPS[1] then return fill(form, fields) end
  fields.M = scope.global(at, "EACH")
  scope.define(at, "#define $M(k, count) for (int k = 0; k < (count); k++)", fields)
  return fill("$M($k, $count) $body", fields)
end

local LANE_LOOPS = {
  "for ($T $k = $i; $k < n; $k += m + 9) $body",
  "for ($T $k = $i - 2; $k <= $i + 2; $k++) $body",
  "for ($T $k = $i; $k >= 0; $k -= 30) $body",
  "for ($T $k = $i + 1, $k_end = $k + 3; $k < $k_end; ++$k) $body",
  "for ($T $k = max($i - 2, 0); $k < min($i + 2, n); $k++) $body",
  "for ($T $k = 0; $k < m % 7; $k++) $body",
  "for ($T $k = 0, $k_at = $i + $k; ; $k++) { if ($k > ($k_at & 3)) break; $body }",
}

local function following(at, name)
  return { name, table.unpack(at.followers or {}) }
end

local function lane_loop(at)
  if at.depth >= MAX_DEPTH or not at.row then return nil end
  local fields = { k = scope.name(at, "k"), T = pick { "i32", "i64" }, i = at.column or at.row }
  fields.body = block(at, { in_loop = true, followers = following(at, fields.k), counter = fields.k },
    value(fields.k, fields.T, 8))
  return fill(pick(LANE_LOOPS), fields)
end

-- A variable that follows the index, or one that is the same in every iteration unless a later statement changes it.
local function lane_declaration(at)
  if not at.row then return nil end
  local fields = { v = scope.name(at, "v"), T = pick { "i32", "i64" } }
  if chance(40) then
    add_simple(at, scope.add_place(at, value(fields.v, "u32")))
    return fill(pick { "u32 $v = m;", "u32 $v = n / m; $v += 3;", "u32 $v; $v = x_u8(1);" }, fields)
  end
  fields.a = expression.edge(at).text:sub(#"((i64)" + 1, -2)
  fields.change = chance(25) and fill(" if $c $v--;", { c = condition(at, 0), v = fields.v }) or ""
  table.insert(at.values, add_simple(at, value(fields.v, fields.T, 16)))
  at.followers = following(at, fields.v)
  return fill("$T $v = $a;$change", fields)
end

local function uniform_update(at)
  local place = scope.recent(at, at.places)
  return at.row and place.type == "u32" and fill(pick { "$p += m;", "if (n > 40) $p ^= 5;", "($p)++;" }, { p = place })
end

local function jump(at)
  local exit = at.in_loop and chance(85) and pick { "break;", "continue;" } or chance(40) and at.exit
  return exit and fill(at.in_loop and "if $a $exit" or "if ($a && $b) $exit",
    { a = condition(at, 0), b = condition(at, 0), exit = exit })
end

-- Sums of floats are of small multiples of a quarter, and so exact in any order.
local REDUCTIONS = {
  "sum += (u64)$a;", "sum = sum + (u64)$a;", "total += ($a & 1023) * 0.25;", "top = max(top, (i32)$a);",
  "if ((i32)$a > top) top = (i32)$a;", "{ const f64 key = $a & 15; if (key < lo) { lo = key; at = $id; } }",
  "{ const f64 key = (i8)$a; if (key < lo) lo = key, at = $id; }",
}

function statement.reduction(at)
  return at.reduces and fill(pick(REDUCTIONS), { a = integer(at, 1), id = at.id })
end

local function scatter(at)
  return at.row and not at.body.has_lanes and chance(60) and fill(pick { "atomic_add(&counts($k), (i32)($a & 255));",
    "atomic_add(&counts($k), 1);", "atomic_add(&sums($k), (u64)$a);", "atomic_max(&peaks($k), (i64)$a);",
    "atomic_or(&flags($k), (u32)1 << ($a & 31));" }, { k = expression.index(at, at.row, "n"), a = integer(at, 1) })
end

local function array(at)
  local type = scope.any_type()
  local fields = { T = type, t = scope.name(at, "t"), a = suiting(at, type, 1), b = suiting(at, type, 0) }
  local forms = { "$T $t[3] = { ($T)$a, ($T)$b, 1 };", "$T $t[3] = { ($T)$a };",
    "$T $t[3]; for (int e = 0; e < 3; e++) $t[e] = e; $t[1] = $a;", "$T $t[] = { [2] = $a, [0] = $b };",
    "$T $t[3] = { $a, $b };" }
  scope.add_place(at, value(function(here)
    return fill(pick { "$t[$k]", "(*($t + $k))", "$t[2]" }, { t = fields.t, k = expression.below(here, 3) })
  end, type))
  return fill(pick(forms), fields)
end

local POINTERS = {
  { "$T *$p = &$a;", "(*$p)" },
  { "$T *const $p = &$a + 1;", "$p[-1]" },
  { "$P $p = ($P)&$a;", "$p[0]", "typedef $T *$P;" },
  { "$T *$p = ($T *)(void *)&$a;", "(*$p)" },
  { "$T *$p = ($T *)(const $T *)&$a;", "(*$p)" },
  { "$T *$p = ($T *)(uintptr_t)&$a;", "(*$p)" },
  { "$T *$p_to = &$a, **$p = &$p_to;", "(**$p)" },
  { "$T (*$p)[1] = ($T (*)[1])&$a;", "$p[0][0]" },
  { "$T $p_other = 1, *$p = $c ? &$a : &$p_other;", "(*$p)" },
  { "$P $p; $p.to = &$a;", "(*$p.to)", "typedef struct { int pad; $T *to; } $P;" },
  { "$T *$p = $P(&$a);", "(*$p)", "static $T *$P($T *p) { return p; }" },
}

local function pointer(at)
  local place, form = scope.recent(at, at.places), pick(POINTERS)
  local fields = { T = place.type, a = place, p = scope.name(at, "p"), P = scope.global(at, "pointer"),
    c = condition(at, 0) }
  if form[3] then scope.define(at, form[3], fields) end
  local through = scope.add_place(at, value(fill(form[2], fields), place.type))
  return fill(form[1], fields) .. "\n" .. statement.assignment(at, through)
end

local function record(at)
  local fields = { S = scope.global(at, "record"), s = scope.name(at, "s"), A = scope.any_type(), B = scope.any_type() }
  fields.a, fields.b = suiting(at, fields.A, 1), suiting(at, fields.B, 0)
  scope.define(at, "typedef struct { $A a; struct { $B b[2]; } in; } $S;", fields)
  scope.add_place(at, value(fill(pick { "$s.a", "(&$s)->a" }, fields), fields.A))
  scope.add_place(at, value(fill("$s.in.b[1]", fields), fields.B))
  local forms = { "$S $s = { ($A)$a, { { 0, ($B)$b } } };",
    "$S $s_old = { ($A)$a }, $s; $s_old.in.b[1] = $b; $s = $s_old;", "$S $s = { .in.b[1] = $b, .a = $a };",
    "$S $s; $s = ($S){ $a, 0, $b };" }
  return fill(pick(forms), fields)
end

local function union(at)
  local fields = { u = scope.name(at, "w"), a = integer(at, 1), T = pick { "u8", "i16", "u32" }, k = math.random(0, 1) }
  scope.add_place(at, value(fields.u .. ".whole", "u64"))
  scope.add_place(at, value(fill("$u.parts[$k]", fields), fields.T))
  return fill("union { u64 whole; $T parts[2]; } $u; $u.whole = $a;", fields)
end

-- A helper that takes a value and a pointer, and returns a value.
local function call(at)
  if at.depth >= MAX_DEPTH then return nil end
  local place, inside = scope.recent(at, at.places), scope.detached(at)
  local fields = { f = scope.global(at, "helper"), T = place.type, A = scope.any_type(), R = scope.any_type(),
    p = place,
    v = scope.name(at, "v"), q = pick { "", "const ", "restrict ", "restrict const " } }
  add_simple(inside, scope.add_place(inside, value("a", fields.A)))
  scope.add_place(inside, value("(*p)", place.type))
  inside.exit, inside.depth = "return 1;", at.depth + 1
  fields.code = statement.some(inside, math.random(2)):gsub("\n", "\n  ")
  fields.result, fields.a = suiting(inside, fields.R, 1), suiting(at, fields.A, 1)
  scope.define(at, "static $R $f($A a, $T *$q p) {\n  $code\n  return $result;\n}", fields)
  table.insert(at.values, value(fields.v, fields.R))
  return fill("const $R $v = $f($a, &$p);", fields)
end

local function view_call(at)
  if not at.row then return nil end
  local fields = { f = scope.global(at, "fetch"), T = scope.any_type(), v = scope.name(at, "v"),
    k = expression.index(at, at.row, "n") }
  local form = pick { { "view1_$T v", "element(v, k)", "x_$T" }, { "const $T *v", "v[k]", "&x_$T(0)" } }
  scope.define(at, ("static $T $f(%s, i64 k) { return %s; }"):format(form[1], form[2]), fields)
  table.insert(at.values, value(fields.v, fields.T))
  return fill("const $T $v = $f(" .. form[3] .. ", $k);", fields)
end

local function macro_store(at)
  local place = scope.recent(at, at.places)
  local fields = { M = scope.global(at, "SET"), p = place, a = suiting(at, place.type, 1), T = place.type }
  local form = pick {
    { "#define $M(to, from) do { (to) = (from); } while (0)", "$M($p, $a);" },
    { "#define $M_one(to, from) to = from;\n#define $M(X) X($p, $a)", "$M($M_one)" },
    { "#define $M $p", "$M = $a;" },
    { "#define $M(to, from) { $T copy = from; memcpy(&to, &copy, sizeof copy); }", "$M($p, $a)" },
  }
  scope.define(at, form[1], fields)
  return fill(form[2], fields)
end

local function conditional(at)
  return fill("#if $c\n$a\n#else\n$b\n#endif", { a = statement.assignment(at), b = statement.assignment(at),
    c = pick { "0", "1", "-1 < 0u", "defined NOTHING || 2 * 3 == 6", "NOTHING", "INT32_MAX + 1 > 0",
      "1 ? 0 : 1 / 0" } })
end

local function skip(at)
  if at.depth >= MAX_DEPTH then return nil end
  return fill("if $c goto $l;\n$a\n$l:;", { c = condition(at, 0), l = scope.global(at, "past"), a = block(at) })
end

draw = scope.chooser {
  plain = { statement.declaration, statement.declaration, statement.assignment, statement.assignment, branch, branch,
    switch, loop, loop, loop, jump, jump, jump, statement.reduction, scatter },
  lanes = { lane_loop, lane_loop, loop, branch, lane_declaration, lane_declaration, uniform_update },
  rich = { array, pointer, pointer, record, union, call, view_call, macro_store, conditional, skip },
}

-- Statements that fold all that the scope's C has declared, from its value `first` on, into the two places.
function statement.digest(at, first, integers, reals)
  local parts = { [true] = {}, [false] = {} }
  for v = first, #at.values do
    local entry = scope.use(at, at.values[v])
    local is_real = is_float(entry.type)
    table.insert(parts[is_real], is_real and entry.text or ("%s * %dUL"):format(entry.text, 2 * v + 1))
  end
  local lines = {}
  if parts[false][1] then lines[1] = ("%s %s;"):format(integers, table.concat(parts[false], " + ")) end
  if parts[true][1] then lines[#lines + 1] = ("%s %s;"):format(reals, table.concat(parts[true], " - ")) end
  return table.concat(lines, " ")
end

return statement
