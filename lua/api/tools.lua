---@meta

--- # Tools

---@class kpar
local kp = {}

---Sorts a view of rank 1 in place, ascending, on the current space. Equal keys keep their order, and `values` move with
---their keys. `-0.0` equals `0.0`, and every NaN comes last. It is a radix sort, which on a CPU merges keys that
---are nearly in order. It borrows as much memory as the two views hold: twice that for views with gaps on a CPU, and
---2 bytes a key more on a GPU.
---
---```lua
---local keys, places = kp.sort(kp.from("f64", { 2.5, -1, 2.5, 0 }), kp.from("i32", { 0, 1, 2, 3 }))
---assert(keys[0] == -1 and places[2] == 0 and places[3] == 2)
---```
---@param keys kpar.View of any type
---@param values? kpar.View of any type and the same length, sharing no element with `keys`
---@return kpar.View keys
---@return kpar.View? values
function kp.sort(keys, values) end

---A line on standard error that shows how far a run has come. It is drawn only on a terminal, at most five times a
---second, and not at all for a run that is over sooner. Closing it erases it.
---
---```lua
---local progress <close> = kp.progress("heat", 1000)
---for step = 1, 1000 do progress:update(step, "change %.1e", 1 / step) end
---```
---@param label string
---@param total? number the work in all, for a percentage and the time left; without it the time spent is shown
---@return kpar.Progress
function kp.progress(label, total) end

---A progress line, from `kp.progress`.
---@class kpar.Progress
local progress = {}

---Reports the work done. It is cheap enough for every step, and does not wait for launches.
---@param done number
---@param note? string shown last; with further arguments, a format for `string.format`
---@param ... any
function progress:update(done, note, ...) end

---Erases the line for good, as leaving the scope of a `<close>` variable does.
function progress:close() end
