---@meta

--- # Launches
---
--- A launch takes a policy, its arguments and a body. The body is compiled at first use, and cached on disk. A new
--- value of a scalar never compiles it again; a new constant, team size or vector length may. On a GPU a launch may
--- return before it has run, and whatever needs its results waits.
---
--- A compile error is a Lua error at the script's own file and line. For a string that was computed, it gives the
--- statement's line and the line within the string.

---@class kpar
local kp = {}

---Maps C names to values: views, integers (`i64`), floats (`f64`), booleans, typed scalars, constants and types. One
---that the body never names is ignored, and neither moves data nor causes a compile. Views may overlap or be the same,
---as long as the iterations stay independent. None may be named like the launch's index or reducer, and there may be
---up to 1024.
---
---An argument may be a table with string keys, nested up to 8 deep. Its fields are arguments wherever one can stand:
---`A.val(k)`, `p.dt`, `extent(A.val, 0)`. Only those that the body names are looked at, anew at each launch, and they
---count towards the 1024. A metatable is never asked, and the table itself is no value in C.
---@alias kpar.Arguments table<string,kpar.View|number|boolean|kpar.Scalar|table>

---A C string, a table of statements and options, or a kernel.
---@alias kpar.Body string|kpar.KernelOptions|kpar.Kernel

---Runs the body once for each iteration of the policy.
---@param policy integer|kpar.Policy
---@param args kpar.Arguments
---@param body kpar.Body
function kp.parallel_for(policy, args, body) end

---The same, joining the body's `reduce` variables over the iterations.
---@param policy integer|kpar.Policy
---@param args kpar.Arguments
---@param body kpar.Body
---@param options? kpar.ReduceOptions
---@return any ... one result for each variable, in order
function kp.parallel_reduce(policy, args, body, options) end

---Options of a reduction or a scan. With `into` the launch returns nothing and need not wait. It lists a view for each
---result, of that result's type and length; or it is one view, with an element for each result, if none is an array. A
---boolean result goes into `u8`. The views may be subviews, and arguments of the same launch.
---@class kpar.ReduceOptions
---@field into? kpar.View|kpar.Cell|(kpar.View|kpar.Cell)[] takes the results

---A prefix operation over a range: each iteration finds in the `scan` variables the join of those before it. The body
---may run more than once for an index, and `final` is true in exactly one run, so stores, atomics and `printf` go under
---it. Reducers of enclosing loops count once, and deeper parallel loops may only read a scan's variables.
---
---```lua
---local x, y = kp.from("f64", { 1, 2, 3 }), kp.view("f64", 3)
---local total = kp.parallel_scan(#x, { x = x, y = y }, "if (final) y(i) = acc; acc += x(i);")
---assert(y[2] == 3 and total == 6)
---```
---@param policy integer|kpar.Policy
---@param args kpar.Arguments
---@param body kpar.Body
---@param options? kpar.ReduceOptions
---@return any ... the totals
function kp.parallel_scan(policy, args, body, options) end

---Checks a body once, which makes it the fastest form to launch again. A kernel keeps its 64 latest variants. It
---notices within a quarter of a second that an included file was edited; a body given as a table does so at once.
---@param body string|kpar.KernelOptions
---@return kpar.Kernel
function kp.kernel(body) end

---A checked body, from `kp.kernel`.
---@class kpar.Kernel

---A body as a table.
---@class kpar.KernelOptions
---@field [integer] kpar.Item the statements
---@field name? string for errors and profiles; by default `file:line`
---@field index? string|string[] names of the policy's indices; by default `i`, `j`, `k`, and needed for more
---@field reduce? kpar.Reducer|kpar.Reducer[] by default `kp.sum "acc"`
---@field scan? kpar.Reducer|kpar.Reducer[] likewise
---@field header? string|string[] C at file scope (see C strings)
---@field include? string[] folders in which `#include` looks, besides the script's
---@field link? string|string[] C libraries that the body calls, on the CPU spaces only: names such as `"gsl"`, or paths
---@field fma? boolean lets the compiler fuse a product and a sum, so that the bits may vary by space and by position
---@field fast_math? boolean implies `fma`; off by default, so that NaN, infinities and signed zeros behave
---@field tags? table<string,string|table> in place of statements: bodies that inherit the options, picked by `tag`

---The generated C or CUDA. Like the other queries it takes a body for a `parallel_for`'s unless that has `reduce` or
---`scan`.
---@param policy integer|kpar.Policy
---@param args kpar.Arguments
---@param body kpar.Body
---@return string
function kp.source(policy, args, body) end

---Text for people, whose wording may change: the views that are read and written, any C that is opaque and why, and
---whether `fma` may help. On a CPU also the schedule, what tuning has found, and why a loop has no SIMD lanes.
---@param policy integer|kpar.Policy
---@param args kpar.Arguments
---@param body kpar.Body
---@return string
function kp.explain(policy, args, body) end

---Compiles without running. For `cuda` that needs NVRTC but no GPU.
---@param policy integer|kpar.Policy
---@param args kpar.Arguments
---@param body kpar.Body
function kp.compile(policy, args, body) end

---A typed scalar, a constant or a type, as an argument.
---@class kpar.Scalar

---An argument whose value is compiled into the kernel.
---@param value number|boolean|kpar.Scalar
---@return kpar.Scalar
function kp.const(value) end

---An argument that names a C type.
---@param type kpar.Type
---@return kpar.Scalar
function kp.type(type) end

---An argument of type `i8`.
---@param value integer
---@return kpar.Scalar
function kp.i8(value) end

---An argument of type `u8`.
---@param value integer
---@return kpar.Scalar
function kp.u8(value) end

---An argument of type `i16`.
---@param value integer
---@return kpar.Scalar
function kp.i16(value) end

---An argument of type `u16`.
---@param value integer
---@return kpar.Scalar
function kp.u16(value) end

---An argument of type `i32`.
---@param value integer
---@return kpar.Scalar
function kp.i32(value) end

---An argument of type `u32`.
---@param value integer
---@return kpar.Scalar
function kp.u32(value) end

---An argument of type `i64`.
---@param value integer
---@return kpar.Scalar
function kp.i64(value) end

---An argument of type `u64`.
---@param value integer
---@return kpar.Scalar
function kp.u64(value) end

---An argument of type `f32`.
---@param value number
---@return kpar.Scalar
function kp.f32(value) end

---An argument of type `f64`.
---@param value number
---@return kpar.Scalar
function kp.f64(value) end

---An argument of type `bool`, as a plain boolean is.
---@param value boolean
---@return kpar.Scalar
function kp.bool(value) end

---An argument of type `c64`.
---@param value number|kpar.Complex
---@return kpar.Scalar
function kp.c64(value) end

---An argument of type `c128`, as a plain `kp.complex` is.
---@param value number|kpar.Complex
---@return kpar.Scalar
function kp.c128(value) end

---An argument of type `f32`, rounded to `f16`.
---@param value number
---@return kpar.Scalar
function kp.f16(value) end

---An argument of type `f32`, rounded to `bf16`.
---@param value number
---@return kpar.Scalar
function kp.bf16(value) end
