-- KPAR_TEST_GRAPHS chooses the seeds, as a count or a range such as 100-400, and with the word `wide` more kinds of step.
local kp = require "kpar"
local support = require "spec.support"

local is_cpu = kp.space() == "serial" or kp.space() == "openmp"
local choice = os.getenv "KPAR_TEST_GRAPHS" or kp.space() == "openmp" and "100" or "20"
local first, last = tonumber(choice:match "(%d+)%-" or 1), assert(tonumber(choice:match "%-(%d+)" or choice:match "%d+"))

local function check_programs(env, sides)
  local script = ("for seed = %d, %d do require('spec.support.random_graph').check(seed, { sides = { %s }, is_wide = %s }) end")
    :format(first, last, is_cpu and sides or "3, 6", choice:find "wide" ~= nil)
  env.KPAR_SPACE = kp.space()
  return support.kparlua({ "-e", script }, { env = env, timeout = false })
end

describe("a random program gives the same bits replayed as called", function()
  local cases = {
    { "in the order that the replayer chooses", {}, "4, 12, 24" },
    { "one launch at a time", { KPAR_TEST_REPLAY = "plain" }, "4" },
  }
  if is_cpu then
    table.insert(cases, { "fused wherever it may be, in tiny blocks", { KPAR_TEST_REPLAY = "blocks" }, "3, 6, 12" })
    table.insert(cases, { "fused and unfused by turns", { KPAR_TEST_REPLAY = "blocks turns" }, "3, 6" })
  else
    table.insert(cases, { "when the simulator takes another order", { KPAR_SIM_SEED = 1 } })
  end
  for _, case in ipairs(cases) do
    it(case[1], function()
      local output, status = check_programs(case[2], case[3])
      assert.equal(0, status, output)
    end)
  end

  if is_cpu then
    it("but not once the graph has lost the dependencies of its reads", function()
      support.contains((check_programs({ KPAR_TEST_REPLAY = "blocks mutant" }, "3, 6, 12")), "differ")
    end)
  end
end)
