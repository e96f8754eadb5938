---@meta

--- # Spaces
---
--- | name | runs on |
--- | --- | --- |
--- | `serial` | the calling thread |
--- | `openmp`, or `cpu` | OpenMP threads and SIMD lanes |
--- | `cuda`, or `gpu`; `cuda:1` for another device | an NVIDIA GPU, through NVRTC |
--- | `cudasim` | the CPU, which runs the generated CUDA source with a GPU's semantics and limits |
---
--- A launch takes the first of these that is given: its policy's `space`, `kp.set_space`, `--space`, `KPAR_SPACE`. With
--- none it takes `cuda` if a GPU works, and `openmp` if not. Asking for a missing space is an error that says why.
--- A host may [lock](embedding.md#holding-scripts-in) the space, the threads and the checks; a change is then an error.

---@class kpar
local kp = {}

---The library's version, such as `"1.2.3"`.
---@type string
kp.version = nil

---The name of the current space.
---@return string
function kp.space() end

---Chooses the space of launches whose policy names none.
---@param name string
function kp.set_space(name) end

---The names of the spaces that can run here.
---@return string[]
function kp.spaces() end

---How many workers a space has.
---@param space? string by default the current one
---@return integer
function kp.concurrency(space) end

---Sets the number of threads of `openmp`.
---@param count integer from 1 to 4096
function kp.set_threads(count) end

---Turns the checks of `--check` on or off for the launches that follow: bounds, races, uninitialised scratch and
---privates, asynchronous copies, reducers and scans. A checked launch runs on one CPU thread; a finding is an error.
---@param on boolean
function kp.set_check(on) end

---Waits for every launch, and raises the error of one that failed after it had returned.
function kp.fence() end

---Fences, then reads a wall clock whose origin is arbitrary.
---@return number # seconds
function kp.time() end

---The totals of this Lua state so far.
---@return kpar.Stats
function kp.stats() end

---What `kp.stats` counts.
---@class kpar.Stats
---@field launches integer a replay counts those that it recorded
---@field passes integer traversals of an index range, or a GPU's kernels over one: fewer where a graph fuses
---@field compiles integer runs of a compiler that a launch needed
---@field tuned integer further versions of kernels that the tuner has compiled
---@field disk_hits integer kernels that were loaded without one
---@field bytes_moved integer between the host and devices
---@field device_allocations integer that a GPU's driver has made, because the pool had no block for them

---Each kernel's totals, with the longest first. Recording starts with `--profile` or `--trace`, or else at the first
---call, which then returns an empty list. From then on each launch is waited for.
---@return kpar.ProfileRow[]
function kp.profile() end

---The kernels of one name on one space. Times are in seconds.
---@class kpar.ProfileRow
---@field name string the body's `name`, or else `file:line`
---@field space string
---@field calls integer
---@field time number of the launches, without compiling and moving
---@field compile_time number to plan each variant, and compile it or load it from the cache
---@field bytes_moved integer between the host and a device
---@field move_time number
