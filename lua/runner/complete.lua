-- Completes variables, fields and methods. It follows names only, and so calls none of the user's functions.
local WIDTH = 80

-- The tables in which a value's fields are found, nearest first.
---@param value any
---@return table[]
local function field_tables(value)
  local tables, seen = {}, {}
  while value ~= nil and not seen[value] do
    seen[value] = true
    if type(value) == "table" then tables[#tables + 1] = value end
    value = rawget(debug.getmetatable(value) or {}, "__index")
    -- kpar's own __index functions keep their methods in an upvalue.
    if type(value) == "function" then value = select(2, debug.getupvalue(value, 2)) end
  end
  return tables
end

---@param value any
---@return table<string, any>
local function fields_of(value)
  local fields = {}
  for _, each in ipairs(field_tables(value)) do
    for name, field in next, each do
      if type(name) == "string" and name:find "^[%a_][%w_]*$" and fields[name] == nil then fields[name] = field end
    end
  end
  return fields
end

---@param scope table the variables
---@param path string what precedes the name, such as "kp." or "A.val:"
---@param start string
---@return string[]
local function candidates(scope, path, start)
  local value, names = scope, {}
  for name in path:gmatch "[%w_]+" do value = fields_of(value)[name] end
  for name, field in pairs(fields_of(value)) do
    if name:sub(1, #start) == start and (path:sub(-1) ~= ":" or type(field) == "function") then
      names[#names + 1] = name
    end
  end
  table.sort(names)
  return names
end

---@param names string[]
---@return string
local function in_columns(names)
  local width, cells = 0, {}
  for _, name in ipairs(names) do width = math.max(width, #name + 2) end
  local across = math.max(1, WIDTH // width)
  for n, name in ipairs(names) do
    cells[n] = name .. (n == #names and "" or n % across == 0 and "\n" or (" "):rep(width - #name))
  end
  return table.concat(cells)
end

---@param typed string the line up to the cursor
---@param scope table the variables
---@return string insertion
---@return string? choices to be shown when nothing can be inserted
return function(typed, scope)
  local word = typed:match "[%w_.:]*$":gsub(".*%.%.", "")
  if word == "" then return "  " end -- the indentation of pasted code
  local path, start = word:match "^(.-)([%w_]*)$"
  local names = path:find "^[.:]" and {} or candidates(scope, path, start)
  local first, last, shared = names[1] or "", names[#names] or "", #start
  while shared < #first and first:byte(shared + 1) == last:byte(shared + 1) do shared = shared + 1 end
  if shared == #start and #names > 1 then return "", in_columns(names) end
  return first:sub(#start + 1, shared)
end
