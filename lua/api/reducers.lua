---@meta

--- # Reducers
---
--- A reducer declares a variable that any C string below its loop may update, as in `acc += x(i);` or
--- `lo = min(lo, x(i));`. There it holds some partial result, to be read only in order to update it: naming it in a
--- `kp.let`, a bound or a condition is an error. An empty range gives the identity, which for the `min` and `max` of
--- floats is an infinity. A reduction needs an associative and commutative join, and a scan only an associative one.
---
--- An update that plainly uses another operation than the reducer's, or overwrites it, is an error: `acc *= x(i);`
--- under a sum, say. A `kp.seq` and a launch of one iteration join nothing, so they may. `--check` finds the less plain
--- ones.
---
--- Given a length, the variable is an array, and a launch returns it as a view. It holds up to 32 KiB, or 512 bytes on
--- an inner loop, and cannot be scanned. An array of booleans comes back as `u8`.
---
--- Floating-point sums are regrouped in a way that depends only on the nest and its bounds. With one machine and
--- compiler, `serial` and `openmp` give the same bits at any thread count, schedule and chunk, and `cuda` gives the
--- same bits on each run. Results that depend on the order of atomics are the exception. A `kp.sum` of `f32`
--- is taken in blocks, so that a long one does not stall or drift. A loop of C within one string, and a scan on a
--- `kp.seq`, add as they are written: give those an `f64` if they are long.
---
--- ```lua
--- local x = kp.from("f64", { 4, 1, 3 })
--- local total, least, at = kp.parallel_reduce(#x, { x = x }, { reduce = { kp.sum "s", kp.minloc("lo", "at") },
---   "s += x(i); if (x(i) < lo) { lo = x(i); at = i; }" })
--- assert(total == 8 and least == 1 and at == 1)
--- ```

---@class kpar
local kp = {}

---Variables and their join, for a `reduce` or `scan` option.
---@class kpar.Reducer

---A sum.
---@param name string
---@param type? string by default `f64`
---@param length? integer|string
---@return kpar.Reducer
function kp.sum(name, type, length) end

---A product.
---@param name string
---@param type? string by default `f64`
---@param length? integer|string
---@return kpar.Reducer
function kp.prod(name, type, length) end

---The least value. A NaN wins.
---@param name string
---@param type? string by default `f64`
---@param length? integer|string
---@return kpar.Reducer
function kp.min(name, type, length) end

---The greatest value. A NaN wins.
---@param name string
---@param type? string by default `f64`
---@param length? integer|string
---@return kpar.Reducer
function kp.max(name, type, length) end

---Logical and.
---@param name string
---@param type? string by default a boolean
---@param length? integer|string
---@return kpar.Reducer
function kp.land(name, type, length) end

---Logical or.
---@param name string
---@param type? string by default a boolean
---@param length? integer|string
---@return kpar.Reducer
function kp.lor(name, type, length) end

---Bitwise and.
---@param name string
---@param type? string by default `u64`
---@param length? integer|string
---@return kpar.Reducer
function kp.band(name, type, length) end

---Bitwise or.
---@param name string
---@param type? string by default `u64`
---@param length? integer|string
---@return kpar.Reducer
function kp.bor(name, type, length) end

---The least value and where it lies. The body compares strictly and sets both variables. A tie goes to the lowest
---`where`, which stays -1 if it is never set.
---@param name string
---@param where string
---@param type? string by default `f64`
---@return kpar.Reducer
function kp.minloc(name, where, type) end

---The greatest value and where it lies, as for `kp.minloc`.
---@param name string
---@param where string
---@param type? string by default `f64`
---@return kpar.Reducer
function kp.maxloc(name, where, type) end

---A reducer of your own, such as `kp.reducer { { "n", "i64", "0" }, join = "n += other.n;" }`.
---@param definition kpar.ReducerOptions
---@return kpar.Reducer
function kp.reducer(definition) end

---A custom reducer's definition.
---@class kpar.ReducerOptions
---@field [integer] string[] each variable's name, type and identity, the last in C
---@field join string C that folds `other.NAME` into each variable `NAME`
