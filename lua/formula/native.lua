---@meta
-- What native.c gives the Lua of this folder.
local native = {}

---@alias kpar.formula.Operand any a view, a formula or a scalar

---Raises an error at the script's line.
---@param message string
function native.fail(message) end

---@param value any
---@return string
function native.describe(value) end

---@param value any
---@param what string
---@param min? integer
---@param max? integer
---@return integer
function native.integer(value, what, min, max) end

---@param value any
---@return kpar.Type
function native.element_type(value) end

---Checks a table that may be absent.
---@param options any
---@param ... string at most two names
---@return table
function native.options(options, ...) end

---Whether launches go to a GPU.
---@return boolean
function native.on_gpu() end

---@return string? loaded the pack that kernels are loaded from
---@return string? made the pack that they are stored in
function native.packs() end

---A new view, every element of which is about to be written.
---@param type string
---@param shape integer[]
---@return kpar.View
function native.unfilled(type, shape) end

---@param view kpar.View
---@return integer address of the first element, good only for comparing
---@return integer[] strides
---@return boolean readonly
function native.memory(view) end

---Other elements of the same memory, which must lie within the view.
---@param view kpar.View
---@param shape integer[]
---@param strides integer[]
---@param first integer elements from the view's first
---@return kpar.View
function native.window(view, shape, strides, first) end

---@param a kpar.View
---@param b kpar.View
---@return boolean
function native.may_overlap(a, b) end

---Reads the arguments of `sub`.
---@param formula kpar.Formula
---@param ... any
---@return integer[][] # for each dimension its start, step and count, or the start alone if it is dropped
function native.slices(formula, ...) end

---@param type string
---@param is_weak boolean
---@return kpar.Cell
---@return kpar.View # of its element
function native.cell(type, is_weak) end

---A formula of cells with the value that it has now. Any other operand is returned as it is.
---@param operand kpar.formula.Operand
---@param is_live boolean otherwise a stale one is an error
---@return any
function native.settle(operand, is_live) end

---The formula of cells whose value has been computed into a cell.
---@param again function takes the operands, and makes it again
---@param home kpar.Cell
---@param ... any the operands
---@return kpar.Cell
function native.derive(again, home, ...) end

---An error while a graph is recorded, and otherwise nothing.
---@param what string
---@param advice? string
function native.refuse_recording(what, advice) end

---Calls a function at once, even while a graph is recorded.
---@param call function
---@param ... any
---@return any
function native.unrecorded(call, ...) end

---A formula, whose operands broadcast unless the operation has a shape.
---@param operation kpar.formula.Operation
---@param ... kpar.formula.Operand
---@return kpar.Formula
function native.make(operation, ...) end

---@param formula kpar.Formula
---@return kpar.formula.Operation
---@return kpar.formula.Operand[]
function native.inspect(formula) end

---Nothing, unless the value can be an operand.
---@param value any
---@return kpar.Type type
---@return "view"|"formula"|"scalar"|"weak" class
---@return ("variable"|"result")? cell for a cell or a formula of cells: whether it stands for a recorded call's number
function native.type_of(value) end

---Refuses a formula that is stale.
---@param operand kpar.formula.Operand
function native.check(operand) end

---Nothing, unless the operand is flat (see walk.c), and fresh.
---@param operand kpar.formula.Operand
---@param target? kpar.View
---@return table? args
---@return integer count
---@return string signature
function native.flatten(operand, target) end

return native
