-- What the harnesses share. Each returns a function that takes any string, and fails only if it finds a fault.
local kp = require "kpar"

local common = {}

local files = setmetatable({}, {
  __gc = function(self)
    for _, path in pairs(self) do os.remove(path) end
  end,
})

-- The path of a temporary file with this ending. It holds `content`, or does not exist.
function common.file(ending, content)
  files[""] = files[""] or os.tmpname()
  files[ending] = files[""] .. ending
  os.remove(files[ending])
  if content then
    local file <close> = assert(io.open(files[ending], "wb"))
    assert(file:write(content))
  end
  return files[ending]
end

-- The result of a call, or nil if the library refuses it, which it must do with a message.
function common.try(action, ...)
  local succeeded, result = pcall(action, ...)
  if succeeded then return result end
  assert(type(result) == "string" and not result:find "attempt to", result)
end

common.arguments = {
  x = kp.view("f64", 64), y = kp.view("f64", 64), a = kp.view("f32", { 4, 5 }), c = kp.view("i32", 8),
  r = kp.readonly(kp.view("i64", 8)), n = 7, m = -3, h = 0.5, N = kp.const(4), T = kp.type "f32",
}

common.spaces = { "openmp", "cudasim", "serial" }

-- Plans a body and generates its C, its CUDA and its checked C, or just that of one of those spaces.
function common.emit(policy, body, only)
  for _, space in ipairs(only and { only } or common.spaces) do
    kp.set_check(space == "serial")
    local placed = common.try(policy.with, policy, { space = space })
    if placed then common.try(kp.source, placed, common.arguments, body) end
  end
  kp.set_check(false)
end

return common
