-- The front end understands every string in scripts/, so none of them is slowed by being opaque.
local scripts = require "spec.support.scripts"
local support = require "spec.support"

describe("no string is opaque", function()
  for path in scripts.each() do
    it("in " .. path, function() scripts.run(path) end)
  end

  it("unless it holds what only the compiler knows", function()
    local script = support.temp_file("asm.lua", [[require "kpar".parallel_reduce(1, {}, 'asm(""); acc += 1;')]])
    assert.equal(3, (select(2, scripts.watch(script, { "" }))))
  end)
end)
