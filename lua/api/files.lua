---@meta

--- # Files
---
--- The name's ending picks the format, and a failed save leaves the old file whole.
--- `.npz` needs libzip, and `.h5` HDF5.

---@class kpar
local kp = {}

---Writes named views or formulas to NumPy's `.npz`; to `.h5`, where a nested table is a group; or to `.vti` for
---ParaView, where all have one shape of rank 2 or 3, and index 0 runs along x.
---@param path string
---@param arrays table as in `{ u = u, v = v }`
---@param options? kpar.ImageOptions for `.vti`
function kp.save(path, arrays, options) end

---Where the points of a `.vti` file lie. Each option is one number, or one for each axis.
---@class kpar.ImageOptions
---@field spacing? number|number[] by default 1
---@field origin? number|number[] by default 0

---Options of a heat map.
---@class kpar.PictureOptions
---@field min? number the value that gets the darkest colour; by default the least
---@field max? number the value that gets the lightest; by default the greatest
---@field scale? integer pixels along an element's side; by default 1

---Draws curves in an `.svg` file. A point that is not finite, or not positive on a logarithmic axis, leaves a gap.
---@param path string
---@param curves table[] each is `{ x, y, label = "..." }`, with views, formulas or lists of one length
---@param options? kpar.PlotOptions
function kp.plot(path, curves, options) end

---Options of a plot.
---@class kpar.PlotOptions
---@field title? string
---@field xlabel? string
---@field ylabel? string
---@field logx? boolean
---@field logy? boolean
