-- Keeps the top-level locals of the REPL's inputs. Each is an upvalue that later inputs share, so they see one variable
-- with the functions that were defined beside it, as the lines of a script would.
local locals = {}

local KEEP = "kpar_keep_locals"

---@type table<string, function> for each name, a function that returns the variable, which is its one upvalue
local readers = {}

-- Every name that the code may use, and more: the words of its strings and comments do no harm.
---@param code string
---@return string[]
local function names_in(code)
  local names, seen = {}, { _ENV = true }
  for word in code:gmatch "%f[%w_][%a_][%w_]*" do
    if not seen[word] and load("local " .. word .. ";") then names[#names + 1] = word end
    seen[word] = true
  end
  return names
end

-- The reader of a global has _ENV as its upvalue, and that of a constant, which Lua folds, has none.
---@param candidates table<string, function>
local function keep(candidates)
  for name, reader in pairs(candidates) do
    local upvalue = debug.getupvalue(reader, 1)
    if upvalue == name then
      readers[name] = reader
    elseif not upvalue then
      local value = reader()
      readers[name] = function() return value end
    end
  end
end

-- Where a last statement can go: before the chunk's own `return`, which takes no second semicolon, or at its end.
---@param code string
---@return integer
local function last_place(code)
  if load(code .. "\n;;") then return #code + 1 end
  for at, after in code:gmatch "()%f[%w_]return%f[^%w_]()" do
    local start = code:sub(1, after - 1)
    if load(start) and not load(start .. "\n;;") then return at --[[@as integer]] end
  end
  return #code + 1
end

---@param code string
---@param names string[]
---@return string
local function with_keeping(code, names)
  local fields, at = {}, last_place(code)
  for n, name in ipairs(names) do fields[n] = ("%s = function() return %s end"):format(name, name) end
  return ("%s%s;%s { %s } %s"):format(code:sub(1, at - 1), at > #code and "\n" or "", KEEP, table.concat(fields, ", "),
    code:sub(at))
end

---@param code string
---@param shared string[]
---@return function?
---@return string? problem
local function load_among(code, shared)
  local header = ("local %s = ... return function(...) "):format(table.concat({ KEEP, table.unpack(shared) }, ", "))
  local make, problem = load(header .. code .. "\nend", "=stdin", "t")
  if not make then return nil, problem end
  local chunk = make(keep)
  for u = 1, debug.getinfo(chunk, "u").nups do
    local reader = readers[debug.getupvalue(chunk, u)]
    if reader then debug.upvaluejoin(chunk, u, reader, 1) end
  end
  return chunk
end

-- `load` for one input, which sees the earlier locals and, if it runs to its end, leaves its own.
---@param code string
---@return function?
---@return string? problem
function locals.load(code)
  local plain, problem = load(code, "=stdin", "t")
  if not plain then return nil, problem end
  local names, shared = names_in(code), {}
  for _, name in ipairs(names) do shared[#shared + 1] = readers[name] and name or nil end
  -- Nothing may follow a last label that a goto reaches past a local. Such an input keeps none.
  local keeping = code:find "%f[%w_]local%f[^%w_]" and load_among(with_keeping(code, names), shared)
  if keeping then return keeping end
  if #shared > 0 then return load_among(code, shared) end
  return plain
end

-- The variables that an input sees, by name.
---@return table<string, any>
function locals.scope()
  local scope = setmetatable({}, { __index = _G })
  for name, reader in pairs(readers) do scope[name] = reader() end
  return scope
end

return locals
