-- Computes a formula's elements into a view: assign, eval and take.
local kp = require "kpar"
local native = require "lua.formula.native"
local Program = require "lua.formula.program"
local rehearsal = require "lua.formula.rehearsal"
local types = require "lua.formula.types"

local fail, format, flatten, parallel_for = types.fail, string.format, native.flatten, kp.parallel_for

local store = {}

---@type table<string, kpar.Kernel> by signature. The launches' own cache keeps the recent ones alive.
local flat_kernels = setmetatable({}, { __mode = "v" })
store.flat_kernels = flat_kernels

---@param target any
---@param source any
local function check_assignment(target, source)
  if select(2, native.type_of(target)) ~= "view" then
    fail("assign stores in a view, not %s", native.describe(target))
  end
  local _, strides, readonly = native.memory(target)
  if readonly then fail "the view is read-only" end
  if types.level((types.of(source, "assign"))) > types.level(target.type) then
    fail("cannot assign %s to a view of %s: convert it with astype", native.type_of(source), target.type)
  end
  types.check_fit(source, target.type)
  local shape, given = target.shape, types.is_array(source) and source.shape or {}
  for d, extent in ipairs(given) do
    if extent ~= 1 and extent ~= shape[#shape - #given + d] then
      fail("cannot assign the shape %s to a view of shape %s", types.shape_text(given), types.shape_text(shape))
    end
  end
  for d, stride in ipairs(strides) do
    if stride == 0 and shape[d] > 1 then
      fail("cannot assign to a view whose dimension %d repeats one element", d - 1)
    end
  end
end

---@param program kpar.formula.Program
---@param element kpar.formula.Form
---@return boolean
local function is_read_elsewhere(program, element)
  for _, form in ipairs(program.forms) do
    if form ~= element and form.window and native.may_overlap(form.window, element.window) then return true end
  end
  return false
end

---@param round? kpar.formula.Round
---@param target kpar.View
---@param source kpar.formula.Operand
---@param at? kpar.formula.Index[] of the source, if only one element is wanted
local function assign_any(round, target, source, at)
  local program <close> = Program.new(target.shape, nil, round)
  local element = program:element(target, program.at)
  local value = program:compute(source, at)
  program:arrange()
  if not round and is_read_elsewhere(program, element) then
    local staged <close> = store.copy(source)
    rehearsal.perform(assign_any, target, staged)
  else
    rehearsal.launch(round, parallel_for, program:launch(format("%s = %s;", element.text, value.text)))
  end
end

---@param signature string
---@param count integer
---@param args table
---@return kpar.Kernel?
local function make_flat_kernel(signature, count, args)
  local program, value = Program.decode(signature)
  local kernel = kp.kernel((select(3, program:launch(format("v1(i0) = %s;", value.text)))))
  if not rehearsal.is_at_hand(count, args, kernel) then return nil end
  flat_kernels[signature] = kernel
  return kernel
end

---@param target kpar.View
---@param source kpar.formula.Operand
---@return kpar.View
function store.assign(target, source)
  local args, count, signature = flatten(source, target or false)
  local kernel = args and flat_kernels[signature]
  if not kernel then check_assignment(target, source) end
  if not args and types.is_integer_cell(source) and types.level(target.type) == 2 then
    source = kp[target.type](source) -- which must fit
  end
  if not kernel and #target == 0 and native.packs() then return target end -- empty slices may seem to be the same one
  kernel = kernel or args and make_flat_kernel(signature, count, args)
  if args and kernel then
    parallel_for(count, args, kernel)
  else
    rehearsal.perform(assign_any, target, source)
  end
  return target
end

---@param formula kpar.Formula
---@param at kpar.formula.Index[]
---@return any
function store.element(formula, at)
  local element <close> = kp.view(formula.type, 1)
  assign_any(nil, element, formula, at)
  return element[0]
end

---@param formula kpar.Formula of scalars alone
---@param is_weak boolean
---@return kpar.Cell
function store.cell(formula, is_weak)
  local type = is_weak and ({ "bool", "i64", "f64", "c128" })[types.level(formula.type)] or types.read(formula.type)
  local cell, element <close> = native.cell(type, is_weak)
  assign_any(nil, element, formula, {})
  return cell
end

---A new view of an array's elements.
---@param array kpar.View|kpar.Formula
---@param type? string
---@return kpar.View
function store.copy(array, type) return native.unfilled(type or array.type, array.shape):assign(array) end

---@param round? kpar.formula.Round
---@param result kpar.View
---@param array kpar.View|kpar.Formula
---@param indices kpar.View|kpar.Formula
---@param axis integer from 1
local function gather(round, result, array, indices, axis)
  local own, inserted, shape = array.shape, indices.shape, result.shape
  local program <close> = Program.new(shape, nil, round)
  local element = program:element(result, program.at)
  local index = program:compute(indices, table.move(program.at, axis, axis + #inserted - 1, 1, {}))
  local checked = program:step({ type = "i64", code = "$1; { const i64 index = $1, length = $2;\n" ..
    "assert(index >= 0 && index < length); }" }, { index, program:argument(own[axis]) })
  local at = table.move(program.at, 1, axis - 1, 1, {})
  at[axis] = program:variable(own[axis], checked.text)
  local value = program:compute(array, table.move(program.at, axis + #inserted, #shape, axis + 1, at))
  program:arrange()
  local policy, args, body = program:launch(format("%s = %s;", element.text, value.text))
  body.name = "take"
  rehearsal.launch(round, parallel_for, policy, args, body)
end

---@param array kpar.View|kpar.Formula
---@param indices kpar.View|kpar.Formula
---@param axis integer from 1
---@return kpar.View
function store.take(array, indices, axis)
  local own, inserted = array.shape, indices.shape
  local shape = table.move(own, 1, axis - 1, 1, {})
  table.move(inserted, 1, #inserted, axis, shape)
  table.move(own, axis + 1, #own, #shape + 1, shape)
  local result = native.unfilled(array.type, shape)
  rehearsal.perform(gather, result, array, indices, axis)
  return result
end

return store
