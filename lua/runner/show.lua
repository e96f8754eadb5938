-- How the REPL prints a value: plain tables by their content, cut short, and everything else by tostring.
local MAX_ITEMS, MAX_DEPTH = 20, 3

---@param value any
---@return boolean
local function is_plain_table(value)
  return type(value) == "table" and getmetatable(value) == nil
end

-- The keys that lie outside the list part, in a steady order.
---@param map table
---@return any[]
local function other_keys(map)
  local keys, length = {}, #map
  for key in pairs(map) do
    if math.type(key) ~= "integer" or key < 1 or key > length then keys[#keys + 1] = key end
  end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

---@param value any
---@param depth integer
---@return string
local function show_item(value, depth)
  if type(value) == "string" then return ("%q"):format(value) end
  if not is_plain_table(value) then return tostring(value) end
  if next(value) == nil then return "{}" end
  if depth > MAX_DEPTH then return "{ ... }" end
  local items, keys = {}, other_keys(value)
  for i = 1, math.min(#value, MAX_ITEMS) do items[i] = show_item(value[i], depth + 1) end
  for _, key in ipairs { table.unpack(keys, 1, math.min(#keys, MAX_ITEMS - #items)) } do
    local name = type(key) == "string" and key:match "^[%a_][%w_]*$" or "[" .. show_item(key, depth + 1) .. "]"
    items[#items + 1] = name .. " = " .. show_item(value[key], depth + 1)
  end
  local left_out = #value + #keys - #items
  if left_out > 0 then items[#items + 1] = ("... %d more"):format(left_out) end
  return "{ " .. table.concat(items, ", ") .. " }"
end

---@param value any
---@return string
return function(value)
  return type(value) == "string" and value or show_item(value, 1)
end
