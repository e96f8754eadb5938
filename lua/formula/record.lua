-- What a graph records for the calls that launch nothing when they are called. As launches they can be fused.
-- Fills and copies of views with gaps on a GPU are made so too.
local kp = require "kpar"
local native = require "lua.formula.native"
local types = require "lua.formula.types"

local record = {}

---@param view kpar.View
---@param value any
function record.fill(view, value)
  local is_half = types.read(view.type) ~= view.type
  view:assign(is_half and types.is_cell(value) and value or kp[view.type](value))
end

---@param view kpar.View
function record.clear(view) record.fill(view, view.type ~= "bool" and 0) end

---@param to kpar.View
---@param from kpar.View|kpar.Formula
function record.copy(to, from)
  types.check_array(from, "kp.deep_copy")
  local given, own = types.shape_text(from.shape), types.shape_text(to.shape)
  if from.type ~= to.type or given ~= own then
    types.fail("cannot copy a view of %s %s to one of %s %s: they need the same type and shape", from.type, given,
      to.type, own)
  end
  to:assign(from)
end

---@param constants kpar.View of which each replay starts from a copy
---@param cells table<integer, kpar.Cell> by their elements' positions in memory
---@return kpar.View
function record.from(constants, cells)
  local view, positions = constants:clone(), {}
  for position in next, cells do positions[#positions + 1] = position end
  table.sort(positions)
  for _, position in ipairs(positions) do record.fill(native.window(view, { 1 }, { 1 }, position), cells[position]) end
  return view
end

---@param re any
---@param im any one of them is a cell
---@return any # a cell
function record.complex(re, im)
  return kp.map("c128", { re = kp.f64(re), im = kp.f64(im or 0) }, "CMPLX(re, im)"):eval()
end

---@param z kpar.Cell
---@param part "re"|"im"
---@return kpar.Cell
function record.part(z, part) return (part == "re" and kp.real or kp.imag)(z) end

return record
