-- Runs a notebook's cells, and notes the pictures that they save.
local kp = require "kpar"

local classes = debug.getregistry()
local pictures = {} ---@type string[]

-- Makes a function, whose path is the argument at a position, note it.
---@param owner table
---@param name string
---@param position integer
local function note_pictures(owner, name, position)
  local save = owner[name]
  owner[name] = function(...)
    save(...)
    pictures[#pictures + 1] = select(position, ...)
  end
end

note_pictures(kp, "plot", 1)
-- A view's methods are in a table that its __index holds.
note_pictures(select(2, debug.getupvalue(classes["kpar.view"].__index, 2)), "save", 2)

-- As at the REPL's prompt, an expression is its own result.
---@param text string
---@return any ...
local function evaluate(text)
  local expression = "return " .. text
  local chunk, problem = load(expression, expression, "t")
  if not chunk then chunk, problem = load(text, text, "t") end
  return (chunk or error(problem, 0))()
end

-- A formula becomes a view here too, so that both languages go on with the same memory.
---@param names string[]
---@param given table<string, any>
---@return { name: string, value: any }[] # what is new to Python. An array that it has shared is not
local function changes(names, given)
  local new = {}
  for _, name in ipairs(names) do
    if debug.getmetatable(_ENV[name]) == classes["kpar.formula"] then _ENV[name] = _ENV[name]:eval() end
    local value = _ENV[name]
    if type(value) == "table" or not rawequal(value, given[name]) then
      new[#new + 1] = { name = name, value = value }
    end
  end
  return new
end

return {
  -- All comes back from one call, since Python's turn between two would make formulas stale.
  run = function(text, names, given, given_names)
    pictures = {}
    for _, name in ipairs(given_names) do _ENV[name] = given[name] end -- a None is not in `given`
    local results = table.pack(evaluate(text))
    return changes(names, given), table.unpack(results, 1, math.max(results.n, 1))
  end,
  pictures = function() return pictures end,
}
