-- What a graph records for the calls on views that launch nothing when they are called. As launches they can be fused.
local kp = require "kpar"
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

return record
