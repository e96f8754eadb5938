---@meta

---What recorder.c gives the modules that are loaded on first use, under "kpar.recorder" in the registry.
---@class kpar.Recorder
local recorder = {}

---@return boolean
function recorder.is_recording() end

---An error while recording, and otherwise nothing.
---@param what string names the call
---@param advice? string
function recorder.refuse(what, advice) end

---Calls `call(...)`. While recording it records that instead, and the host makes the call in each replay, with the
---graph's space as the current one. The views and cells among the arguments must be all that it touches of what the
---graph's other nodes use.
---@param name string
---@param role "computes"|"communicates"|"waits" see core/graph/node.h
---@param reads integer the first so many arguments are only read
---@param call function
---@param ... any at most 64, and no formulas
function recorder.step(name, role, reads, call, ...) end

---A cell for a step to set, which stands for the number that the call would return.
---@param type kpar.Type of an element that has the number
---@return kpar.Cell
function recorder.result(type) end

---A view that is written whole before it is read, so that no replay needs to clear it.
---@param type kpar.Type
---@param shape integer|integer[]
---@return kpar.View
function recorder.view(type, shape) end

---While recording, checks a view without touching its data.
---@param view any
---@param writes? boolean
---@return string? device the graph's space, if that is a GPU
---@return boolean is_packed in row-major order
function recorder.locate(view, writes) end

---Has the recording fail unless it goes on to finish this work.
---@param work table
---@param name string of the call
---@param complaint string
function recorder.begin(work, name, complaint) end

---While recording.
---@param work table
---@return boolean # whether this recording began it
function recorder.finish(work) end

return recorder
