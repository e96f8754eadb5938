-- What each element-by-element operation gives for its operands: a type, and an expression in C.
local native = require "lua.formula.native"
local types = require "lua.formula.types"

local KIND, BITS, fail, format, gsub = types.KIND, types.BITS, types.fail, string.format, string.gsub

---@class kpar.formula.Operation
---@field type string
---@field code? string C in which $1, $2, ... are the operands, and $0 names the helper
---@field helper? string the parameters and body of a C function that returns the type
---@field number? integer lets a flat formula have it; -1 marks `live`
---@field arity? integer
---@field is_conversion? boolean of a cell, which then has a type of its own
---@field shape? integer[]
---@field reindex? fun(program: kpar.formula.Program, at: kpar.formula.Index[]): kpar.formula.Index[] in place of code

local operations = {}

---@type kpar.formula.Operation[]
operations.numbered = {}
---@type table<string, kpar.formula.Operation>
local by_text = {}

---@param type string
---@param arity integer
---@param code string
---@param helper? string
---@return kpar.formula.Operation
local function intern(type, arity, code, helper)
  local text = type .. arity .. code .. (helper or "")
  if not by_text[text] then
    local number = #operations.numbered + 1
    operations.numbered[number] = { type = type, arity = arity, code = code, helper = helper, number = number }
    by_text[text] = operations.numbered[number]
  end
  return by_text[text]
end

-- In these, `a`, `b` and `c` are the operands in their common type T, which has N bits. Integers wrap, as U does. What
-- starts with a brace is a function's body. A kind of type that has no entry takes `integer` or `float`, or else `any`.
local WRAPPING_NEGATIVE = "(T)(0 - (U)a)"
local FLOOR_DIVIDE = [[{
  const T rest = fmod(a, b), quotient = (a - rest) / b - (rest != 0 && (b < 0) != (rest < 0)), whole = floor(quotient);
  return b == 0 ? a / b : quotient == 0 ? copysign((T)0, a / b) : quotient - whole > (T)0.5 ? whole + 1 : whole;
}]]
local MODULO = [[{
  const T rest = fmod(a, b);
  return rest == 0 ? copysign((T)0, b) : (b < 0) != (rest < 0) ? rest + b : rest;
}]]
local POWER = [[{
  U result = 1, base = a;
  const T exponent = b;
  assert(exponent >= 0);
  for (u64 rest = exponent; rest; rest >>= 1, base *= base) result *= rest & 1 ? base : 1;
  return result;
}]]

-- Up to 32 bits a quotient of doubles has the right floor, and unlike one of integers it has SIMD lanes.
local RULES = {
  __add = { "+", bool = "a | b", integer = "(U)a + (U)b", float = "a + b" },
  __sub = { "-", integer = "(U)a - (U)b", float = "a - b" },
  __mul = { "*", bool = "a & b", integer = "(U)a * (U)b", float = "a * b" },
  __div = { "/", at_least = "f64", float = "a / b" },
  __idiv = { "//", at_least = "i8", real = FLOOR_DIVIDE,
    i64 = "b == 0 ? 0 : b == -1 ? " .. WRAPPING_NEGATIVE .. " : a / b - (a % b != 0 && (a < 0) != (b < 0))",
    u64 = "b == 0 ? 0 : a / b",
    signed = "b == 0 ? 0 : b == -1 ? " .. WRAPPING_NEGATIVE .. " : (T)floor((f64)a / b)",
    unsigned = "b == 0 ? 0 : (T)((f64)a / b)" },
  __mod = { "%", at_least = "i8", real = MODULO,
    i64 = "b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0)",
    u64 = "b == 0 ? 0 : a % b",
    integer = "b == 0 ? 0 : (T)(a - floor((f64)a / b) * b)" },
  __pow = { "^", at_least = "i8", integer = POWER, float = "pow(a, b)" },
  power_by_cell = { "^", at_least = "i8", integer = POWER,
    float = "$2 == 2 ? a * a : $2 == 0.5 ? sqrt(a) : pow(a, b)" }, -- as the number that it stands for would choose
  square = { "^", at_least = "i8", integer = "(U)a * (U)a", float = "a * a" },
  root = { "^", float = "sqrt(a)" },
  __unm = { "-", integer = WRAPPING_NEGATIVE, float = "-a" },
  __band = { "&", bool = "a & b", integer = "a & b" },
  __bor = { "|", bool = "a | b", integer = "a | b" },
  __bxor = { "~", bool = "a ^ b", integer = "a ^ b" },
  __bnot = { "~", bool = "!a", integer = "~a" },
  __shl = { "<<", at_least = "i8", integer = "(U)b < N ? (U)a << b : 0" },
  __shr = { ">>", at_least = "i8", signed = "a >> ((U)b < N ? b : N - 1)", unsigned = "b < N ? a >> b : 0" },
  minimum = { complex = false, any = "min(a, b)" },
  maximum = { complex = false, any = "max(a, b)" },
  abs = { gives = "part", signed = "a < 0 ? " .. WRAPPING_NEGATIVE .. " : a", real = "fabs(a)", complex = "fabs(a)",
    any = "a" },
  real = { gives = "part", complex = "creal(a)", any = "a" },
  imag = { gives = "part", complex = "cimag(a)", any = "0" },
  conj = { at_least = "i8", complex = "conj(a)", any = "a" },
  isnan = { gives = "bool", float = "a != a", any = "0" },
  isinf = { gives = "bool", real = "fabs(a) == INFINITY", any = "0",
    complex = "(fabs(creal(a)) == INFINITY) | (fabs(cimag(a)) == INFINITY)" },
  isfinite = { gives = "bool", real = "fabs(a) < INFINITY", any = "1",
    complex = "(fabs(creal(a)) < INFINITY) & (fabs(cimag(a)) < INFINITY)" },
  signbit = { gives = "bool", real = "copysign((T)1, a) < 0", signed = "a < 0", complex = false, any = "0" },
}

local COMPARISONS = { lt = "<", le = "<=", gt = ">", ge = ">=", eq = "==", ne = "!=" }
local TAKES_COMPLEX = " sqrt exp log pow sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
local INTEGER_OPERAND = { ldexp = 2, scalbn = 2, jn = 1, yn = 1 }
local INTEGER_RESULT = { ilogb = "i32", lrint = "i64", lround = "i64" }

---@param what string
---@param operands kpar.formula.Operand[]
local function refuse(what, operands)
  local names = {}
  for o, operand in ipairs(operands) do names[o] = native.type_of(operand) end
  fail("%s does not take %s: convert with astype", what, table.concat(names, " and "))
end

---@param template string
---@param type string of the operands
---@param arity integer
---@param result? string
---@return kpar.formula.Operation
local function instantiate(template, type, arity, result)
  local names = { T = type, U = BITS[type] == 64 and "u64" or "u32", N = BITS[type] }
  if string.sub(template, 1, 1) == "{" then
    local helper = gsub("(T a, T b) " .. template, "%w+", names)
    if template == POWER then return { type = type, code = "$0($1, $2)", helper = helper } end -- it may name a line
    return intern(type, arity, "$0($1, $2)", helper)
  end
  for o, name in ipairs { "a", "b", "c" } do names[name] = format("((%s)$%d)", type, o) end
  return intern(result or type, arity, (gsub(template, "%w+", names)))
end

---Refuses Lua's integers that the type does not hold, and has the kernel do so for the cells that stand for some.
---@param operation kpar.formula.Operation
---@param operands kpar.formula.Operand[]
---@param type string
---@param first integer of the operands that have that type
---@return kpar.formula.Operation
local function check_fits(operation, operands, type, first)
  for o = first, #operands do
    types.check_fit(operands[o], type)
    if types.level(type) == 2 and type ~= "i64" and types.is_integer_cell(operands[o]) then
      local test = gsub(type == "u64" and "$ >= 0" or "(T)$ == $", "[$T]", { ["$"] = "$" .. o, T = type })
      operation = { type = operation.type, helper = operation.helper,
        code = format("%s; { const bool cell_fits_%s = %s; assert(cell_fits_%s); }", operation.code, type, test, type) }
    end
  end
  return operation
end

---@param rule table
---@param what string
---@param operands kpar.formula.Operand[]
---@return kpar.formula.Operation
local function by_rule(rule, what, operands)
  local type = types.common(what, operands)
  if rule.at_least and types.level(type) < types.level(rule.at_least) then type = rule.at_least end
  local template = rule[type] or rule[KIND[type]]
  if template == nil then template = rule[({ "bool", "integer", "float", "float" })[types.level(type)]] or rule.any end
  if not template then refuse(what, operands) end
  local part = KIND[type] == "complex" and "f" .. BITS[type] or type
  local operation = instantiate(template, type, #operands, rule.gives == "part" and part or rule.gives)
  return check_fits(operation, operands, type, 1)
end

---@param value any
---@return boolean # whether it is a cell that stands for one of Lua's numbers
local function is_real_cell(value)
  local type, class, cell = native.type_of(value)
  return cell ~= nil and class == "weak" and (type == "f64" or type == "i64")
end

---@param operands kpar.formula.Operand[]
---@return kpar.formula.Operation
local function power(operands)
  local exponent = operands[2]
  if math.type(exponent) == "integer" and exponent < 0 and types.level(types.common("'^'", operands)) <= 2 then
    fail("an integer has no negative power: use the exponent %d.0, or astype", exponent)
  end
  local rule = exponent == 2 and RULES.square or exponent == 0.5 and RULES.root or RULES.__pow
  return by_rule(is_real_cell(exponent) and RULES.power_by_cell or rule, "'^'", operands)
end

-- Integers compare exactly. A number of Lua's that the other type lacks compares with all of that as it does with 0.
---@param name string
---@param operands kpar.formula.Operand[]
---@return kpar.formula.Operation
local function compare(name, operands)
  local type, sign = types.common(name, operands), COMPARISONS[name]
  if KIND[type] == "complex" and name ~= "eq" and name ~= "ne" then refuse(name, operands) end
  for o, operand in ipairs(operands) do
    local own, other = types.of(operand, name), types.of(operands[3 - o], name)
    local is_mixed = KIND[own] == "signed" and other == "u64"
    if is_mixed or (math.type(operand) == "integer" or types.is_integer_cell(operand)) and types.level(other) == 2 then
      local fits = gsub(is_mixed and "$ >= 0" or "(T)$ == $", "%$", "$" .. o)
      local outside = format(o == 1 and "$1 %s 0" or "0 %s $2", sign)
      return instantiate(format("%s ? a %s b : %s", fits, sign, outside), other, 2, "bool")
    end
  end
  return instantiate("a " .. sign .. " b", type, 2, "bool")
end

---@param operands kpar.formula.Operand[]
---@return kpar.formula.Operation
local function where(operands)
  local type = types.common("where", { operands[2], operands[3] })
  return check_fits(instantiate("$1 != 0 ? b : c", type, 3), operands, type, 2)
end

---@param name string
---@param operands kpar.formula.Operand[]
---@return kpar.formula.Operation
local function mathematics(name, operands)
  local reals, list = {}, {}
  for o, operand in ipairs(operands) do
    if INTEGER_OPERAND[name] ~= o then
      reals[#reals + 1], list[o] = operand, string.sub("abc", o, o)
    else
      if types.level((types.of(operand, name))) > 2 then refuse(name, operands) end
      list[o] = format("(i32)max(min((f64)$%d, 1e9), -1e9)", o)
    end
  end
  local type = types.common(name, reals, types.floating)
  if types.level(type) < 3 then type = "f64" end
  if KIND[type] == "complex" and not string.find(TAKES_COMPLEX, " " .. name .. " ") then refuse(name, operands) end
  if name == "pow" and operands[2] == 2 then return instantiate("a * a", type, 2) end
  if name == "pow" and is_real_cell(operands[2]) then return instantiate("$2 == 2 ? a * a : pow(a, b)", type, 2) end
  return instantiate(format("%s(%s)", name, table.concat(list, ", ")), type, #operands, INTEGER_RESULT[name])
end

---The answer is kept for all operands of the same kinds (see node.c), so it may depend on no more than those.
---@param name string
---@param ... kpar.formula.Operand
---@return kpar.formula.Operation
function operations.choose(name, ...)
  local operands, rule = { ... }, RULES[name]
  local what = rule and rule[1] and "'" .. rule[1] .. "'" or name
  for o = 1, select("#", ...) do types.of(operands[o], what) end
  if name == "__pow" then return power(operands) end
  if name == "where" then return where(operands) end
  if rule then return by_rule(rule, what, operands) end
  return (COMPARISONS[name] and compare or mathematics)(name, operands)
end

---@param from string
---@param to string
---@return kpar.formula.Operation
function operations.conversion(from, to)
  if to == "bool" then return intern(to, 1, "$1 != 0") end
  if KIND[from] == "complex" and KIND[to] ~= "complex" then
    fail("astype cannot turn %s into %s: take kp.real, kp.imag or kp.abs", from, to)
  end
  if KIND[from] ~= "real" or types.level(to) ~= 2 then return intern(to, 1, "$1") end
  local is_signed, bits = KIND[to] == "signed", BITS[to]
  local least = is_signed and format("INT%d_MIN", bits) or "0"
  local code = format("a != a ? 0 : a <= (T)%s ? %s : a >= (T)0x1p%d ? %sINT%d_MAX : (%s)a", least, least,
    is_signed and bits - 1 or bits, is_signed and "" or "U", bits, to)
  return instantiate(code, types.read(from), 1, to)
end

---@param type any
---@param args any
---@param code any
---@return kpar.Formula
function operations.map(type, args, code)
  type = native.element_type(type)
  if _G.type(args) ~= "table" then fail("kp.map takes a table such as { x = x }, not %s", native.describe(args)) end
  if _G.type(code) ~= "string" then fail("kp.map takes an expression of C, not %s", native.describe(code)) end
  local seen, operands, parameters, passed = {}, {}, {}, {}
  for name in string.gmatch(code, "%f[%w_][%a_][%w_]*") do
    if args[name] ~= nil and not seen[name] then
      local o = #operands + 1
      seen[name], operands[o], passed[o] = true, args[name], "$" .. o
      parameters[o] = types.of(args[name], format("kp.map, for '%s',", name)) .. " " .. name
    end
  end
  for name, value in pairs(args) do -- an array that is not named still has a say in the shape
    if not seen[name] and types.is_array(value) then operands[#operands + 1] = value end
  end
  local helper = format("(%s) {\nreturn\n%s\n; }", #parameters > 0 and table.concat(parameters, ", ") or "void", code)
  return native.make({ type = type, code = "$0(" .. table.concat(passed, ", ") .. ")", helper = helper },
    table.unpack(operands))
end

return operations
