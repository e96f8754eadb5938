---@meta kpar.mpi

--- # MPI
---
--- `require "kpar.mpi"` gives the module, called `mpi` here, and starts MPI unless the host has. Views may have any
--- layout and be on any space; their elements travel in row-major order. A *collective* call must be made by all ranks
--- in the same order, and is an error on all of them if they disagree about it. A cell may stand for a number.
---
--- A graph records `mpi.allreduce`, `domain:exchange`, and `mpi.isend` and `mpi.irecv` with their `wait`, and refuses
--- the other calls that communicate. In a replay, what does not need a message runs before the wait for it.

---The module.
---@class kpar.Mpi
---@field rank integer this process's number, from 0
---@field size integer how many there are
local mpi = {}

---Collective: waits for all ranks.
function mpi.barrier() end

---Collective: gives every rank the root's number or view. The others may pass a view of the same type and shape to be
---filled, or else get a new one.
---@param value? number|kpar.View
---@param root? integer by default 0
---@return any # the number or the view
function mpi.broadcast(value, root) end

---Collective: joins a number over the ranks, or a view element by element and in place. Numbers give an integer if all
---are integers. A NaN wins `min` and `max`. A cell is left unchanged, and gives a number.
---@param value number|kpar.Complex|kpar.Cell|kpar.View
---@param join? "sum"|"prod"|"min"|"max" by default `"sum"`
---@return any # the number or the view
function mpi.allreduce(value, join) end

---Collective: collects numbers into a list, or views into a new one, end to end along dimension 0, in the order of the
---ranks. The views may differ in that extent alone.
---@param value number|kpar.View
---@param root? integer by default 0
---@return any # on the root the list or the view, and elsewhere nil
function mpi.gather(value, root) end

---Collective: the same as `mpi.gather`, with the result on every rank.
---@param value number|kpar.View
---@return any
function mpi.allgather(value) end

---Sends a view's elements. It may wait until the receiver asks for them.
---@param view kpar.View
---@param to integer
---@param tag? integer from 0, the default, to 30000
function mpi.send(view, to, tag) end

---Waits for a message with this tag, and stores it in a view of the sender's type. A message of another size is an
---error, and leaves the view as it was.
---@param view kpar.View
---@param from integer|"any"
---@param tag? integer
---@return integer # the sender
function mpi.recv(view, from, tag) end

---Starts to send a copy of a view, which is free for any use at once.
---@param view kpar.View
---@param to integer
---@param tag? integer
---@return kpar.Request
function mpi.isend(view, to, tag) end

---Starts to receive. The view does not change until the request ends.
---@param view kpar.View
---@param from integer|"any"
---@param tag? integer
---@return kpar.Request
function mpi.irecv(view, from, tag) end

---A message in flight. It holds its memory until `wait` or `test` has ended it.
---@class kpar.Request
local request = {}

---Waits for the message, and ends the request. A graph must record it together with the request's start.
---@return integer? # the sender of what was received
function request:wait() end

---Ends the request if that needs no waiting.
---@return boolean # whether it has ended
function request:test() end

---Splits a box of cells into one block for each rank. All ranks must call it, with the same options.
---@param options kpar.CartesianOptions
---@return kpar.Domain
function mpi.cartesian(options) end

---The box and its split.
---@class kpar.CartesianOptions
---@field [integer] integer the cells along each of 1 to 3 axes
---@field halo? integer layers of neighbours' cells round a block; by default 1. No block may be thinner
---@field periodic? boolean|boolean[] whether all axes, or each, wrap round; by default none does
---@field ranks? integer[] blocks along each axis. Where it is 0 or absent, the split that cuts the least area is taken

---This rank's block. Each list has an item for each axis. A *block's view* has the shape `shape`, followed by any
---further dimensions, such as a cell's components.
---@class kpar.Domain
---@field shape integer[] the block's extents with its halo
---@field lo integer[] its first cell in the box, which in a block's view has the index `halo`
---@field hi integer[] the end of its cells in the box
---@field coords integer[] its place among the blocks, which are dealt to the ranks in row-major order
---@field ranks integer[] how many blocks there are
---@field cells integer[] the box's extents
---@field periodic boolean[]
---@field halo integer
local domain = {}

---Fills the halo of a block's view with the neighbours' cells, edges and corners too. A halo beyond an end of the box
---is the script's to set: it changes only where it lies beside a neighbour's, which it then copies. All ranks must
---call it.
---@param view kpar.View
function domain:exchange(view) end

---The subview of a block's view without its halo.
---@param view kpar.View
---@return kpar.View
function domain:interior(view) end

---Collective: puts the blocks' interiors together.
---@param view kpar.View
---@param root? integer by default 0
---@return kpar.View? # on the root the whole box, and elsewhere nil
function domain:gather(view, root) end

return mpi
