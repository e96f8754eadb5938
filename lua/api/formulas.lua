---@meta

--- # Formulas
---
--- An operator on views makes a *formula*, which computes nothing until it is used, and is then one kernel. The
--- operators are `+ - * / // % ^` and `& | ~ << >>`; on `bool`, `& | ~` are logical. Lua's `==` and `<` cannot give an
--- array, so comparisons are methods. Shapes broadcast and types promote as in NumPy 2, with Lua's numbers as its weak
--- scalars. Axes count from 0, or from the end if negative. New views have the layout `right`.
---
--- ```lua
--- local x = kp.linspace(0, 1, 5)
--- local y = (4 * x):eval()
--- y:assign(y + x ^ 2)
--- assert(y[4] == 5 and y:gt(2):sum() == 3 and y:argmax() == 4)
--- ```
---
--- Using a formula after any part of an allocation that it reads has been written is an error. `eval` keeps its values,
--- and `live` reads them anew.

---@class kpar
local kp = {}

---What views and formulas have in common. Its methods are listed as those of an `array`.
---@class kpar.Array
---@field shape integer[] the extents
---@field rank integer
---@field type kpar.Type
---@operator len: integer
---@operator add(any): kpar.Formula
---@operator sub(any): kpar.Formula
---@operator mul(any): kpar.Formula
---@operator div(any): kpar.Formula
---@operator idiv(any): kpar.Formula
---@operator mod(any): kpar.Formula
---@operator pow(any): kpar.Formula
---@operator band(any): kpar.Formula
---@operator bor(any): kpar.Formula
---@operator bxor(any): kpar.Formula
---@operator shl(any): kpar.Formula
---@operator shr(any): kpar.Formula
---@operator unm: kpar.Formula
---@operator bnot: kpar.Formula
local array = {}

---Elements that are yet to be computed. It can stand where a view is only read: as an argument of a launch, in
---`kp.deep_copy` and in `print`. It also has a view's `[i]`, `get`, `extent`, `sub`, `totable` and `save`.
---@class kpar.Formula: kpar.Array

---A new view of a formula's elements. A view returns itself.
---@return kpar.View
function array:eval() end

---The same formula, reading its inputs anew at each use.
---@return kpar.Formula
function array:live() end

---Converts. A float becomes an integer by truncation, saturating, and NaN becomes 0.
---@param type kpar.Type
---@return kpar.Formula
function array:astype(type) end

---A formula in C, in which each array's name is its element: `kp.map("f64", { x = x, a = 2 }, "x < 0 ? 0 : a * x")`.
---@param type kpar.Type
---@param args table arrays, which broadcast, and scalars
---@param expression string
---@return kpar.Formula
function kp.map(type, args, expression) end

---Where the elements are `< other`, of type `bool`.
---@return kpar.Formula
function array:lt(other) end

---Where the elements are `<= other`, of type `bool`.
---@return kpar.Formula
function array:le(other) end

---Where the elements are `> other`, of type `bool`.
---@return kpar.Formula
function array:gt(other) end

---Where the elements are `>= other`, of type `bool`.
---@return kpar.Formula
function array:ge(other) end

---Where the elements are `== other`, of type `bool`.
---@return kpar.Formula
function array:eq(other) end

---Where the elements are `~= other`, of type `bool`.
---@return kpar.Formula
function array:ne(other) end

---Options of an array's reduction. With neither it gives a Lua value.
---@class kpar.AxisOptions
---@field axis? integer reduces along this one alone, to a view without it; at rank 1, to a view of one element
---@field into? kpar.View|kpar.Cell is assigned the result, and returned

---The sum, as accurate along an axis as of the whole. Integers and `bool` add as `i64` or `u64`.
---@param options? kpar.AxisOptions
---@return any
function array:sum(options) end

---The product, in the type of the sum.
---@param options? kpar.AxisOptions
---@return any
function array:prod(options) end

---The mean. That of integers is `f64`.
---@param options? kpar.AxisOptions
---@return any
function array:mean(options) end

---The least element. A NaN wins, and that of nothing is an error.
---@param options? kpar.AxisOptions
---@return any
function array:min(options) end

---The greatest element, as for `min`.
---@param options? kpar.AxisOptions
---@return any
function array:max(options) end

---Where the first least element is, in row-major order. A NaN wins, and that of nothing is an error.
---@param options? kpar.AxisOptions
---@return any
function array:argmin(options) end

---Where the first greatest element is, as for `argmin`.
---@param options? kpar.AxisOptions
---@return any
function array:argmax(options) end

---Whether some element is not 0 or false.
---@param options? kpar.AxisOptions
---@return any
function array:any(options) end

---Whether no element is 0 or false.
---@param options? kpar.AxisOptions
---@return any
function array:all(options) end

---A new view of the running sums, each with its own element.
---@param options? {axis:integer} needed above rank 1
---@return kpar.View
function array:cumsum(options) end

---A new view of the elements at some indices along an axis. One that is negative or too large fails an assertion.
---@param indices kpar.Array|integer[] whose shape takes the axis's place
---@param options? {axis:integer} needed above rank 1
---@return kpar.View
function array:take(indices, options) end

---The dimensions in another order. A view gives a view of the same memory.
---@param axes? integer[] by default reversed
---@return any
function array:transpose(axes) end

---With a new dimension of extent 1. A view gives a view of the same memory.
---@param axis integer its place in the result
---@return any
function array:expand(axis) end

---The elements moved towards the end, and round to the start.
---@param shift integer|kpar.Cell
---@param options? {axis:integer} without it, in row-major order
---@return kpar.Formula
function array:roll(shift, options) end

---The `i64` indices that would sort an array of rank 1. It is stable, and NaN comes last.
---@param keys kpar.Array
---@return kpar.View
function kp.argsort(keys) end

---The `i64` indices of the elements that are not 0 or false, in an array of rank 1.
---@param elements kpar.Array
---@return kpar.View
function kp.nonzero(elements) end

---A new view of numbers from `lo` up to `hi`, which is excluded: `i64` if all three are integers, and otherwise `f64`.
---`kp.arange(n)` starts at 0.
---@param lo number
---@param hi? number
---@param step? number by default 1
---@return kpar.View
function kp.arange(lo, hi, step) end

---A new `f64` view of evenly spaced numbers, with both ends.
---@param lo number|kpar.Cell
---@param hi number|kpar.Cell
---@param count integer
---@return kpar.View
function kp.linspace(lo, hi, count) end

---A new `f64` view whose element k, in row-major order, is `random_uniform(seed, k)`.
---@param seed integer|kpar.Cell
---@param shape integer|integer[]
---@return kpar.View
function kp.uniform(seed, shape) end

---The same with `random_normal`.
---@param seed integer|kpar.Cell
---@param shape integer|integer[]
---@return kpar.View
function kp.normal(seed, shape) end

---A sparse matrix from triplets in any order. Duplicates are summed in the order given, and zeros are kept.
---@param rows integer
---@param cols integer
---@param i kpar.Array each entry's row, from 0
---@param j kpar.Array each entry's column
---@param values kpar.Array stored as `f64`, or `c128` if complex
---@return kpar.Matrix
function kp.csr(rows, cols, i, j, values) end
