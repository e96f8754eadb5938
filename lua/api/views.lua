---@meta

--- # Views
---
--- A view is a typed array of rank 1 to 8. Its data goes where it is used: a launch, or an access from Lua, brings it
--- to the space that needs it, and nothing moves while the work stays there. Reading leaves the other copy valid, so a
--- script needs no mirrors. Access from Lua is always bounds-checked.
---
--- ```lua
--- local grid = kp.view("i32", { 3, 4 })
--- local column = grid:sub(kp.all, 2):fill(7)
--- assert(grid:get(1, 2) == 7 and column[1] == 7 and #grid == 12)
--- ```

---@class kpar
local kp = {}

---An element type. A `u64` beyond Lua's integers wraps to a negative one, and back.
---@alias kpar.Type "i8"|"u8"|"i16"|"u16"|"i32"|"u32"|"i64"|"u64"|"f32"|"f64"|"bool"|"c64"|"c128"|"f16"|"bf16"

---An element of `c64` or `c128`. It has `+ - * / ^` with numbers and others of its kind, which round as `c128` does in
---a string, and `==` with another.
---@class kpar.Complex
---@field re number
---@field im number

---Makes a complex number. As an argument it has the type `c128`.
---@param re number|kpar.Cell
---@param im? number|kpar.Cell by default 0
---@return kpar.Complex
function kp.complex(re, im) end

---`v[i]` reads and writes a view of rank 1, and `#v` counts the elements of any. `local v <close>` frees it at the end
---of its block.
---@class kpar.View: kpar.Array
---@field [integer] number
---@field shape integer[] the extents
---@field rank integer
---@field type kpar.Type
---@field layout "right"|"left"
---@field label? string
---@operator len: integer
local view = {}

---Makes a view filled with zeros.
---@param type kpar.Type
---@param shape integer|integer[]
---@param options? kpar.ViewOptions
---@return kpar.View
function kp.view(type, shape, options) end

---Options of a new view.
---@class kpar.ViewOptions
---@field layout? "right"|"left" which index is contiguous; by default `right`, which is row-major
---@field label? string its name when printed

---Makes a view from ordinary Lua lists, nested once for each dimension. An item may be a cell.
---@param type kpar.Type
---@param elements table
---@param options? kpar.ViewOptions
---@return kpar.View
function kp.from(type, elements, options) end

---The elements as ordinary nested lists, which start at 1.
---@return table
function view:totable() end

---Reads one element.
---@param ... integer an index for each dimension
---@return number
function view:get(...) end

---Writes one element.
---@param ... number an index for each dimension, then the value
function view:set(...) end

---Sets every element.
---@param value number|boolean|kpar.Complex|kpar.Cell
---@return kpar.View # the same view
function view:fill(value) end

---Stores an array or a scalar, which broadcasts, as if it were computed first, however the two overlap. Integers wrap
---to fit. From a float to an integer, from complex to real, or from a number to `bool` needs `astype`.
---@param source kpar.Array|number|boolean
---@return kpar.View # the same view
function view:assign(source) end

---The length of one dimension.
---@param dimension integer from 0
---@return integer
function view:extent(dimension) end

---A part of the view, which shares its memory and keeps that alive. It must keep at least one dimension.
---A negative step counts down from `lo`, and `hi` is still excluded: `{ #v - 1, -1, -1 }` reverses `v`.
---@param ... integer|integer[]|userdata for each dimension `{ lo, hi [, step] }`, `kp.all`, or an index to drop it
---@return kpar.View
function view:sub(...) end

---Stands for a whole dimension in `view:sub`.
---@type userdata
kp.all = nil

---The memory of a contiguous view under another shape, in the same order and layout.
---@param shape integer|integer[]
---@return kpar.View
function view:reshape(shape) end

---A contiguous, writable copy in the same layout.
---@return kpar.View
function view:clone() end

---Copies between views of one shape and type, whatever their layouts. They may overlap.
---@param destination kpar.View
---@param source kpar.View
function kp.deep_copy(destination, source) end

---The same memory, which cannot be written through the result or its subviews.
---@param source kpar.View
---@return kpar.View
function kp.readonly(source) end

---Moves the data to a space ahead of its use there.
---@param space? string by default the current one
---@return kpar.View # the same view
function view:to(space) end

---Lets go without waiting for the collector. The memory goes with the last view of it. Any later use is an error.
function view:free() end

---Reads a NumPy `.npy` file. A scalar becomes a view of one element, `bool` becomes `u8`, and Fortran order
---becomes the layout `left`. From an `.npz` or `.h5` file it reads the named array, or else a table of all.
---@param path string
---@param name? string in an `.h5` file, `"a/b"` is `b` in the group `a`
---@return any # a view, or a table
function kp.load(path, name) end

---Writes a NumPy file to a path that ends in `.npy`, or a heat map of a rank-2 view to one that ends in `.png`.
---A failure leaves the old file whole.
---@param path string
---@param options? kpar.PictureOptions for a heat map
function view:save(path, options) end

---Reads a Matrix Market file, `coordinate` or `array`. Symmetry is expanded, each row's columns are sorted and
---duplicates are summed. An `array` loses its zeros.
---@param path string
---@return kpar.Matrix
function kp.load_mtx(path) end

---A matrix in compressed sparse rows.
---@class kpar.Matrix
---@field rows integer
---@field cols integer
---@field ptr kpar.View `i64`; row r has the entries from `ptr[r]` up to `ptr[r + 1]`
---@field col kpar.View `i32`
---@field val kpar.View `f64`, or `c128` for a complex file
