local kp = require "kpar"
local support = require "spec.support"
local refused = support.refused

describe("a policy", function()
  it("reads back its bounds and options, and nil for what its kind lacks", function()
    local range = kp.range { -2, 9, space = "cpu", schedule = "dynamic", chunk = 3, tag = "t", index_type = "i32" }
    assert.same({ -2, 9, "openmp", "dynamic", 3, "t", "i32" },
      { range.lo, range.hi, range.space, range.schedule, range.chunk, range.tag, range.index_type })
    assert.same({}, { range.league, range.tile, range.scratch, kp.grid {}.hi, kp.range { 1 }.space })
    local box = kp.mdrange { { 1, 4 }, 5, tile = { 2, 3 } }
    assert.same({ { 1, 0 }, { 4, 5 }, { 2, 3 }, "static" }, { box.lo, box.hi, box.tile, box.schedule })
    local team = kp.team { 7, vector_length = 4, scratch = { [1] = { thread = 24 } } }
    assert.same({ 7, "auto", 4 }, { team.league, team.team_size, team.vector_length })
    assert.same({ [0] = { team = 0, thread = 0 }, { team = 0, thread = 24 } }, team.scratch)
    refused(function() return team.leage end, "leage", "league")
  end)

  it("is changed only in a copy", function()
    local team = kp.team { 7, team_size = 8, tag = "a" .. 1 }
    local copy = team:with { 9, team_size = "auto" }
    refused(function() team.team_size = 4 end, "immutable")
    refused(function() team:with { vector_length = 3 } end, "power of two")
    refused(function() team:with { tile = { 2 } } end, "unknown option", "tile")
    assert.same({ 7, 8, 9, "auto", "a1" }, { team.league, team.team_size, copy.league, copy.team_size, copy.tag })
  end)

  it("prints as the call that makes it", function()
    for _, call in ipairs {
      "kp.grid {}", "kp.range { 5 }", 'kp.range { -1, 5, schedule = "dynamic", chunk = 2, index_type = "i8" }',
      "kp.mdrange { {1, 4}, 5, tile = {2, 3} }", 'kp.team { 3, team_size = 2, space = "serial", tag = "x" }',
      "kp.team { 1, vector_length = 2, scratch = {[0] = {team = 8, thread = 0}, [1] = {team = 0, thread = 4}} }",
    } do
      assert.equal(call, tostring(load("return " .. call, "call", "t", { kp = kp })()))
    end
  end)

  it("is cut into parts that follow each other and cover it", function()
    math.randomseed(11)
    for _ = 1, 300 do
      local lo, parts = math.random(-50, 50), math.random(9)
      local range, at = kp.range { lo, lo + math.random(400), chunk = math.random(70) }, lo
      for rank = 0, parts - 1 do
        local first, last = range:partition(rank, parts)
        assert.equal(at, first)
        assert.is_true(last == range.hi or (last > first and (last - first) % range.chunk == 0))
        at = last
      end
      assert.equal(range.hi, at)
    end
    refused(function() kp.range { 9 }:partition(3, 3) end, "rank", "at most 2")
    refused(function() kp.mdrange { 2, 2 }:partition(0, 1) end, "kp.mdrange")
  end)

  it("refuses what it cannot mean, by name", function()
    for _, case in ipairs {
      { kp.range, 10, "one table" },
      { kp.range, {}, "{ lo, hi }" },
      { kp.range, { 0, 10, 2 }, "not 3 bounds" },
      { kp.range, { "10" }, "must be an integer" },
      { kp.range, { math.mininteger, math.maxinteger }, "2^62" },
      { kp.range, { 4, chunk = 0 }, "chunk must be at least 1" },
      { kp.range, { 4, schedule = "guided" }, "guided" },
      { kp.range, { 4, space = "opencl" }, "unknown space 'opencl'" },
      { kp.range, { 4, index_type = "f32" }, "integer type" },
      { kp.range, { 300, index_type = "u8" }, "300 does not fit" },
      { kp.mdrange, { 4 }, "2 to 6" },
      { kp.mdrange, { 4, { 1, 2, 3 } }, "item 2" },
      { kp.mdrange, { 4, 4, tile = { 2 } }, "each of the 2 indices" },
      { kp.team, { 4, 8 }, "team_size is a named option" },
      { kp.team, { 4, team_size = "many" }, '"auto"' },
      { kp.team, { 4, team_size = 64, vector_length = 32 }, "more than 1024" },
      { kp.team, { 4, scratch = { team = 8 } }, "level of scratch" },
      { kp.team, { 4, scratch = { [0] = { teams = 8 } } }, "teams" },
      { kp.grid, { 4 }, "no bounds" },
    } do
      refused(function() case[1](case[2]) end, case[3], "policy_spec.lua:")
    end
  end)
end)

describe("a manager", function()
  local function shape(env, options)
    local script = ("p = kp.manager():team { 1, %s } io.write(p.team_size, ' ', p.vector_length)"):format(options or "")
    return (support.kparlua({ "-e", script }, { env = env }))
  end

  it("takes a team's shape from the call, then from the environment", function()
    assert.equal("8 4", shape { THREADS = "8", VECTORLANES = " 4 " })
    assert.equal("auto auto", shape { THREADS = "-1", VECTORLANES = "" })
    assert.equal("3 auto", shape({ THREADS = "5000", VECTORLANES = "4" }, "team_size = 3, vector_length = 'auto'"))
  end)

  it("names a variable of the environment that is wrong", function()
    support.contains(shape { THREADS = "lots" }, "THREADS", "lots")
    support.contains(shape { THREADS = "5000" }, "THREADS is 5000")
    support.contains(shape { THREADS = false, VECTORLANES = "3" }, "power of two", "VECTORLANES")
  end)

  it("gives a policy the slots as they were then", function()
    local manager = kp.manager { space = "serial" }
    manager:set_scratch_size("team", 0, 3)
    manager:set_scratch_size("team", 1, 5)
    local policy = manager:team { 1 }
    manager:set_scratch_level("team", 1, 1)
    assert.same({ 13, 0, "serial" }, { policy.scratch[0].team, policy.scratch[1].team, policy.space })
    assert.same({ 1, 0 }, { manager:scratch_level("team", 1), manager:scratch_level("thread", 1) })
    refused(function() manager:team { 1, scratch = {} } end, "set_scratch_size")
    refused(function() manager:set_scratch_size("team", 2, 8) end, "slot")
    refused(function() kp.parallel_for(kp.team { 1 }, {}, "(void)team_slot(0);") end, "kp.manager")
  end)
end)
