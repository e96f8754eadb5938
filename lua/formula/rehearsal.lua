-- A formula's kernel depends on its sizes: an extent of 1 has no loop, loops are joined, and a short row gets no lanes.
-- So while a pack is made, a lowering is first rehearsed with such choices going every way, compiling its launches.
local kp = require "kpar"
local native = require "lua.formula.native"

local MAX_ROUNDS = 512 -- enough for rank 4

local rehearsal = {}

---One way through the choices. Where there is none, the lowering is in earnest.
---@class kpar.formula.Round
---@field reversed boolean[] for each choice, in the order in which they are met
---@field met integer
---@field trail? string[] the first round's choices and sources, which tell one lowering from another

---@param round? kpar.formula.Round
---@param choice boolean that the sizes make
---@return boolean
function rehearsal.choose(round, choice)
  if not round then return choice end
  if round.trail then table.insert(round.trail, tostring(choice)) end
  round.met = round.met + 1
  round.reversed[round.met] = round.reversed[round.met] or false
  return choice ~= round.reversed[round.met]
end

---@param round? kpar.formula.Round
---@param launch function such as kp.parallel_for
---@param policy integer|kpar.Policy
---@param args table
---@param body table|kpar.Kernel
---@param options? kpar.ReduceOptions
---@return any ...
function rehearsal.launch(round, launch, policy, args, body, options)
  if not round then return launch(policy, args, body, options) end
  if not round.trail then return kp.compile(policy, args, body) end
  table.insert(round.trail, kp.source(policy, args, body))
end

---@type table<string, boolean> by trail
local rehearsed = {}

---Does nothing unless a pack is being made.
---@param lower fun(round: kpar.formula.Round, ...: any): any
---@param ... any
function rehearsal.rehearse(lower, ...)
  local _, pack = native.packs()
  if not pack then return end
  local reversed, trail = {}, { pack }
  lower({ reversed = {}, met = 0, trail = trail }, ...)
  local key = table.concat(trail, " ")
  if rehearsed[key] then return end
  for _ = 1, MAX_ROUNDS do
    lower({ reversed = reversed, met = 0 }, ...)
    while reversed[#reversed] do reversed[#reversed] = nil end
    if #reversed == 0 then break end
    reversed[#reversed] = true
  end
  rehearsed[key] = true
end

---Rehearses a lowering, and then runs it.
---@param lower fun(round: kpar.formula.Round?, ...: any): any, any
---@param ... any
---@return any ...
function rehearsal.perform(lower, ...)
  rehearsal.rehearse(lower, ...)
  return lower(nil, ...)
end

---A formula may be flat at this size only, and a pack then has the kernel of its other lowering.
---@param count integer
---@param args table
---@param flat kpar.Kernel
---@return boolean
function rehearsal.is_at_hand(count, args, flat)
  if not native.packs() then return true end
  local compiled, problem = pcall(kp.compile, count, args, flat)
  if not compiled and not string.find(tostring(problem), "compiling failed", 1, true) then error(problem, 0) end
  return compiled
end

return rehearsal
