-- C text, through the front end, the planner and the emitters. An input is HEADER @ STATEMENTS @ EXPRESSION @ FILE.
local kp = require "kpar"
local common = require "spec.fuzz.common"

local function flat_source(header, code)
  return common.try(kp.source, kp.range { 8, space = "serial" }, common.arguments, { header = header, code })
end

-- What C is accepted does not depend on how its lines end.
local function check_line_ends(header, code)
  if (header .. code):find "\r" then return end
  local as_saved = flat_source((header:gsub("\n", "\r\n")), (code:gsub("\n", "\r\n")))
  assert(not flat_source(header, code) == not as_saved, "CRLF changes whether it is accepted")
end

return function(data)
  if data:find "include" then data = data:gsub("/", " ") end -- so that it reads no files but those beside this one
  local header, code, expression, file = data:gsub("\0", " "):match "([^@]*)@?([^@]*)@?([^@]*)@?(.*)"
  local headers = { file ~= "" and ('#include "%s"'):format(common.file(".h", file)) or "", header }
  -- The length picks one use of the text, since generating source takes far longer than parsing.
  local space, use = common.spaces[#data % 3 + 1], #data // 3 % 5
  if use == 0 then return check_line_ends(header, code) end
  if use <= 2 then
    local body = { header = headers, [use == 1 and "reduce" or "scan"] = kp.sum "acc", code }
    return common.emit(kp.range { 8 }, body, space)
  end
  common.emit(kp.team { 2, team_size = 4 }, { header = headers, reduce = kp.sum "acc",
    kp.scratch("s", "f64", 8), kp.private("p", "f64", 2), kp.var("v", "i64", 0),
    kp.let("e", expression ~= "" and expression or 1),
    kp.team_thread_range("i", "e") { code },
  }, space)
end
