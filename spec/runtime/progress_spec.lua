local kp = require "kpar"
local support = require "spec.support"
local terminal = require "spec.support.terminal"

local function run_for_a_while(create, update)
  return { "-e", ([[
    do
      local progress <close> = %s
      local start = kp.time()
      while kp.time() < start + 0.3 do %s end
      %s
    end
    print "done"]]):format(create, update, update) }
end

describe("kp.progress", function()
  local counted = run_for_a_while('kp.progress("heat", 200)', 'progress:update(50, "change %.1e", 0.25)')

  it("rewrites one line on a terminal, and erases it", function()
    local session <close> = terminal.start(counted)
    local line = session:expect "change 2.5e-01"
    assert.matches("^heat  50/200  25%%  0:%d%d left  change", line)
    assert.matches("^ +done$", (session:expect "done":gsub("^.*e%-01", "")))
  end)

  it("keeps any text on that line", function()
    local session <close> = terminal.start(
      run_for_a_while('kp.progress "a\\nb\\27"', 'progress:update(7, ("x"):rep(500))'))
    local shown = session:expect "done"
    assert.matches("^a b   7  0:%d%d  x+ ", shown)
    assert.is_true(#shown:match "^.-x+" < 80)
  end)

  it("is quiet off a terminal", function()
    assert.are.same({ "done\n", 0 }, { support.kparlua(counted) })
  end)

  it("refuses bad arguments there too", function()
    support.refused(function() kp.progress(10) end, "the label must be a string")
    support.refused(function() kp.progress("x", -1) end, "at least 0")
    support.refused(function() kp.progress("x"):update "half" end, "must be a number")
  end)
end)
