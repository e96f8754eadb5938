-- VTK's ImageData, with the arrays as point data, appended raw.
---@type kpar, kpar.files.Native, kpar.files.Xml
local kp, native, xml = ...
local fail, concat = native.fail, table.concat

local TYPES = { i8 = "Int8", u8 = "UInt8", i16 = "Int16", u16 = "UInt16", i32 = "Int32", u32 = "UInt32", i64 = "Int64",
  u64 = "UInt64", f32 = "Float32", f64 = "Float64", bool = "UInt8", c64 = "Float32", c128 = "Float64" }
local PARTS = ' NumberOfComponents="2" ComponentName0="real" ComponentName1="imag"'

---@param given any one number for every axis, or a list with one for each
---@param what string
---@param rank integer
---@param default number
---@return string
local function triple(given, what, rank, default)
  if type(given) == "table" and (#given < rank or #given > 3) then
    fail("%s has %d numbers, and the arrays have rank %d", what, #given, rank)
  end
  local texts = {}
  for d = 1, 3 do
    local value = given
    if type(given) == "table" then value = given[d] elseif d > rank then value = nil end
    if value == nil then value = default end
    if type(value) ~= "number" or value - value ~= 0 or (what == "spacing" and value <= 0) then
      fail("%s takes %s numbers, not %s", what, what == "spacing" and "positive" or "finite", native.describe(value))
    end
    texts[d] = xml.number("%.17g", value)
  end
  return concat(texts, " ")
end

---@param entries kpar.files.Entry[]
---@return integer[]
local function common_shape(entries)
  if #entries == 0 then fail "a .vti file needs an array" end
  local first, shape = entries[1].name, entries[1].view.shape
  for _, entry in ipairs(entries) do
    local own = concat(entry.view.shape, ", ")
    if entry.view.rank < 2 or entry.view.rank > 3 or #entry.view == 0 then
      fail("a .vti file takes arrays of rank 2 or 3 with elements, and %s has the shape {%s}", entry.name, own)
    elseif own ~= concat(shape, ", ") then
      fail("the arrays of a .vti file have one shape: %s has {%s}, and %s {%s}", first, concat(shape, ", "),
        entry.name, own)
    end
  end
  return shape
end

---@param entries kpar.files.Entry[]
---@param options table
---@return string
local function header(entries, options)
  local shape, offset = common_shape(entries), 0
  local extent = ("0 %d 0 %d 0 %d"):format(shape[1] - 1, shape[2] - 1, (shape[3] or 1) - 1)
  local lines = {
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<VTKFile type="ImageData" version="1.0" byte_order="LittleEndian" header_type="UInt64">',
    ('<ImageData WholeExtent="%s" Origin="%s" Spacing="%s">'):format(extent,
      triple(options.origin, "origin", #shape, 0), triple(options.spacing, "spacing", #shape, 1)),
    ('<Piece Extent="%s">'):format(extent),
    ('<PointData Scalars="%s">'):format(xml.text(entries[1].name, "a name")),
  }
  for _, entry in ipairs(entries) do
    local type = entry.view.type
    lines[#lines + 1] = ('<DataArray type="%s" Name="%s"%s format="appended" offset="%d"/>'):format(TYPES[type],
      xml.text(entry.name, "a name"), type:find "^c" and PARTS or "", offset)
    offset = offset + 8 + native.measure(entry.view)
  end
  return concat(lines, "\n") .. '\n</PointData>\n</Piece>\n</ImageData>\n<AppendedData encoding="raw">\n_'
end

---@param path string
---@param entries kpar.files.Entry[]
---@param options any
return function(path, entries, options)
  for _, entry in ipairs(entries) do
    if not TYPES[entry.view.type] then entry.view = kp.view("f32", entry.view.shape):assign(entry.view) end
  end
  local text = header(entries, native.options(options, "spacing", "origin"))
  native.replace(path, function(stream)
    native.put(stream, text)
    for _, entry in ipairs(entries) do
      local view = entry.view
      local bytes, _, is_left = native.measure(view)
      local copy <close> = not is_left and kp.view(view.type, view.shape, { layout = "left" }) or nil -- x is fastest
      if copy then kp.deep_copy(copy, view) end
      native.put(stream, ("<I8"):pack(bytes))
      native.put(stream, copy or view)
    end
    native.put(stream, "\n</AppendedData>\n</VTKFile>\n")
  end)
end
