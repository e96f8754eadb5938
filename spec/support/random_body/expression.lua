-- Random C expressions without side effects. Each is bracketed, and defined for all values of what it reads: where a
-- signed operation might overflow, an operand is cast first.
local scope = require "spec.support.random_body.scope"

local pick, chance, value, fill = scope.pick, scope.chance, scope.value, scope.fill
local is_float, is_signed, width = scope.is_float, scope.is_signed, scope.width

local expression = {}

local function promoted(type)
  return width(type) < 32 and "i32" or type
end

-- The type of C's usual arithmetic conversions.
local function common(a, b)
  if a == "f64" or b == "f64" then return "f64" end
  if a == "f32" or b == "f32" then return "f32" end
  a, b = promoted(a), promoted(b)
  if width(a) ~= width(b) then return width(a) > width(b) and a or b end
  return is_signed(a) and b or a
end

-- A negative number that becomes unsigned is large.
local function result(text, type, bits)
  return value(text, type, is_signed(type) and bits or nil)
end

local SPELLINGS = { i8 = "signed char", u8 = "unsigned char", i16 = "short", u16 = "uint16_t", i32 = "int",
  u32 = "unsigned", i64 = "long", u64 = "size_t", f32 = "float", f64 = "double" }

function expression.spell(type)
  return chance(25) and SPELLINGS[type] or type
end

-- Not from a float to an integer.
function expression.cast(a, type)
  return result(("((%s)%s)"):format(expression.spell(type), a.text), type, a.bits)
end

local LITERALS = {
  value("0", "i32", 0), value("1", "i32", 0), value("2", "i32", 1), value("3", "i32", 2), value("(-1)", "i32", 0),
  value("(-7)", "i32", 3), value("100", "i32", 7), value("0377", "i32", 8), value("'a'", "i32", 7),
  value("65536", "i32", 16), value("INT32_MAX", "i32"), value("INT32_MIN", "i32"), value("5u", "u32", 3),
  value("0x80000000", "u32"), value("2147483648", "i64", 31), value("9L", "i64", 4), value("INT64_MIN", "i64"),
  value("3UL", "u64", 2), value("0x9e3779b97f4a7c15", "u64"),
}
local REALS = { "0.1", "1.5", "3.", "1e-3", "0x1.8p3", "(-2.7)", "1e10", ".3", "0.0" }

local function real_literal()
  local text = pick(REALS)
  if chance(65) then return value(text, "f64") end
  return value(text:gsub("%)?$", "f%0", 1), "f32")
end

-- A float as an integer of the type, or some constant if it does not fit.
local function truncated(a, type)
  local fields = { a = a, T = type, low = is_signed(type) and -100 or 0, high = width(type) < 32 and 127 or "2e9" }
  return result(fill("($a > $low && $a < $high ? ($T)$a : ($T)7)", fields), promoted(type), 31)
end

-- Something short, which may be repeated.
function expression.atom(at)
  if #at.values == 0 or chance(12) then return (at.is_constant or chance(70)) and pick(LITERALS) or real_literal() end
  return scope.recent(at, at.values)
end

function expression.integer_atom(at)
  for _ = 1, 4 do
    local atom = expression.atom(at)
    if not is_float(atom.type) then return atom end
  end
  return pick(LITERALS)
end

-- An index from 0 up to `limit`, which is C, in a type that is no narrower than an int.
function expression.below(at, limit)
  return fill(pick { "(u32)$a % $limit", "(i64)((u64)$a % $limit)", "($a & 0x7fff) % $limit" },
    { a = expression.integer_atom(scope.inner(at, { values = at.simple or {} })), limit = limit })
end

local SHIFTS = { "$i", "$i", "$i", "($i + 1) % $n", "($i + $n - 1) % $n", "$i == 0 ? $n - 1 : $i - 1",
  "$i + 1 < $n ? $i + 1 : 0", "min($i + 2, $n - 1)", "max($i - 1, 0)", "$n - 1 - $i", "$i / 2", "($i * 3) % $n", "0",
  "$i > 0 ? $i - 1 : $i" }

-- An index below `limit` that follows the loop's index `index`, if there is one, or is gathered.
function expression.index(at, index, limit)
  if not index or chance(12) then return expression.below(at, limit) end
  if chance(12) and limit == "n" then return ("earlier(%s)"):format(index) end
  return fill(pick(SHIFTS), { i = index, n = limit })
end

local function load(at)
  if not at.row then return nil end
  local fields = { T = scope.any_type(), i = expression.index(at, at.row, "n") }
  if chance(25) then
    fields.j = expression.index(at, at.column, "m")
    return value(fill("matrix($i, $j)", fields), "f64")
  end
  return value(fill(chance(85) and "x_$T($i)" or "x_$T[$i]", fields), fields.T)
end

-- The load would be outside its view if it were carried out regardless.
local function guarded_load(at)
  if not at.row then return nil end
  local fields = { T = scope.any_type(), i = at.row, d = pick { 1, 2, 9, "((i64)1 << 40)" },
    k = expression.integer_atom(at) }
  if chance(40) then
    return value(fill(pick { "($i + $d < n && x_$T($i + $d) > 3)", "($i < $d || x_$T($i - $d) < 3)",
      "((u64)$k < (u64)extent(x_$T, 0) && x_$T($k))" }, fields), "i32", 0)
  end
  return value(fill(pick { "($i + $d < n ? x_$T($i + $d) : 1)", "($i >= $d ? x_$T($i - $d) : 2)",
    "((u64)$k >= (u64)n ? 3 : x_$T($k))" }, fields), promoted(fields.T))
end

-- What changes its form at some iteration, where the vectoriser splits a range.
local EDGES = { "($a % $p)", "($a / $p)", "($a & $mask)", "min($a, $b)", "max($b, $a)", "($a $op $b)", "($b $op $a)",
  "($a $op $b ? $a : $b)", "((int)$a)", "(($a % $p + $c) % $p)", "($a / $p $op $c)", "($b - $a $op $c)", "$a", "$a" }

-- The innermost index, or a variable that follows it.
function expression.follower(at)
  return at.followers and chance(50) and pick(at.followers) or at.column or at.row
end

function expression.edge(at)
  if not at.row then return nil end
  local function near(name)
    return fill(pick { "$v", "($v + $d)", "($v - $d)" }, { v = name, d = pick { 1, 2, 40 } })
  end
  local fields = { a = near(expression.follower(at)), b = near(pick { "n", "m", "0", "small", at.row, at.counter }),
    c = pick { 0, 1, 17, "m", "small" }, p = pick { "n", "m", 16, 50, "(small * 7)", "(n * 99)", "(int)(m + 9)" },
    mask = pick { 31, 63, "(n - 1)", "(small + 18)", "small" }, op = pick { "<", ">", "<=", ">=", "==", "!=" } }
  return value(("((i64)%s)"):format(fill(pick(EDGES), fields)), "i64", 16)
end

local function edge_load(at)
  if not at.row then return nil end
  local fields = { T = scope.any_type(), i = at.row, k = chance(50) and expression.follower(at) or expression.edge(at) }
  if chance(40) then
    return value(fill(pick { "($k >= 0 && $k < m ? matrix($i, $k) : 2)", "($k >= 0 && $k < n ? matrix($k, 1) : 3)" },
      fields), "f64")
  end
  return value(fill("($k < 0 || $k >= n ? 1 : x_$T($k))", fields), promoted(fields.T))
end

local draw

function expression.any(at, size)
  if size > 0 then return draw(at, size - 1) end
  return chance(35) and load(at) or expression.atom(at)
end

function expression.integer(at, size)
  for _ = 1, 3 do
    local a = expression.any(at, size)
    if not is_float(a.type) then return a end
  end
  local a = expression.atom(at)
  return is_float(a.type) and truncated(a, pick(scope.integers)) or a
end

local any, integer = expression.any, expression.integer

-- Anything that may be assigned to the type.
function expression.suiting(at, type, size)
  return (is_float(type) and any or integer)(at, size)
end

local function bits_of(operator, a, b)
  return operator == "*" and a.bits + b.bits or math.max(a.bits, b.bits) + 1
end

-- `b`, cast if need be so that `a operator b` cannot overflow.
function expression.safe_operand(operator, a, b)
  local type, bits = common(a.type, b.type), bits_of(operator, a, b)
  if not is_signed(type) or bits < width(type) - 1 then return b end
  return expression.cast(b, bits < 63 and chance(60) and "i64" or "u" .. width(type))
end

local function operate(operator, a, b)
  return result(("(%s %s %s)"):format(a.text, operator, b.text), common(a.type, b.type), bits_of(operator, a, b))
end

local function arithmetic(at, size)
  local operator, a = pick { "+", "-", "*" }, any(at, size)
  return operate(operator, a, expression.safe_operand(operator, a, any(at, size - 1)))
end

local function bitwise(at, size)
  local a = integer(at, size)
  if chance(30) then return value(fill("($a & 255)", { a = a }), promoted(a.type), 8) end
  return operate(pick { "&", "|", "^" }, a, integer(at, size - 1))
end

local function shift(at, size)
  local a, by = integer(at, size), chance(60) and math.random(0, 31) or fill("($b & 31)", { b = integer(at, 0) })
  if chance(50) then return value(fill("($a >> $by)", { a = a, by = by }), promoted(a.type), a.bits) end
  a = expression.cast(a, pick { "u32", "u64" })
  return value(fill("($a << $by)", { a = a, by = by }), a.type)
end

local function division(at, size)
  local a, d = any(at, size), expression.integer_atom(at)
  if is_float(a.type) then return operate("/", a, chance(50) and value("3", "i32") or any(at, 0)) end
  local fields = { a = a, d = d, op = pick { "/", "%" }, c = pick { 2, 3, 7, 16, -5, 1000 } }
  if at.is_constant or chance(40) then return result(fill("($a $op $c)", fields), promoted(a.type), a.bits) end
  if chance(30) then
    return value(fill(pick { "($d > 0 && $a $op $d > 1)", "($d <= 0 || $a $op $d)" }, fields), "i32", 0)
  end
  return result(fill("($d > 0 ? $a $op $d : -7)", fields), common(a.type, d.type), math.max(a.bits, 3))
end

local function unary(at, size)
  local a = any(at, size)
  local type = promoted(a.type)
  if not is_float(type) and (chance(40) or is_signed(type) and a.bits >= width(type) - 1) then
    return result("(~" .. a.text .. ")", type, a.bits + 1)
  end
  return result(fill(is_signed(type) and not at.is_constant and chance(30) and "abs($a)" or "(-$a)", { a = a }), type,
    a.bits)
end

function expression.condition(at, size)
  local fields = { a = any(at, size), b = any(at, 0), op = pick { "<", ">", "<=", ">=", "!=" } }
  if not is_float(fields.a.type) and chance(50) then
    return value(fill(pick { "($a & 1)", "($a % 3 == 0)", "(!($a & 6))" }, fields), "i32", 0).text
  end
  if size > 0 and chance(25) then
    fields.c, fields.join = expression.condition(at, size - 1), pick { "&&", "||" }
    return fill("($a $op $b $join $c)", fields)
  end
  return fill("($a $op $b)", fields)
end

local function truth(at, size)
  return value("(!" .. expression.condition(at, size) .. ")", "i32", 0)
end

local function choice(at, size)
  local a, b = any(at, size), any(at, size - 1)
  return result(fill("($c ? $a : $b)", { a = a, b = b, c = expression.condition(at, 0) }), common(a.type, b.type),
    math.max(a.bits, b.bits))
end

local function conversion(at, size)
  local a = any(at, size)
  if at.is_constant then return expression.cast(a, pick(scope.integers)) end
  if not is_float(a.type) then return expression.cast(a, scope.any_type()) end
  return size < 1 and chance(50) and truncated(a, pick(scope.integers)) or expression.cast(a, pick { "f32", "f64" })
end

-- Only what IEEE 754 defines to the bit, and does not show the sign of a NaN or choose between zeros.
local function mathematics(at, size)
  if at.is_constant then return nil end
  local a = any(at, size)
  if not is_float(a.type) then
    local b = integer(at, 0)
    return result(fill(pick { "min($a, $b)", "max($a, $b)" }, { a = a, b = b }), common(a.type, b.type),
      math.max(a.bits, b.bits))
  end
  return value(fill(pick { "sqrt(fabs($a))", "fabs($a)", "floor($a)", "trunc($a)", "fma($a, $b, $b)" },
    { a = a, b = expression.cast(expression.atom(at), a.type) }), a.type)
end

-- An integer constant expression.
function expression.constant(at, size)
  local inside = scope.detached(at)
  inside.is_constant = true
  return integer(inside, size)
end

local function macro(at, size)
  local operator, a = pick { "+", "-", "*" }, any(at, size)
  local b = expression.safe_operand(operator, a, any(at, 0))
  local fields = { M = scope.global(at, "M"), a = a, b = b, op = operator }
  local form = pick {
    { "#define $M(p, q) ((p) $op (q))", "$M($a, $b)" },
    { "#define $M(p, o, ...) (p o __VA_ARGS__)", "$M($a, $op, $b)" },
    { "#define $M ($a $op $b)", "$M" },
    { "#define $M_do(p, q) (p $op q)\n#define $M(f, both) $M_##f both", "$M(do, ($a, $b))" },
  }
  scope.define(at, form[1], fields)
  local same = operate(operator, a, b)
  return value(fill(form[2], fields), same.type, same.bits)
end

local function enumerator(at)
  local fields = { E = scope.global(at, "E"), c = expression.constant(at, 2) }
  scope.define(at, "enum { $E_first = (int)($c % 1000), $E };", fields)
  return value(fields.E, "i32", 10)
end

local function table_entry(at)
  if at.is_constant then return nil end
  local fields = { t = scope.global(at, "table"), T = scope.any_type(), a = expression.constant(at, 1),
    b = expression.constant(at, 0), k = expression.below(at, 3) }
  scope.define(at, "static const $T $t[3] = { ($T)$a, ($T)$b, 9 };", fields)
  return value(fill("$t[$k]", fields), fields.T)
end

-- These show the type that an expression has.
local function type_query(at, size)
  local forms = { "sizeof($a + 0)", "sizeof($a)",
    "_Generic($a + 0, int: 1UL, u32: 2UL, i64: 3UL, f32: 4UL, default: 5UL)" }
  return value(fill(pick(forms), { a = any(at, size) }), "u64", 4)
end

local function extension(at, size)
  if at.is_constant then return nil end
  local a = any(at, size)
  local fields = { a = a, T = a.type, v = scope.name(at, "v") }
  return value(fill(pick { "({ $T $v = $a; $v; })", "(($T[]){ 1, $a })[1]", "(*($T *)(void *)&($T){ $a })",
    "({ typeof($a) $v = $a; ($T)$v; })" }, fields), a.type, a.bits)
end

draw = scope.chooser {
  plain = { arithmetic, arithmetic, arithmetic, arithmetic, bitwise, shift, division, division, unary, truth, choice,
    conversion, conversion, mathematics, load, guarded_load },
  lanes = { expression.edge, expression.edge, edge_load },
  rich = { macro, enumerator, table_entry, type_query, extension },
}

return expression
