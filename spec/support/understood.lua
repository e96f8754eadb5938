-- Runs a script, and ends it with the status 3 at a launch whose C is opaque. It prints a line for each other body.
--   kparlua spec/support/understood.lua [--dry] SCRIPT ARGS...
-- With --dry no launch runs, and a clock gains a second at each reading, so that a benchmark ends at once.
local kp = require "kpar"

local is_dry = arg[1] == "--dry" and table.remove(arg, 1)
local definitions, seen, make_kernel = {}, {}, kp.kernel

function kp.kernel(body)
  local kernel = make_kernel(body)
  definitions[kernel] = definitions[body] or body
  return kernel
end

-- kp.source needs the default reducer spelt out.
local function with_reducer(body, option)
  body = definitions[body] or body
  local copy = { type(body) == "string" and body or nil }
  for key, field in pairs(type(body) == "table" and body or {}) do copy[key] = field end
  if option then copy[option] = copy[option] or kp.sum "acc" end
  return copy
end

local function check(policy, args, body)
  if not kp.source(policy, args, body):find "C is opaque" then return print "a body is understood" end
  io.stderr:write(debug.traceback "this launch is opaque", "\n")
  os.exit(3)
end

for name, option in pairs { parallel_for = false, parallel_reduce = "reduce", parallel_scan = "scan" } do
  local launch = kp[name]
  kp[name] = function(policy, args, body, ...)
    if not seen[body] then check(policy, args, with_reducer(body, option)) end
    seen[body] = true
    if is_dry then return 0 end
    return launch(policy, args, body, ...)
  end
end

if is_dry then
  local seconds = 0
  function kp.time()
    seconds = seconds + 1
    return seconds
  end
  os.clock = kp.time -- luacheck: ignore
end

arg[0] = table.remove(arg, 1) -- luacheck: ignore
assert(loadfile(arg[0]))(table.unpack(arg))
