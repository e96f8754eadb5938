-- The REPL's loop, its commands and `help`.
local kp = require "kpar"

---What repl.c provides.
---@class kpar.repl.Host
---@field read_line fun(prompt: string, completer: function): string|false|nil
---@field remember fun(text: string)
---@field call fun(action: function): string?
---@field watch fun()
---@field swap_check fun(level?: integer): integer
---@field api string the text of lua/api/
---@field chunks table<function, string> the text in which an error looks for a kernel's string
---@field complete function
---@field locals { load: (fun(code: string): function?, string?), scope: fun(): table }
---@field read_manual fun(text: string): kpar.repl.Manual
---@field show fun(value: any): string
local host

local TIMING_SECONDS = 0.2

---@type string[] the lines of a paste that have yet to be read, the last first
local pending = {}

---@param message string
local function report(message)
  pending = {}
  -- The traceback ends where the user's code does, and goes if that leaves only the line just typed.
  message = message:gsub("\n\t%[C%]: in field 'call'\n\t%(repl%).*", ""):gsub("\n\t%(repl%)[^\n]*", "")
  local first, traceback = message:match "^(.*)\nstack traceback:(.*)"
  if first and not traceback:gsub("\n\t[[(?][^\n]*", ""):find "\n.*\n" then message = first end
  message = message:gsub("(\n\tstdin:%d+: in )upvalue 'chunk'$", "%1main chunk")
  io.stdout:flush()
  io.stderr:write(message, "\n")
end

---@param action function
---@return boolean succeeded
local function attempt(action)
  local message = host.call(action)
  if message then report(message) end
  return not message
end

local function print_values(...)
  kp.fence() -- a failed launch is reported at the line that made it
  local shown = {}
  for v = 1, select("#", ...) do shown[v] = host.show((select(v, ...))) end
  if #shown > 0 then print(table.concat(shown, "\t")) end
  if (...) ~= nil then rawset(_G, "_", (...)) end
end

---@param chunk function
---@return boolean succeeded
local function evaluate(chunk)
  return attempt(function() print_values(chunk()) end)
end

---@param seconds number
---@return string
local function duration(seconds)
  local units, unit = { "s", "ms", "us", "ns" }, 1
  while seconds < 1 and unit < #units do seconds, unit = seconds * 1000, unit + 1 end
  return ("%.4g %s"):format(seconds, units[unit])
end

---@param chunk function
local function measure(chunk)
  chunk() -- compiles
  local best, batch, runs, start = math.huge, 1, 0, kp.time()
  repeat
    local before = kp.time()
    for _ = 1, batch do chunk() end
    local after = kp.time()
    best, runs = math.min(best, (after - before) / batch), runs + batch
    if after - before < TIMING_SECONDS / 20 then batch = batch * 2 end
  until after - start > TIMING_SECONDS
  print(("%s a run (the best batch of %d runs in all)"):format(duration(best), runs))
end

-- kp.source takes a body for a parallel_for's unless it names a reducer, so this spells out the default one.
---@param body any
---@param option string|boolean "reduce", "scan" or false
---@return any
local function with_reducer(body, option)
  if not option or type(body) == "userdata" then return body end
  local copy = { [option] = kp.sum "acc" }
  for key, value in pairs(type(body) == "table" and body or { body }) do copy[key] = value end
  return copy
end

---@type table<string, fun(chunk: function)>
local commands = {}

-- The first run is checked, so that a wrong index cannot take the session down.
function commands.time(chunk)
  if not evaluate(chunk) then return end
  local check = host.swap_check()
  attempt(function() measure(chunk) end)
  host.swap_check(check)
end

-- A hook sees each launch's arguments, and leaves its errors pointing at the user's line.
function commands.source(chunk)
  local options = { [kp.parallel_for] = false, [kp.parallel_reduce] = "reduce", [kp.parallel_scan] = "scan" }
  local shown = {}
  local function show_source()
    local option = options[debug.getinfo(2, "f").func]
    if option == nil then return end
    local _, policy = debug.getlocal(2, 1)
    local _, args = debug.getlocal(2, 2)
    local _, body = debug.getlocal(2, 3)
    local check = host.swap_check()
    local generated, source = pcall(kp.source, policy, args, with_reducer(body, option))
    host.swap_check(check)
    if generated and not shown[source] then print(source) end -- otherwise the launch itself says what is wrong
    shown[source] = true
  end
  local succeeded = evaluate(function()
    debug.sethook(show_source, "c")
    return chunk()
  end)
  debug.sethook()
  if succeeded and not next(shown) then report ":source saw no launch" end
end

-- An expression's value is returned. Either reading may be what an unfinished text is the start of.
---@param code string
---@return function? chunk
---@return string? problem
---@return boolean? unfinished
local function compile(code)
  local expression, expression_problem = host.locals.load("return " .. code)
  if expression then return expression end
  local statement, problem = host.locals.load(code)
  if statement then return statement end
  return nil, problem, (problem .. "\n" .. expression_problem .. "\n"):find "<eof>\n" ~= nil
end

---@param typed string
local function complete(typed) return host.complete(typed, host.locals.scope()) end

-- A paste that is whole Lua is one input, as a script would be. Any other is taken line by line, as if it were typed.
---@param variable string
---@param default string
---@return string|false|nil
local function read_line(variable, default)
  if #pending > 0 then return table.remove(pending) end
  local prompt = rawget(_G, variable)
  local text = host.read_line(type(prompt) == "string" and prompt or default, complete)
  if not text or not text:find "\n" or compile(text) then return text end
  for line in (text:reverse() .. "\n"):gmatch "(.-)\n" do pending[#pending + 1] = line:reverse() end
  return table.remove(pending)
end

-- Reads the lines that complete `text`, and runs it. Ctrl-C drops it.
---@param text string
local function run_input(text)
  local command, code = text:match "^%s*:(%a+)(.*)"
  local chunk, problem, unfinished = compile(code or text)
  if unfinished then
    local line = read_line("_PROMPT2", ">> ")
    if line then return run_input(text .. "\n" .. line) end
    if line == false then return end
  end
  host.remember(text)
  if command and not commands[command] then return report "the commands are :time and :source" end
  if not chunk then return report(problem --[[@as string]]) end
  host.chunks[chunk] = code or text
  local run = commands[command] or evaluate
  run(chunk)
end

-- Lua's hooks belong to one coroutine, and the signal handler knows only the main one.
local function watch_coroutines()
  for _, name in ipairs { "create", "wrap" } do
    local start = coroutine[name]
    coroutine[name] = function(body) -- luacheck: ignore 122
      if type(body) ~= "function" then error(("bad argument #1 to '%s' (function expected)"):format(name), 2) end
      return start(function(...)
        host.watch()
        return body(...)
      end)
    end
  end
end

local function define_help()
  local manual = host.read_manual(host.api)
  rawset(_G, "help", rawget(_G, "help") or function(...) print(manual.help(kp, ...)) end)
end

---@param given kpar.repl.Host
return function(given)
  host = given
  watch_coroutines()
  define_help()
  print "help() shows the manual. Bounds are checked here. Ctrl-D leaves."
  repeat
    local line = read_line("_PROMPT", "> ")
    if line and line:find "%S" then run_input(line) end
  until line == nil
end
