-- The cost of a halo exchange, an all-reduce and a stencil: each the least of many timings on the slowest rank.
--   mpirun -n 2 kparlua scripts/bench/halo.lua
local kp, mpi = require "kpar", require "kpar.mpi"

local BATCHES, CALLS = 500, 2 -- short batches, so that some escape any disturbance

---@param what string
---@param run function
local function measure(what, run)
  local min = math.huge
  for _ = 1, BATCHES do
    mpi.barrier()
    local start = kp.time()
    for _ = 1, CALLS do run() end
    min = math.min(min, mpi.allreduce(kp.time() - start, "max") / CALLS)
  end
  if mpi.rank == 0 then print(("%-50s %8.1f us"):format(what, min * 1e6)) end
end

-- Every axis wraps round, so each rank sends all its faces: along the first axis to other ranks, else to itself.
for _, block in ipairs { { 16 }, { 16, 16 }, { 1024, 1024 }, { 16, 16, 16 }, { 128, 128, 128 } } do
  local options = { periodic = true, ranks = table.move({ mpi.size, 1, 1 }, 1, #block, 1, {}), table.unpack(block) }
  options[1] = block[1] * mpi.size
  local domain = mpi.cartesian(options)
  local u <close> = kp.view("f64", domain.shape):fill(1):to(kp.space())
  measure(("exchange, %s f64 a rank"):format(table.concat(block, " x ")), function() domain:exchange(u) end)
end
measure("all-reduce of a number", function() mpi.allreduce(1.5) end)

local inside, shape = { 1, 129 }, { 130, 130, 130 }
local cube = kp.mdrange { inside, inside, inside }
local args = { u = kp.view("f64", shape):fill(1), v = kp.view("f64", shape) }
measure("7-point stencil, 128 x 128 x 128 f64 a rank", function()
  kp.parallel_for(cube, args, [[
    v(i, j, k) = (u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) + u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1)
                  + 2 * u(i, j, k)) / 8;
  ]])
end)
