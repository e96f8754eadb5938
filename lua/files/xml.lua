-- Text and numbers in XML.
---@type kpar, kpar.files.Native
local _, native = ...

local ESCAPES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&apos;", ["\t"] = "&#9;",
  ["\n"] = "&#10;", ["\r"] = "&#13;" }

---@class kpar.files.Xml
local xml = {}

---@param text any
---@param what string
---@return string
function xml.text(text, what)
  if type(text) ~= "string" then native.fail("%s must be a string, not %s", what, native.describe(text)) end
  if not utf8.len(text) or text:find "[\0-\8\11\12\14-\31]" or text:find "\xEF\xBF[\xBE\xBF]" then
    native.fail("%s must be UTF-8 without control characters", what)
  end
  return (text:gsub("[&<>\"'\t\n\r]", ESCAPES))
end

---@param format string for one number
---@param number number
---@return string # with a decimal point, whatever the locale
function xml.number(format, number) return (format:format(number):gsub("[^-+0-9e]+", ".")) end

return xml
