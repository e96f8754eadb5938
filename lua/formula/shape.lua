-- Rearranges elements without computing any: sub, transpose, expand and roll.
local kp = require "kpar"
local native = require "lua.formula.native"
local types = require "lua.formula.types"

local fail = types.fail

local shape = {}

---@param axis any from 0, or from the end if negative
---@param rank integer
---@return integer # from 1
function shape.axis(axis, rank)
  axis = native.integer(axis, "the axis")
  if axis < -rank or axis >= rank then fail("axis %d is out of bounds for rank %d (axes start at 0)", axis, rank) end
  return axis % rank + 1
end

---@param array kpar.View|kpar.Formula
---@param sources integer[] for each dimension of the result, the array's own, or 0 for a new one
---@return kpar.View|kpar.Formula
local function permute(array, sources)
  local own, extents = array.shape, {}
  for d, source in ipairs(sources) do extents[d] = own[source] or 1 end
  if select(2, native.type_of(array)) == "view" then
    ---@cast array kpar.View
    local _, steps = native.memory(array)
    local strides = {}
    for d, source in ipairs(sources) do strides[d] = steps[source] or 0 end
    return native.window(array, extents, strides, 0)
  end
  local function reindex(_, at)
    local inner = {}
    for d, source in ipairs(sources) do
      if source > 0 then inner[source] = at[d] end
    end
    return inner
  end
  return native.make({ type = array.type, shape = extents, reindex = reindex }, array)
end

---@param array kpar.View|kpar.Formula
---@param axes any
---@return kpar.View|kpar.Formula
function shape.transpose(array, axes)
  local rank, sources, seen = array.rank, {}, {}
  if axes ~= nil and (type(axes) ~= "table" or #axes ~= rank) then
    fail("transpose takes a list of all %d axes, not %s", rank,
      type(axes) == "table" and "one of " .. #axes or native.describe(axes))
  end
  for d = 1, rank do
    sources[d] = axes and shape.axis(axes[d], rank) or rank + 1 - d
    if seen[sources[d]] then fail("transpose is given axis %d twice", sources[d] - 1) end
    seen[sources[d]] = true
  end
  return permute(array, sources)
end

---@param array kpar.View|kpar.Formula
---@param axis any
---@return kpar.View|kpar.Formula
function shape.expand(array, axis)
  local sources = {}
  for d = 1, array.rank do sources[d] = d end
  table.insert(sources, shape.axis(axis, array.rank + 1), 0)
  return permute(array, sources)
end

---@param formula kpar.Formula
---@param ... any
---@return kpar.Formula
function shape.sub(formula, ...)
  local slices, extents = native.slices(formula, ...), {}
  for _, slice in ipairs(slices) do extents[#extents + 1] = slice[3] end
  local function reindex(_, at)
    local inner, kept = {}, 0
    for d, slice in ipairs(slices) do
      local first, step = slice[1], slice[2]
      kept = kept + (step and 1 or 0)
      inner[d] = step and { offset = first + step * at[kept].offset, step = step * at[kept].step,
        variable = at[kept].variable } or { offset = first, step = 0 }
    end
    return inner
  end
  return native.make({ type = formula.type, shape = extents, reindex = reindex }, formula)
end

local WRAP = { type = "i64", code = "$1 < 0 ? $1 + $2 : $1" }
local BACK = { type = "i64", code = "$1 - $2" }
local DIGIT = { type = "i64", code = "$1 / $2 % $3" }

---@param array kpar.View|kpar.Formula
---@param shift any
---@param options any
---@return kpar.Formula
function shape.roll(array, shift, options)
  local axis, extents = native.options(options, "axis").axis, array.shape
  axis = axis ~= nil and shape.axis(axis, #extents) or #extents == 1 and 1 or nil
  local length = axis and extents[axis] or #array
  local is_cell = types.is_cell(shift)
  shift = (is_cell and kp.i64(shift) or native.integer(shift, "the shift")) % math.max(length, 1)
  if is_cell then shift = kp.i64(shift) end -- a copy, which cannot go stale
  ---@param program kpar.formula.Program
  ---@param at kpar.formula.Index[]
  local function reindex(program, at)
    local inner = table.move(at, 1, #at, 1, {})
    local place, strides = program:position(axis and { at[axis] } or at, axis and { length } or extents)
    if not is_cell then place.offset = place.offset - shift end
    local moved = is_cell and program:step(BACK, { place, program:compute(shift) }) or place
    local wrapped = program:step(WRAP, { moved, program:argument(length) })
    for d = axis or 1, axis or #extents do
      local index = axis and wrapped or
        program:step(DIGIT, { wrapped, program:argument(strides[d]), program:argument(extents[d]) })
      local followed = at[d].variable
      inner[d] = program:variable(extents[d], index.text, followed and (followed.loop or followed))
    end
    return inner
  end
  return native.make({ type = array.type, reindex = reindex }, array)
end

return shape
