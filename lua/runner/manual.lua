-- Reads the definitions of lua/api/ as a manual, for the REPL's help and for docs/reference.md.
--
-- The text is blocks of `---` comments with blank lines between them. A block that starts with "# Title" opens a topic.
-- A block that ends in a declaration, or holds a @class or an @alias, is an entry. Any other is the topic's prose.
local TOPICS = { "overview", "spaces", "views", "formulas", "maths", "launches", "reducers", "policies",
  "statements", "grids", "collectives", "strings", "graphs", "tools", "files", "fft", "mpi", "repl" }

-- How the annotations that the manual lists begin.
local LABELS = { param = "`%s`", field = "`%s`", alias = "is", ["return"] = "returns" }

---@class kpar.repl.Block
---@field name? string "kp.team", "view:get" or "kpar.Team"; prose has none
---@field title? string of the topic that it opens
---@field text string Markdown
---@field types string those of its parameters and its parent class, which help shows too

-- Splits the rest of an annotation into a type, which has no spaces outside brackets, and what is said of it.
---@param text string
---@return string type
---@return string description
local function split_type(text)
  local function hide(group) return ("_"):rep(#group) end
  local length = #text:gsub("%b{}", hide):gsub("%b[]", hide):gsub("%b<>", hide):match "%S*"
  return text:sub(1, length), text:sub(length + 2)
end

---@param tag string
---@param rest string
---@return string? item a line of Markdown
---@return string? type
local function list_item(tag, rest)
  local name, typed = rest:match "^(%S+) (.*)"
  local label = LABELS[tag]
  if not label then return nil, tag == "class" and typed or nil end
  local kind, description = split_type(tag == "return" and rest or typed)
  description = description:gsub("^[#.]+ ", "")
  return ("- %s `%s`%s"):format(label:format(name), kind, description ~= "" and ": " .. description or ""), kind
end

---@param source string
---@return kpar.repl.Block
local function read_block(source)
  local prose, items, types = {}, {}, {}
  for line in source:gmatch "%f[^\n%z]%-%-%-([^\n]*)" do
    local tag, rest = line:match "^@(%a+) ?(.*)"
    if tag then
      items[#items + 1], types[#types + 1] = list_item(tag, rest)
    else
      prose[#prose + 1] = line:gsub("^ ", "")
    end
  end
  local heading = source:match "\nfunction (.-%))" or source:match "\n(kp%.[%w_]+) =" or
    source:match "@class (kpar%.[^\n]*)" or source:match "@alias (%S+)"
  local text = table.concat(prose, "\n") .. (#items > 0 and "\n\n" .. table.concat(items, "\n") or "")
  return {
    name = heading and heading:match "^[%w_.:]*[%w_]",
    title = text:match "^# ([^\n]*)",
    text = heading and ("### `%s`\n\n%s"):format(heading, text) or text:gsub("^#", "##"),
    types = table.concat(types, " "),
  }
end

---@param source string
---@return table<string, kpar.repl.Block[]> topics
---@return table<string, kpar.repl.Block> entries
local function read_blocks(source)
  local topics, entries, topic = {}, {}, nil
  for text in (source:gsub("%-%-%-@meta", "\n%0") .. "\n"):gmatch "(.-)\n\n" do
    local block = read_block("\n" .. text)
    if block.title then
      topic = {}
      topics[block.title:lower():match "%a+$"] = topic
    end
    if block.name then entries[block.name] = block end
    if block.text ~= "" then table.insert(assert(topic), block) end
  end
  return topics, entries
end

---@param blocks kpar.repl.Block[]
---@return string
local function join(blocks)
  local texts = {}
  for b, block in ipairs(blocks) do texts[b] = block.text end
  return table.concat(texts, "\n\n")
end

-- The name of a function of the module, or of an object's class.
---@param kp table
---@param value any
---@return string?
local function name_of(kp, value)
  for name, each in pairs(kp) do
    if each == value then return "kp." .. name end
  end
  for class, metatable in pairs(debug.getregistry()) do
    local kind = type(class) == "string" and class:match "^kpar%.(%a+)$"
    if kind and metatable == debug.getmetatable(value) then return "kpar." .. kind:gsub("^.", string.upper) end
    local index = kind and type(metatable) == "table" and metatable.__index
    local methods = type(index) == "function" and select(2, debug.getupvalue(index, 2)) or index
    for name, method in pairs(type(methods) == "table" and methods or {}) do
      if method == value then return kind .. ":" .. name end
    end
  end
end

---@param source string the files of lua/api/, joined in any order
---@return kpar.repl.Manual
return function(source)
  local topics, entries = read_blocks(source)

  ---@class kpar.repl.Manual
  local manual = { entries = entries }

  ---@return string markdown
  function manual.page()
    local links, texts = {}, {}
    for t, name in ipairs(TOPICS) do
      local title = topics[name][1].title --[[@as string]]
      links[t], texts[t] = ("[%s](#%s)"):format(title, title:lower():gsub(" ", "-")), join(topics[name])
    end
    return "# Reference\n\n<!-- Written by `./dev reference` from lua/api/. -->\n\n" ..
      table.concat(links, " ·\n") .. "\n\n" .. table.concat(texts, "\n\n")
  end

  -- An entry, followed by the tables of options that it takes.
  ---@param entry kpar.repl.Block
  ---@param shown kpar.repl.Block[]
  ---@return kpar.repl.Block[]
  local function with_options(entry, shown)
    shown[#shown + 1] = entry
    for name in entry.types:gmatch "kpar%.%a+" do
      if name:find "Options$" or name == "kpar.Opener" then with_options(entries[name], shown) end
    end
    return shown
  end

  ---@param name string
  ---@return string
  local function look_up(name)
    -- What views and formulas share is listed once.
    local method = name:match "^view:(.*)" or name:match "^formula:(.*)"
    local entry = method and (entries["view:" .. method] or entries["array:" .. method]) or
      entries[name] or entries["kp." .. name] or entries["kpar." .. name]
    for _, class in ipairs { "view", "array", "policy", "manager", "progress", "request", "domain" } do
      entry = entry or entries[class .. ":" .. name]
    end
    local namesake = entry and entry ~= entries["array:" .. name] and entries["array:" .. name] -- as of "sum"
    if entry then return join(with_options(entry, {})) .. (namesake and "\n\n" .. look_up(namesake.name) or "") end
    if topics[name:lower()] then return join(topics[name:lower()]) end
    local mentions = {}
    for _, topic in ipairs(TOPICS) do
      if join(topics[topic]):find(name, 1, true) then mentions[#mentions + 1] = ('help "%s"'):format(topic) end
    end
    return ("%s has no entry. See %s."):format(name, #mentions > 0 and table.concat(mentions, ", ") or "help()")
  end

  ---@param kp table the module
  ---@param ... any nothing, a name, or a function or object of the module
  ---@return string
  function manual.help(kp, ...)
    local subject = ...
    if select("#", ...) == 0 or subject == kp then
      return join(topics.overview) .. '\n\nTry help(kp.team), or help "TOPIC" for one of:\n' ..
        table.concat(TOPICS, " ", 2)
    end
    local name = type(subject) == "string" and subject or name_of(kp, subject)
    return name and look_up(name) or ("That %s is no part of kpar. See help()."):format(type(subject))
  end

  return manual
end
