-- The vectoriser changes no bit, in any version that uses it.
local jit = require "spec.support.jit"
local support = require "spec.support"

local function passes(version, script, env)
  env = env or {}
  env.KPAR_TEST_VERSION, env.KPAR_SPACE = version, "serial"
  assert.same({ "", 0 }, { support.kparlua({ "-e", script }, { env = env, timeout = 100 }) })
end

describe("lanes", function()
  for _, group in ipairs { "variables", "splits" } do
    it("keep the meaning of awkward " .. group, function()
      passes("lanes", ("require 'spec.support.lane_cases' %q"):format(group))
    end)
  end

  -- KPAR_TEST_BODIES="1-1000 alone lanes" runs more, in the version that KPAR_TEST_VERSION names.
  for number, version in ipairs { "plain", "lanes", "narrow", "wide" } do
    it("give the bits of random bodies in the version " .. version, function()
      local sources = support.temp_file "sources"
      local cc = jit.program(('tee -a "%s" | %s "$@" -O1'):format(sources, os.getenv "KPAR_CC" or "cc"))
      local script = "require('spec.support.random_body').check(%d, %d, { alone = true, lanes = true, spaces = %s })"
      passes(version, script:format(5 * number - 4, 5 * number, "{ 'serial' }"), jit.environment { KPAR_CC = cc })
      support.contains(support.read(sources), "kp_is_usual", "kp_offs", "kp_kept")
    end)
  end
end)
