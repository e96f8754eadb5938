-- Runs a script, and ends it with the status 3 at a launch whose C is opaque. It prints a line for each other body.
--   kparlua spec/support/understood.lua [--dry] SCRIPT ARGS...
-- With --dry no launch runs, and a clock gains a second at each reading, so that a benchmark ends at once.
-- Each body's source is saved in the folder KPAR_TEST_SOURCES, if that is set.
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

local folder, saved = os.getenv "KPAR_TEST_SOURCES", {}

local function save(source)
  if saved[source] then return end
  saved[source], saved[#saved + 1] = true, source
  local file <close> = assert(io.open(folder .. "/" .. #saved, "w"))
  assert(file:write(source))
end

local function check(policy, args, body)
  local source = kp.source(policy, args, body)
  if folder then save(source) end
  if not source:find "C is opaque" then return print "a body is understood" end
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
