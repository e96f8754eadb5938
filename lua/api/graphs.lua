---@meta

--- # Graphs
---
--- `kp.graph(f)` calls `f` once, and records its launches and array operations in place of running them. **A replay
--- means what calling `f` would mean**, and on one space gives the same bits. The runtime finds the dependencies, and
--- fuses and overlaps what it may. A number that changes from one replay to the next lives in a *cell*.
---
--- ```lua
--- local x, top = kp.from("f64", { 1, 8 }), kp.cell(8)
--- local halve = kp.graph(function()
---   x:assign(x / 2)
---   top:set(x:max())
--- end)
--- assert(halve:repeat_while(top:gt(1), 100) == 3)
--- ```

---@class kpar
local kp = {}

---A scalar that lives with the data. As an argument it is a plain scalar to the C, read when the launch runs. It can be
---a reduction's `into`, and an operand of formulas. The operators and the functions of formulas, given cells and
---numbers alone, make a formula that can stand wherever a cell is read, and that has all a cell's methods but `set`.
---`<` on a cell is an error, as is a cell in a policy, a size or `kp.const`.
---@class kpar.Cell
---@field type kpar.Type
---@operator add(any): any
---@operator sub(any): any
---@operator mul(any): any
---@operator div(any): any
---@operator idiv(any): any
---@operator mod(any): any
---@operator pow(any): any
---@operator band(any): any
---@operator bor(any): any
---@operator bxor(any): any
---@operator shl(any): any
---@operator shr(any): any
---@operator unm: kpar.Cell
---@operator bnot: kpar.Cell
local cell = {}

---Without a type it is `f64`, or else `c128` or `bool` as its value is, and calculates as Lua's numbers do. With one
---it calculates as an element of that type does in a formula.
---@param value number|boolean|kpar.Complex|kpar.Scalar|kpar.Cell
---@param type? kpar.Type any but `f16` and `bf16`
---@return kpar.Cell
function kp.cell(value, type) end

---Its value. This waits for a GPU, and cannot be recorded.
---@return any
function cell:get() end

---Stores as in an element of a view: a value that an integer type does not hold is an error.
---@param value number|boolean|kpar.Complex|kpar.Scalar|kpar.Cell
---@return kpar.Cell self
function cell:set(value) end

---A new cell with the same value.
---@return kpar.Cell
function cell:eval() end

---The same formula, reading its cells anew at each use.
---@return kpar.Cell
function cell:live() end

---Converts as `array:astype` does.
---@param type kpar.Type
---@return kpar.Cell
function cell:astype(type) end

---`self < other`, as a formula of type `bool`.
---@param other any
---@return any
function cell:lt(other) end

---`self <= other`, as a formula of type `bool`.
---@param other any
---@return any
function cell:le(other) end

---`self > other`, as a formula of type `bool`.
---@param other any
---@return any
function cell:gt(other) end

---`self >= other`, as a formula of type `bool`.
---@param other any
---@return any
function cell:ge(other) end

---`self == other`, as a formula of type `bool`.
---@param other any
---@return any
function cell:eq(other) end

---`self ~= other`, as a formula of type `bool`.
---@param other any
---@return any
function cell:ne(other) end

---Recorded calls. It keeps its views alive, and belongs to the space that was current when it was recorded.
---@class kpar.Graph
local graph = {}

---Records what `f` does. A call that would return a number returns a cell that stands for it. Lua's own values and
---control flow are fixed as recorded, so it is an error for `f` to leave an upvalue changed, or a field of a table that
---is one, other than from `nil`. So is a call that cannot be recorded, such as reading an element. After an error
---nothing has run.
---@param f function
---@return kpar.Graph
function kp.graph(f) end

---Replays it. After a failure or Ctrl-C the earlier replays are whole, what the last one writes is unspecified, and the
---later ones do nothing.
---@param times? integer by default 1
function graph:run(times) end

---Replays it while a condition holds, which is read anew before each replay.
---@param condition kpar.Cell a cell or a formula of cells, of type `bool`
---@param most integer replays
---@return any # how many ran
function graph:repeat_while(condition, most) end

---Text for people: what is fused, and why the rest is not.
---@return string
function graph:explain() end

return kp
