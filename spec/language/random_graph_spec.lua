-- KPAR_TEST_GRAPHS chooses the seeds: a count, or a range such as 100-400. The word `wide` adds kinds of step.
local kp = require "kpar"
local support = require "spec.support"

local is_cpu = kp.space() == "serial" or kp.space() == "openmp"
local choice = os.getenv "KPAR_TEST_GRAPHS" or kp.space() == "openmp" and "150" or "20"
local first = tonumber(choice:match "(%d+)%-" or 1)
local last = assert(tonumber(choice:match "%-(%d+)" or choice:match "%d+"))

local SCRIPT = [[for seed = %d, %d do
  require("spec.support.random_graph").check(seed, { sides = { %s }, is_wide = %s })
end]]

local function check_programs(sides, env)
  env.KPAR_SPACE = kp.space()
  local script = SCRIPT:format(first, last, sides, choice:find "wide" ~= nil)
  return support.kparlua({ "-e", script }, { env = env, timeout = false })
end

describe("a random program gives the same bits replayed as called", function()
  for _, case in ipairs(is_cpu and {
    { "in the order that the replayer chooses", "4, 12, 24" },
    { "one launch at a time", "4", "plain" },
    { "fused wherever it may be, in tiny blocks", "3, 6, 12", "blocks" },
    { "fused and unfused by turns", "3, 6", "blocks turns" },
  } or {
    { "in the order that the replayer chooses", "3, 6" },
    { "one launch at a time", "3", "plain" },
    { "with the host testing each condition", "3, 6", "flag" },
  }) do
    it(case[1], function()
      local output, status = check_programs(case[2], { KPAR_TEST_REPLAY = case[3] })
      assert.equal(0, status, output)
    end)
  end

  if kp.space() ~= "cuda" then -- a real GPU may happen to keep the order
    it("but not once the graph has lost the dependencies of its reads", function()
      support.contains((check_programs("3, 6", { KPAR_TEST_REPLAY = "blocks mutant" })), "differ")
    end)
  end
end)
