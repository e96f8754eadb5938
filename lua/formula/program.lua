-- Lowers formulas to the statements and arguments of one kernel.
--
-- Each element is found by linear forms of variables: the loops' indices, and those that a roll or a take computes. So
-- slices, transpositions and broadcasts all end as a window on a view, with a dimension for each variable that it uses.
local kp = require "kpar"
local native = require "lua.formula.native"
local operations = require "lua.formula.operations"
local rehearsal = require "lua.formula.rehearsal"
local types = require "lua.formula.types"

local format, concat = string.format, table.concat
local MAX_STEPS, MAX_INDICES = 4096, 6
local MAX_WORDS = 400 -- of a launch's 504, which leaves room for its indices and results

---@class kpar.formula.Value
---@field text? string its C, which for a form is known only once the loops have been arranged

---@class kpar.formula.Variable: kpar.formula.Value
---@field extent integer
---@field id integer
---@field loop? kpar.formula.Variable the loop that it follows, if it is not one
---@field is_single? boolean whether to take its extent as 1, where that is not left to each array's shape

---@class kpar.formula.Index
---@field offset integer
---@field step integer
---@field variable? kpar.formula.Variable

---@class kpar.formula.Form: kpar.formula.Value
---@field offset integer
---@field factors table<kpar.formula.Variable, integer>
---@field view? kpar.View if it stands for the element there, and not for the number
---@field window? kpar.View

---@class kpar.formula.Step: kpar.formula.Value
---@field operation kpar.formula.Operation
---@field operands kpar.formula.Value[]

---@class kpar.formula.Program
---@field args table
---@field at kpar.formula.Index[] the indices of the element that an iteration computes
---@field loops kpar.formula.Variable[] the outermost first
---@field variables kpar.formula.Variable[]
---@field forms kpar.formula.Form[]
---@field steps kpar.formula.Step[]
---@field known table<any, any> what has been lowered already
---@field counted table<any, boolean> the arrays that have a share of `words`
---@field words integer that the arguments would take if the formulas yet to be lowered were views
---@field parts kpar.View[] formulas that had to be computed first
---@field names integer
---@field round? kpar.formula.Round
local Program = {}
Program.__index = Program

-- A window would keep its memory from being freed until the next collection.
function Program:__close()
  for _, form in ipairs(self.forms) do
    if form.window then form.window:free() end
  end
  for _, part in ipairs(self.parts) do part:free() end
end

---@param extent integer
---@param text? string
---@param loop? kpar.formula.Variable
---@return kpar.formula.Index
function Program:variable(extent, text, loop)
  local variable = { extent = extent, text = text, id = #self.variables + 1, loop = loop }
  if text and extent == 1 then variable.is_single = false end -- so that a roll or a take is the same at any extent
  self.variables[variable.id] = variable
  return { offset = 0, step = 1, variable = variable }
end

---@param shape integer[]
---@param axis? integer from 1: a dimension that has a loop even if its extent is 1
---@param round? kpar.formula.Round
---@return kpar.formula.Program
function Program.new(shape, axis, round)
  local self = setmetatable({ args = {}, at = {}, loops = {}, variables = {}, forms = {}, steps = {}, known = {},
    counted = {}, words = 0, parts = {}, names = 0, round = round }, Program)
  for d, extent in ipairs(shape) do
    local is_single = rehearsal.choose(round, extent == 1)
    self.at[d] = (not is_single or d == axis) and self:variable(extent) or { offset = 0, step = 0 }
    local loop = self.at[d].variable
    if loop and is_single ~= (extent == 1) then loop.is_single = is_single end
    self.loops[#self.loops + 1] = loop
  end
  return self
end

---@return string
function Program:name()
  self.names = self.names + 1
  return "v" .. self.names
end

---@param value any
---@return kpar.formula.Value
function Program:argument(value)
  local name = self:name()
  self.args[name] = value
  return { text = name }
end

---@param operation kpar.formula.Operation
---@param operands kpar.formula.Value[]
---@return kpar.formula.Step
function Program:step(operation, operands)
  if #self.steps == MAX_STEPS then
    types.fail("the formula's slices and rolls repeat it to more than %d operations: compute a part of it first, " ..
      "with assign or eval", MAX_STEPS)
  end
  local step = { text = self:name(), operation = operation, operands = operands }
  self.steps[#self.steps + 1] = step
  return step
end

---@param at kpar.formula.Index[]
---@return string
local function key_of(at)
  local parts = {}
  for d, index in ipairs(at) do
    parts[d] = format("%d %d %d", index.offset, index.step, index.variable and index.variable.id or 0)
  end
  return concat(parts, ",")
end

---@param at kpar.formula.Index[]
---@param strides integer[]
---@return kpar.formula.Form
function Program:form(at, strides)
  local form = { offset = 0, factors = {} }
  for d, index in ipairs(at) do
    form.offset = form.offset + index.offset * strides[d]
    if index.variable and strides[d] ~= 0 then form.factors[index.variable] = index.step * strides[d] end
  end
  self.forms[#self.forms + 1] = form
  return form
end

---An element's place in row-major order.
---@param at kpar.formula.Index[]
---@param shape integer[]
---@return kpar.formula.Form
---@return integer[] strides
function Program:position(at, shape)
  local strides, count = {}, 1
  for d = #shape, 1, -1 do strides[d], count = count, count * shape[d] end
  return self:form(at, strides), strides
end

---The indices of an array that is broadcast.
---@param at kpar.formula.Index[]
---@param shape integer[]
---@return kpar.formula.Index[]
local function narrow(at, shape)
  local own = {}
  for d, extent in ipairs(shape) do
    local index = at[#at - #shape + d]
    local is_single = index and index.variable and index.variable.is_single
    if is_single == nil or not is_single and index.offset ~= 0 then is_single = extent == 1 end
    own[d] = is_single and { offset = 0, step = 0 } or index
  end
  return own
end

-- Two names for the same elements share one argument, so that a target which is also read overlaps nothing.
---@param view kpar.View
---@param at kpar.formula.Index[]
---@return kpar.formula.Form
function Program:element(view, at)
  local address, strides = native.memory(view)
  local key = format("%d %s %s %s", address, view.type, concat(strides, " "), key_of(at))
  if not self.known[key] then
    self.known[key] = self:form(at, strides)
    self.known[key].view = view
  end
  return self.known[key]
end

---Whether the launch has room for a formula's operands in its place.
---@param formula kpar.Formula
---@param operands kpar.formula.Operand[]
---@return boolean
function Program:admits(formula, operands)
  local words = self.words - (self.counted[formula] and 1 + 2 * formula.rank or 0)
  for _, operand in ipairs(operands) do
    words = words + (not types.is_array(operand) and 1 or self.counted[operand] and 0 or 1 + 2 * operand.rank)
  end
  if words > MAX_WORDS and self.counted[formula] then return false end
  for _, operand in ipairs(operands) do
    if types.is_array(operand) then self.counted[operand] = true end
  end
  self.words = words
  return true
end

---@param array kpar.View|kpar.Formula
---@param at kpar.formula.Index[]
---@return kpar.formula.Value
function Program:lower(array, at)
  at = narrow(at, array.shape)
  if select(2, native.type_of(array)) == "view" then return self:element(array --[[@as kpar.View]], at) end
  local key, known = key_of(at), self.known[array] or {}
  self.known[array] = known
  if known[key] then return known[key] end
  local operation, operands = native.inspect(array --[[@as kpar.Formula]])
  if not next(known) and not self:admits(array --[[@as kpar.Formula]], operands) then
    known.part = array:live():eval()
    self.parts[#self.parts + 1] = known.part
  end
  if known.part then return self:element(known.part, at) end
  if not operation.code then
    known[key] = self:lower(operands[1], operation.reindex and operation.reindex(self, at) or at)
    return known[key]
  end
  for o, operand in ipairs(operands) do
    if not types.is_array(operand) then known[o] = known[o] or self:argument(native.settle(operand, true)) end
    operands[o] = known[o] or self:lower(operand, at)
  end
  known[key] = self:step(operation, operands)
  return known[key]
end

---@param operand kpar.formula.Operand
---@param at? kpar.formula.Index[]
---@return kpar.formula.Value
function Program:compute(operand, at)
  if not types.is_array(operand) then return self:argument(native.settle(operand, false)) end
  native.check(operand)
  return self:lower(operand, at or self.at)
end

-- Puts the loops in the order of the memory of the first view among those that have most dimensions.
function Program:sort_loops()
  local strides, most = {}, 0
  for _, form in ipairs(self.forms) do
    local own, count = {}, 0
    for variable, factor in pairs(form.view and form.factors or {}) do
      own[variable.loop or variable], count = math.abs(factor), count + 1
    end
    if count > most then strides, most = own, count end
  end
  table.sort(self.loops, function(a, b)
    local first, second = strides[a] or math.maxinteger, strides[b] or math.maxinteger
    return first > second or first == second and a.id < b.id
  end)
end

---@param outer kpar.formula.Variable
---@param inner kpar.formula.Variable
---@return boolean merged
function Program:merge(outer, inner)
  local are_adjacent = true
  for _, form in ipairs(self.forms) do
    local across, along = form.factors[outer], form.factors[inner]
    if (across == nil) ~= (along == nil) then return false end
    are_adjacent = are_adjacent and (across or 0) == (along or 0) * inner.extent
  end
  if not rehearsal.choose(self.round, are_adjacent) then return false end
  for _, form in ipairs(self.forms) do form.factors[outer] = nil end
  if are_adjacent then inner.extent = inner.extent * outer.extent end -- or a window would leave its view
  return true
end

---@param form kpar.formula.Form
---@param variables kpar.formula.Variable[]
function Program:spell(form, variables)
  local shape, strides, terms = {}, {}, {}
  for _, variable in ipairs(variables) do
    local factor, d = form.factors[variable], #shape + 1
    if factor then
      shape[d], strides[d] = variable.extent, factor
      local is_bare = form.view or rehearsal.choose(self.round, factor == 1)
      terms[d] = is_bare and variable.text or self:argument(factor).text .. " * " .. variable.text
    end
  end
  if form.view then
    if #shape == 0 then shape, strides, terms = { 1 }, { 1 }, { "0" } end
    form.window = native.window(form.view, shape, strides, form.offset)
    form.text = format("%s(%s)", self:argument(form.window).text, concat(terms, ", "))
  else
    terms[#terms + 1] = self:argument(form.offset).text
    form.text = "(" .. concat(terms, " + ") .. ")"
  end
end

---Orders the loops, joins those that step through memory as one, and makes the arguments.
---@param axis? kpar.formula.Variable a loop that is to stay as it is
function Program:arrange(axis)
  self:sort_loops()
  local loops = self.loops
  for l = #loops - 1, 1, -1 do
    if loops[l] ~= axis and loops[l + 1] ~= axis and self:merge(loops[l], loops[l + 1]) then table.remove(loops, l) end
  end
  local variables = table.move(loops, 1, #loops, 1, {})
  for _, variable in ipairs(self.variables) do variables[#variables + 1] = variable.text and variable or nil end
  for l, loop in ipairs(loops) do loop.text = "i" .. l - 1 end
  for _, form in ipairs(self.forms) do self:spell(form, variables) end
end

---@return string statements
---@return string[]? header
function Program:code()
  local lines, header, helpers = {}, {}, {}
  for s, step in ipairs(self.steps) do
    local operation = step.operation
    local helper = operation.helper and operation.type .. operation.helper
    if helper and not helpers[helper] then
      helpers[helper] = "formula_part" .. #header + 1
      header[#header + 1] = format("static inline %s %s%s", operation.type, helpers[helper], operation.helper)
    end
    local value = string.gsub(operation.code, "%$(%d+)", function(o)
      return o == "0" and helpers[helper] or step.operands[tonumber(o)].text
    end)
    lines[s] = format("const %s %s = %s;\n", operation.type, step.text, value)
  end
  return concat(lines), header[1] and header
end

---Recovers some variables from one index that counts through them all.
---@param index string
---@param variables kpar.formula.Variable[] the slowest first
---@return string[][] values each variable's name and C
---@return integer count
function Program:unravel(index, variables)
  local values, count = {}, 1
  for v = #variables, 1, -1 do
    local extent = v > 1 and self:argument(variables[v].extent).text
    values[#values + 1] = { variables[v].text, extent and index .. " % " .. extent or index }
    index, count = extent and index .. " / " .. extent or index, count * variables[v].extent
  end
  return values, count
end

---@param values string[][]
---@return string
function Program.declare(values)
  local lines = {}
  for v, value in ipairs(values) do lines[v] = format("const i64 %s = %s;\n", value[1], value[2]) end
  return concat(lines)
end

---A launch over the arranged loops.
---@param ending string C to follow the steps
---@return integer|kpar.Policy
---@return table args
---@return table body
function Program:launch(ending)
  local loops, bounds, names, start = self.loops, {}, {}, ""
  local joined = #loops > MAX_INDICES and #loops - MAX_INDICES + 1 or 0
  if joined > 0 then
    local values, count = self:unravel("outer", table.move(loops, 1, joined, 1, {}))
    start, bounds[1], names[1] = Program.declare(values), count, "outer"
  end
  for l = joined + 1, #loops do bounds[#bounds + 1], names[#names + 1] = loops[l].extent, loops[l].text end
  local statements, header = self:code()
  return #bounds > 1 and kp.mdrange(bounds) or bounds[1] or 1, self.args,
    { index = names[1] and names or "i0", header = header, start .. statements .. ending }
end

---The program of a flat formula, whose arguments walk.c makes.
---@param signature string
---@return kpar.formula.Program
---@return kpar.formula.Value result
function Program.decode(signature)
  local self, values, place = Program.new {}, {}, 3
  local function word()
    place = place + 2
    return string.unpack("h", signature, place) + 0
  end
  while place + 3 < #signature do
    local number, operands = word(), {}
    local operation = operations.numbered[number]
    for o = 1, operation and operation.arity or 0 do operands[o] = values[word()] end
    values[#values + 1] = operation and self:step(operation, operands) or
      { text = self:name() .. (number == -1 and "(i0)" or "") }
  end
  return self, values[word()]
end

return Program
