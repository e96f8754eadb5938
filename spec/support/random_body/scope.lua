-- What a random statement may use where it stands, and the draws that all of the generator shares.
--
-- A value is { text =, type =, bits = }, where an integer's magnitude is at most 2^bits. A scope's `values` may be read
-- and its `places` written too; their text may be a function of the scope, which draws an index anew at each use.
local scope = {}

scope.integers = { "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64" }
scope.types = { "f32", "f64", table.unpack(scope.integers) }

function scope.pick(list)
  return list[math.random(#list)]
end

function scope.chance(percent)
  return math.random(100) <= percent
end

function scope.is_float(type) return type:byte() == ("f"):byte() end
function scope.is_signed(type) return type:byte() == ("i"):byte() end
function scope.width(type) return tonumber(type:sub(2)) end

function scope.any_type()
  return scope.pick(scope.chance(25) and { "f64", "f64", "f32" } or scope.types)
end

function scope.value(text, type, bits)
  local all = scope.width(type) - (scope.is_signed(type) and 1 or 0)
  return { text = text, type = type, bits = math.min(bits or all, all) }
end

-- `$key` stands for `fields.key`, which is a value, a string or a number.
function scope.fill(template, fields)
  return (template:gsub("%$(%a+)", function(key)
    local field = assert(fields[key], key)
    return type(field) == "table" and field.text or field
  end))
end

local function copy(list) return table.move(list, 1, #list, 1, {}) end

-- A scope that has all that `outer` has, with `changes`.
function scope.inner(outer, changes)
  local inner = {}
  for key, field in pairs(outer) do inner[key] = field end
  for key, field in pairs(changes or {}) do inner[key] = field end
  inner.values, inner.places = copy(inner.values), copy(inner.places)
  return inner
end

-- The scope of a helper or of a constant expression, which sees nothing of the nest.
function scope.detached(at)
  return { body = at.body, depth = 1, values = {}, places = {} }
end

function scope.name(at, prefix)
  at.body.names = at.body.names + 1
  return prefix .. at.body.names
end

-- A name for the header, which many bodies share.
function scope.global(at, prefix)
  return scope.name(at, prefix .. at.body.seed .. "_")
end

function scope.define(at, template, fields)
  table.insert(at.body.header, scope.fill(template, fields))
end

function scope.add_place(at, place)
  table.insert(at.values, place)
  table.insert(at.places, place)
  return place
end

-- One use of a value or a place.
function scope.use(at, entry)
  return type(entry.text) == "string" and entry or scope.value(entry.text(at), entry.type, entry.bits)
end

-- The latest entries are the likeliest, so that what is declared is used.
function scope.recent(at, list)
  return scope.use(at, list[math.max(math.random(#list), math.random(#list))])
end

-- A function that calls one of `forms` that suits the body, and again until one gives a result.
function scope.chooser(forms)
  local all = table.move(forms.rich, 1, #forms.rich, #forms.plain + 1, copy(forms.plain))
  return function(at, ...)
    while true do
      local suiting = at.body.has_lanes and scope.chance(35) and forms.lanes or at.body.is_plain and forms.plain or all
      local result = scope.pick(suiting)(at, ...)
      if result then return result end
    end
  end
end

return scope
