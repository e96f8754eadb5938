-- The physics of plate.f90. Its array `u` is column-major here too, and its indices start at 0.
local kp = require "kpar"

local u = _G.u --[[@as kpar.View]]
local args = { u = u, before = u:clone() }
local inside = kp.mdrange { { 1, u:extent(0) - 1 }, { 1, u:extent(1) - 1 } }

---@param sweeps number
---@return number # the largest change in the last of them
function _G.relax(sweeps)
  local change = 0
  for _ = 1, sweeps do
    kp.deep_copy(args.before, u)
    change = kp.parallel_reduce(inside, args, { reduce = kp.max "most", [[
      u(i, j) = (before(i - 1, j) + before(i + 1, j) + before(i, j - 1) + before(i, j + 1)) / 4;
      most = max(most, fabs(u(i, j) - before(i, j)));]] })
  end
  return change
end
