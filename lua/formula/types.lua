-- The types of operands, and NumPy 2's rules for promoting them.
local native = require "lua.formula.native"

local types = {}

---@type table<string, "bool"|"signed"|"unsigned"|"real"|"complex">
local KIND = { bool = "bool", f16 = "real", bf16 = "real", f32 = "real", f64 = "real", c64 = "complex",
  c128 = "complex" }
---@type table<string, integer> of a number, or of each part of a complex one, once it has been read
local BITS = { bool = 8, f16 = 32, bf16 = 32, f32 = 32, f64 = 64, c64 = 32, c128 = 64 }
for _, bits in ipairs { 8, 16, 32, 64 } do
  KIND["i" .. bits], KIND["u" .. bits], BITS["i" .. bits], BITS["u" .. bits] = "signed", "unsigned", bits, bits
end
local LEVEL = { bool = 1, signed = 2, unsigned = 2, real = 3, complex = 4 }
types.KIND, types.BITS = KIND, BITS

---@param format string
---@param ... any
function types.fail(format, ...) native.fail(string.format(format, ...)) end

---@param type string
---@return integer # 1 to 4, for bool, integers, reals and complex numbers
function types.level(type) return LEVEL[KIND[type]] end

---@param shape integer[]
---@return string
function types.shape_text(shape) return "{" .. table.concat(shape, ", ") .. "}" end

---@param value any
---@return boolean
function types.is_array(value)
  local _, class = native.type_of(value)
  return class == "view" or class == "formula"
end

---Or a formula of cells.
---@param value any
---@return boolean
function types.is_cell(value) return select(3, native.type_of(value)) ~= nil end

---Whether it is a cell that stands for one of Lua's integers, whose value cannot be looked at yet.
---@param value any
---@return boolean
function types.is_integer_cell(value)
  local type, class, cell = native.type_of(value)
  return cell ~= nil and class == "weak" and type == "i64"
end

---@param value any
---@param what string
function types.check_array(value, what)
  if not types.is_array(value) then types.fail("%s takes a view or a formula, not %s", what, native.describe(value)) end
end

---The type that an element has once it has been read.
---@param type string
---@return string
function types.read(type) return (type == "f16" or type == "bf16") and "f32" or type end

---@param operand kpar.formula.Operand
---@param what string
---@return string type as it is read
---@return boolean is_weak
function types.of(operand, what)
  local type, class = native.type_of(operand)
  if not type then types.fail("%s takes views, formulas and numbers, not %s", what, native.describe(operand)) end
  return types.read(type), class == "weak"
end

---The least floating-point type that holds all of a type's values, or else f64.
---@param type string
---@return string
function types.floating(type) return LEVEL[KIND[type]] >= 3 and type or BITS[type] <= 16 and "f32" or "f64" end

---@param a string
---@param b string
---@return string
local function promote(a, b)
  if a == b or b == "bool" then return a end
  if a == "bool" then return b end
  local level = math.max(types.level(a), types.level(b))
  if level >= 3 then
    local bits = math.max(BITS[types.floating(a)], BITS[types.floating(b)])
    return level == 4 and "c" .. 2 * bits or "f" .. bits
  end
  if KIND[a] == KIND[b] then return BITS[a] > BITS[b] and a or b end
  if KIND[b] == "signed" then a, b = b, a end
  return BITS[b] == 64 and "f64" or "i" .. math.max(BITS[a], 2 * BITS[b])
end

---The type in which operands meet.
---@param what string
---@param operands kpar.formula.Operand[]
---@param widen? fun(type: string): string applied first to each that is not weak
---@return string
function types.common(what, operands, widen)
  local strong, weak, level = nil, "bool", 0
  for _, operand in ipairs(operands) do
    local type, is_weak = types.of(operand, what)
    if is_weak then
      weak = promote(weak, type)
    else
      level = math.max(level, types.level(type))
      type = widen and widen(type) or type
      strong = promote(strong or type, type)
    end
  end
  if strong and types.level(weak) <= level then return strong end
  return strong == "f32" and level == 3 and "c64" or weak
end

---Refuses an integer of Lua's that an integer type does not hold.
---@param value any
---@param type string
function types.check_fit(value, type)
  if math.type(value) ~= "integer" or types.level(type) ~= 2 then return end
  local excess = KIND[type] == "signed" and (value < 0 and ~value or value) >> BITS[type] - 1 or value >> BITS[type]
  if excess ~= 0 or value < 0 and KIND[type] == "unsigned" then
    types.fail("the integer %d does not fit %s: widen the other operand with astype", value, type)
  end
end

return types
