-- Fits a new Lua state to Python, and returns the functions behind kparlua.Runtime.
---@type string, fun(stream: string, text: string), fun(status: integer)
local modules, write, exit = ...

---@type { explain_with: function, watch: fun(thread: thread): thread }
local native = debug.getregistry().kparlua

-- Scripts may replace these.
local getinfo, traceback, pack, concat = debug.getinfo, debug.traceback, table.pack, table.concat
local error, load, loadfile, tostring, type = error, load, loadfile, tostring, type

-- Errors.

---@param info debuginfo
---@param message string
---@return string # the line that a message names and does not show, if it is of this chunk, whose name is its text
local function quote(info, message)
  local name, number = message:match "^([^\n]-):(%d+): [^\n]*$"
  if name ~= info.short_src or info.source:find "^[@=]" then return "" end
  number = tonumber(number)
  for line in (info.source .. "\n"):gmatch "([^\n]*)\n" do
    number = number - 1
    if number == 0 then return ("    %s\n"):format(line:match "^%s*(.*%S)" or "") end
  end
  return ""
end

---@param problem any
---@return string[] # the message, which starts with a place if there is one, and a traceback
native.explain_with(function(problem)
  local message = tostring(problem):gsub("^%?:%-1: ", "")
  for level = 2, math.huge do
    local info = getinfo(level, "Sl")
    if not info then break end
    if info.currentline > 0 then
      if not message:find "^[^\n]-:%d+: " then
        message = ("%s:%d: %s"):format(info.short_src, info.currentline, message)
      end
      local calls = traceback(nil, level):gsub("\n\t%[C%]: in %?$", ""):gsub("\n\t%?: in function <%?:%d+>$", "")
      calls = calls:gsub("\n\t%(%.%.%.tail calls%.%.%.%)$", "")
      return { message, quote(info, message) .. calls }
    end
  end
  return { message, "" }
end)

-- Output goes to Python's streams, which in a notebook are not the process's.

local STREAMS = { [io.stdout] = "stdout", [io.stderr] = "stderr" }
local file_methods = getmetatable(io.stdout).__index
local write_file, output = file_methods.write, io.output

function file_methods.write(file, ...)
  if not STREAMS[file] then return write_file(file, ...) end
  local pieces = pack(...)
  for p = 1, pieces.n do
    local piece = pieces[p]
    if type(piece) ~= "string" and type(piece) ~= "number" then
      error(("bad argument #%d to 'write' (string expected, got %s)"):format(p, type(piece)), 2)
    end
    if math.type(piece) == "float" then pieces[p] = ("%.14g"):format(piece) end
  end
  write(STREAMS[file], concat(pieces))
  return file
end

rawset(io, "write", function(...) return output():write(...) end)

rawset(_G, "print", function(...)
  local pieces = pack(...)
  for p = 1, pieces.n do pieces[p] = tostring(pieces[p]) end
  write("stdout", concat(pieces, "\t") .. "\n")
end)

rawset(os, "exit", function(status) exit(status == false and 1 or math.tointeger(status) or 0) end)

-- Ctrl-C must reach the loops in coroutines.

local create, wrap, running = coroutine.create, coroutine.wrap, coroutine.running

rawset(coroutine, "create", function(body) return native.watch(create(body)) end)

rawset(coroutine, "wrap", function(body)
  if type(body) ~= "function" then return wrap(body) end
  return wrap(function(...)
    native.watch((running()))
    return body(...)
  end)
end)

-- Modules. These are searchers, since package.path cannot hold a folder with `;` or `?` in its name.

---@param path string
---@return boolean
local function exists(path)
  local file <close> = io.open(path)
  return file ~= nil
end

-- A C module expects Lua's functions to be global in the process. They could clash with another package's Lua, so they
-- stay local until one is loaded.
local function offer_symbols() assert(package.loadlib(modules .. "/libkpar-python.so", "*")) end

---@param folder string?
---@param name string
---@return function? loader
---@return string? path
local function search(folder, name)
  if not folder then return end
  local stem = folder .. "/" .. name:gsub("%.", "/")
  for _, path in ipairs { stem .. ".lua", stem .. "/init.lua" } do
    if exists(path) then return assert(loadfile(path)), path end
  end
  local path = stem .. ".so"
  if not exists(path) then return end
  if folder ~= modules then offer_symbols() end
  return assert(package.loadlib(path, "luaopen_" .. name:gsub("%.", "_"))), path
end

local script_folder ---@type string?

-- Before Lua's two searchers of C modules, the second of which goes by the name's first part.
table.insert(package.searchers, 3, function(name)
  local root = name:match "[^.]*"
  if package.searchpath(name, package.cpath) or package.searchpath(root, package.cpath) then offer_symbols() end
end)

-- An installed kparlua's modules go with another copy of the library, so they must not be found.
table.insert(package.searchers, 2, function(name)
  if not name:find "^kpar%." then return end
  local loader, path = search(modules, name)
  return loader or error("this package of kparlua has no " .. name, 0), path
end)
table.insert(package.searchers, function(name) return search(script_folder, name) end)

---@param chunk function?
---@param problem string?
---@return function
local function loaded(chunk, problem) return chunk or error(problem, 0) end

return {
  run = function(text, ...) return loaded(load(text, text, "t"))(...) end,
  run_file = function(path, folder, ...)
    local chunk = loaded(loadfile(path))
    script_folder = folder
    rawset(_G, "arg", { [0] = path, ... })
    return chunk(...)
  end,
  get = function(name) return _ENV[name] end,
  set = function(name, value) _ENV[name] = value end,
}
