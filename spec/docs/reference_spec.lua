local kp = require "kpar"
local support = require "spec.support"

describe("the reference", function()
  local definitions = {}
  for n, name in ipairs(support.list "lua/api") do definitions[n] = support.read("lua/api/" .. name) end
  local manual = dofile "lua/runner/manual.lua" (table.concat(definitions))
  local page = manual.page()

  it("is up to date", function()
    assert.is_true(support.read "docs/reference.md" == page .. "\n", "docs/reference.md is stale: run ./dev reference")
  end)

  it("holds every entry, and every type that one names", function()
    for name in pairs(manual.entries) do assert.is_truthy(page:find("### `" .. name, 1, true), name) end
    for name in page:gmatch "kpar%.%u%a+" do assert.is_table(manual.entries[name], name) end
  end)

  local present = {}
  for name in pairs(kp) do present["kp." .. name] = true end
  for name in pairs(require "kpar.fft") do present["fft." .. name] = true end
  for class, metatable in pairs(debug.getregistry()) do
    local kind = type(metatable) == "table" and tostring(class):match "^kpar%.(%a+)$"
    local index = kind and metatable.__index
    local methods = type(index) == "function" and select(2, debug.getupvalue(index, 2)) or index
    for name in pairs(methods or {}) do present[kind .. ":" .. name] = true end
  end
  for name in pairs(manual.entries) do -- one entry serves both views and formulas
    local method = name:match "^array:(.*)" or name:match "^view:(.*)"
    if method and present["formula:" .. method] and present["view:" .. method] then
      present["formula:" .. method], present["view:" .. method] = nil, nil
      present[name] = true
    end
  end

  it("has an entry for each function and method", function()
    assert.is_true(present["view:get"])
    for name in pairs(present) do assert.is_table(manual.entries[name], name .. " needs an entry in lua/api/") end
  end)

  it("has no entry for one that does not exist", function()
    local elsewhere = { kpar = true, mpi = true, request = true, domain = true } -- types, and what MPI's spec checks
    for name in pairs(manual.entries) do assert.is_truthy(present[name] or elsewhere[name:match "^%a+"], name) end
  end)
end)
