---@meta

---What graph.c gives the modules that are loaded on first use, under "kpar.recorder" in the registry.
---@class kpar.Recorder
local recorder = {}

---@return boolean
function recorder.is_recording() end

---An error while recording, and otherwise nothing.
---@param what string names the call
---@param advice? string
function recorder.refuse(what, advice) end

---Records `call(...)`, which the host makes in each replay, with the graph's space as the current one. Steps keep their
---order. The views and cells among the arguments must be all that it touches of what the graph's other nodes use.
---@param name string
---@param waits boolean for other processes, so that all which does not need the step goes first
---@param reads integer the first so many arguments are only read
---@param call function
---@param ... any at most 64, and no formulas
function recorder.step(name, waits, reads, call, ...) end

---A cell for a step to set, which stands for the number that the call would return.
---@param type "i64"|"f64"|"c128"
---@return kpar.Cell
function recorder.result(type) end

return recorder
