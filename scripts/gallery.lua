-- What the example programs share: their options, timing, and the report of a check.
local kp = require "kpar"

local gallery = {}

---@param stream file*
---@param text string
---@param status integer
local function leave(stream, text, status)
  stream:write(text, "\n")
  os.exit(status)
end

-- Reads `--name value` and `--name=value` from the command line. The help text declares the options, each on a line
-- like "  --size N  cells along a side (256)", with any default in brackets. An N is a whole number, 1 or more.
---@param help string
---@return table<string, any>
function gallery.options(help)
  local options, kinds, program = {}, {}, arg[0]:match "[^/]*$"
  for name, kind, meaning in help:gmatch "\n +%-%-(%l+) (%u+) ([^\n]*)" do
    local default = meaning:match "%((%S+)%)$"
    kinds[name], options[name] = kind, kind == "N" and math.tointeger(default) or default
  end
  local function refuse(problem) leave(io.stderr, ("%s: %s (see --help)"):format(program, problem), 2) end
  local usage = ("usage: kparlua %s [options]\n%s"):format(program, help)
  local words = table.move(arg, 1, #arg, 1, {})
  while #words > 0 do
    local word = table.remove(words, 1)
    if word == "--help" or word == "-h" then leave(io.stdout, usage, 0) end
    local name, equals, value = word:match "^%-%-(%l+)(=?)(.*)"
    if not kinds[name] or (equals == "" and value ~= "") then refuse("unknown option " .. word) end
    if equals == "" then value = table.remove(words, 1) or refuse(word .. " needs a value") end
    options[name] = kinds[name] == "N" and (math.tointeger(tonumber(value)) or 0) or value
    if kinds[name] == "N" and options[name] < 1 then
      refuse(("--%s takes a whole number from 1, not %s"):format(name, value))
    end
    if kinds[name] == "FILE" and not (value:lower():find "%.npy$" or value:lower():find "%.png$") then
      refuse(("--%s takes a name that ends in .npy or .png, not %s"):format(name, value))
    end
  end
  return options
end

-- Whether the current space is a GPU, real or simulated.
---@return boolean
function gallery.on_gpu() return kp.space():find "^cuda" ~= nil end

-- The least time of some calls, in seconds, after one that compiles.
---@param calls integer
---@param run function
---@return number
function gallery.best(calls, run)
  local min = math.huge
  run()
  for _ = 1, calls do
    local start = kp.time()
    run()
    min = math.min(min, kp.time() - start)
  end
  return min
end

-- The larger of two errors. Unlike math.max it keeps a NaN.
---@param a number
---@param b number
---@return number
function gallery.worse(a, b) return (a ~= a or a > b) and a or b end

-- Prints how far the result is from an independent answer, and fails the program if that is too far.
---@param against string
---@param difference number
---@param tolerance number
function gallery.check(against, difference, tolerance)
  local report = ("off by %.2g from %s"):format(difference, against)
  if difference <= tolerance then return print("check passed: " .. report) end
  leave(io.stderr, ("check FAILED: %s, and %.2g is allowed"):format(report, tolerance), 1)
end

return gallery
