-- The functions that formula.c and node.c call, by name. They check what scripts give them.
local kp = require "kpar"
local create = require "lua.formula.create"
local native = require "lua.formula.native"
local operations = require "lua.formula.operations"
local record = require "lua.formula.record"
local reduce = require "lua.formula.reduce"
local shape = require "lua.formula.shape"
local store = require "lua.formula.store"
local types = require "lua.formula.types"

local fail = types.fail

---@type table<string, any>
local exported = { choose = operations.choose, assign = store.assign, flat_kernels = store.flat_kernels }
for name, each in pairs(create) do exported[name] = each end

---@type table<string, fun(array: any, ...: any): any>
local methods = { sub = shape.sub, transpose = shape.transpose, expand = shape.expand, roll = shape.roll }

function methods.eval(array) return select(2, native.type_of(array)) == "view" and array or store.copy(array) end

function methods.live(array)
  if select(2, native.type_of(array)) == "formula" and native.inspect(array).number == -1 then return array end
  return native.make({ type = array.type, number = -1 }, array)
end

for _, name in ipairs { "sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all" } do
  methods[name] = function(array, options)
    if options == nil then return reduce.reduce(name, array) end
    options = native.options(options, "axis", "into")
    return reduce.reduce(name, array, options.axis ~= nil and shape.axis(options.axis, array.rank) or nil, options.into)
  end
end

---@param array kpar.View|kpar.Formula
---@param options any
---@param what string
---@return integer
local function needed_axis(array, options, what)
  local axis = native.options(options, "axis").axis
  if axis == nil and array.rank > 1 then
    fail("%s needs { axis = d } for the shape %s", what, types.shape_text(array.shape))
  end
  return shape.axis(axis == nil and 0 or axis, array.rank)
end

function methods.cumsum(array, options) return reduce.cumsum(array, needed_axis(array, options, "cumsum")) end

function methods.take(array, indices, options)
  if type(indices) == "table" then indices = kp.from("i64", indices) end
  types.check_array(indices, "take")
  if types.level(indices.type) ~= 2 then
    fail("take needs integer indices, not %s%s", indices.type, indices.type == "bool" and ": see kp.nonzero" or "")
  end
  return store.take(array, indices, needed_axis(array, options, "take"))
end

function methods.extent(formula, d)
  return formula.shape[native.integer(d, "the dimension", 0, formula.rank - 1) + 1]
end

-- Only the one element is computed.
function methods.get(formula, ...)
  native.refuse_recording("reading a formula's element from Lua", "a reduction gives a cell")
  local given, extents, at = table.pack(...), formula.shape, {}
  if given.n ~= #extents then fail("a formula of rank %d takes as many indices, not %d", #extents, given.n) end
  for d, extent in ipairs(extents) do
    local index = native.integer(given[d], "an index")
    if index < 0 or index >= extent then
      fail("index %d is out of bounds in dimension %d of a formula of shape %s (indices start at 0)", index, d - 1,
        types.shape_text(extents))
    end
    at[d] = { offset = index, step = 0 }
  end
  return store.element(formula, at)
end

function methods.totable(formula)
  local view <close> = store.copy(formula)
  return view:totable()
end

function methods.save(formula, ...)
  local view <close> = store.copy(formula)
  view:save(...)
end

function methods.__tostring(formula)
  local view <close> = store.copy(formula)
  return tostring(view)
end

-- What C takes in a formula's place, where it reads a view.
function methods.__view(formula)
  local view <close> = store.copy(formula)
  return kp.readonly(view)
end

for name, method in pairs(methods) do
  exported[name] = function(array, ...)
    types.check_array(array, name)
    return method(array, ...)
  end
end

-- A launch's arguments, with views in place of the formulas of arrays, and those of cells up to date.
function exported.__arguments(args)
  local copy = {}
  for name, value in next, args do
    if type(name) == "string" then
      value = select(2, native.type_of(value)) == "formula" and methods.__view(value) or native.settle(value, false)
    end
    copy[name] = value
  end
  return copy
end

function exported.__record(name, ...) return record[name](...) end

function exported.__newindex() fail "a formula cannot be written: :eval() gives a view of its elements" end
function exported.__lt() fail "Lua's < and > cannot give an array: use a:lt(b), le, gt or ge" end
exported.__le = exported.__lt

---@param formula kpar.Formula
---@return any # if it has scalars alone: its value, or with cells among them a formula of those
local function settle(formula)
  if formula.rank > 0 then return formula end
  local operation, operands = native.inspect(formula)
  local has_cell, is_weak = false, not operation.is_conversion
  for _, operand in ipairs(operands) do
    local _, class, cell = native.type_of(operand)
    has_cell, is_weak = has_cell or cell ~= nil, is_weak and not (cell == "variable" and class == "scalar")
  end
  if not has_cell then return native.unrecorded(store.element, formula, {}) end
  local function again(...) return settle(native.make(operation, ...)) end
  return native.derive(again, store.cell(formula, is_weak), table.unpack(operands))
end

function exported.astype(array, type)
  if not types.is_cell(array) then types.check_array(array, "astype") end
  local operation = operations.conversion(array.type, native.element_type(type))
  if not types.is_cell(array) then return native.make(operation, array) end
  return settle(native.make({ type = operation.type, code = operation.code, is_conversion = true }, array))
end

function exported.map(...) return settle(operations.map(...)) end

-- What Lua computes exactly as a kernel does needs no launch.
local ON_NUMBERS = {
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  gt = function(a, b) return a > b end,
  ge = function(a, b) return a >= b end,
  eq = function(a, b) return a == b end,
  ne = function(a, b) return a ~= b end,
  isnan = function(a) return a ~= a end,
  isfinite = function(a) return a - a == 0 end,
  abs = math.abs,
  sqrt = math.sqrt,
}

---An operation on scalars alone.
---@param name string
---@param ... any
---@return any
function exported.calculate(name, ...)
  local a, b = ...
  if ON_NUMBERS[name] and type(a) == "number" and (select("#", ...) == 1 or type(b) == "number") then
    return ON_NUMBERS[name](a, b)
  end
  return settle(native.make(operations.choose(name, ...), ...))
end

return exported
