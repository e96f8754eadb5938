-- Files of several arrays: checks what a script saves, and hands it to the format.
---@type kpar, kpar.files.Native, kpar.files.Xml, function, function
local kp, native, _, save_vti, plot = ...
local fail, describe = native.fail, native.describe

---@class kpar.files.Native: kpar.Extension
---@field replace fun(path: string, write: fun(stream: lightuserdata)) a failure leaves the old file whole
---@field put fun(stream: lightuserdata, data: string|kpar.View) the view has no gaps
---@field measure fun(view: kpar.View): integer, boolean, boolean its bytes, and whether it is packed right, and left

---@class kpar.files.Entry
---@field name string after those of its groups, with slashes between
---@field view any a view, or nil for a group

local MAX_DEPTH = 32
local LIBRARIES = { npz = { "libzip", "libzip-dev" }, hdf5 = { "HDF5", "libhdf5-dev" } }
local FORMATS = { npz = "npz", h5 = "hdf5", hdf5 = "hdf5", vti = "vti" }

---@param format string
---@return table
local function module_of(format) return native.library("kpar." .. format, table.unpack(LIBRARIES[format])) end

---@param arrays table
---@param format string
---@return string[]
local function sorted_names(arrays, format)
  local names = {}
  for name in pairs(arrays) do
    if type(name) ~= "string" or name == "" or name:find "\0" or not utf8.len(name) then
      fail("an array's name must be text in UTF-8, as in { u = u }, not %s", describe(name))
    elseif format == "hdf5" and (name == "." or name:find "/") then
      fail("%s cannot be a name in an .h5 file, where a nested table makes a group", describe(name))
    end
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---@param entries kpar.files.Entry[]
---@param arrays table
---@param format string
---@param prefix string
---@param depth integer
---@return kpar.files.Entry[]
local function gather(entries, arrays, format, prefix, depth)
  if depth > MAX_DEPTH then fail("groups nest at most %d deep, and cannot hold themselves", MAX_DEPTH) end
  for _, key in ipairs(sorted_names(arrays, format)) do
    local name, value = prefix .. key, arrays[key]
    if native.is_array(value) then
      entries[#entries + 1] = { name = name, view = value:eval() }
    elseif type(value) == "table" and format == "hdf5" then
      entries[#entries + 1] = { name = name, view = nil }
      gather(entries, value, format, name .. "/", depth + 1)
    else
      fail("%s must be a view or a formula, not %s%s", name, describe(value),
        type(value) == "table" and ": only an .h5 file has groups" or "")
    end
  end
  return entries
end

---@param entry kpar.files.Entry
---@param takes_left boolean
local function pack(entry, takes_left)
  local view = entry.view
  if view.type == "bf16" then fail("cannot save %s: the format has no bf16, so convert it with astype", entry.name) end
  local _, is_right, is_left = native.measure(view)
  if is_right or (is_left and takes_left) then return end
  entry.view = kp.view(view.type, view.shape)
  kp.deep_copy(entry.view, view)
end

local files = { plot = plot }

---@param path string
---@param arrays any
---@param options any
function files.save(path, arrays, options)
  local format = FORMATS[path:lower():match "%.(%w+)$"]
  if not format then fail("cannot save %s: the name must end in .npz, .h5 or .vti; see also view:save", path) end
  if type(arrays) ~= "table" then fail("save takes a table of arrays, as in { u = u }, not %s", describe(arrays)) end
  local entries = gather({}, arrays, format, "", 0)
  if format == "vti" then return save_vti(path, entries, options) end
  native.options(options)
  for _, entry in ipairs(entries) do
    if entry.view then pack(entry, format == "npz") end
  end
  module_of(format).save(path, entries)
end

---@param path string
---@param name any
---@param format string
---@param read_npy function makes a view from a kpar_input
---@return any
function files.load(path, name, format, read_npy)
  if name ~= nil and (type(name) ~= "string" or name:find "\0") then
    fail("an array's name must be a string, not %s", describe(name))
  end
  return module_of(format).load(path, name, format == "npz" and read_npy or kp.view)
end

return files
