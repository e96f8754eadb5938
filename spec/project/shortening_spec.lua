-- The library's copies of its Lua and its preludes are shortened, and must mean what the files do.
local support = require "spec.support"

-- A text is either packed under one name, or plain under another.
local function embedded(packed, symbol)
  local path = ("%s/embedded/kpar_unpack_%s.txt"):format(support.build, packed)
  if support.exists(path) then return support.read(path) end
  local source = support.read(("%s/embedded/%s.c"):format(support.build, symbol))
  return load("return " .. source:match '".*"')()
end

local function each_file(pattern, check)
  local count = 0
  for path in support.run { "sh", "-c", "ls " .. pattern }:gmatch "%S+" do
    count = count + 1
    check(path, path:match "([^/]*)%.%a+$")
  end
  assert.is_true(count > 1)
end

describe("the library's copy", function()
  it("of a Lua file compiles to the same code, on the same lines", function()
    local function compiled(source) return string.dump(assert(load(source, "=it"))) end
    each_file("lua/formula/*.lua lua/sort/*.lua", function(path, name)
      if name == "native" then return end
      name = path:match "^lua/(%a+)" .. "_" .. name
      local whole, short = support.read(path), embedded(name, "kpar_" .. name .. "_source")
      assert(#short < #whole and compiled(short) == compiled(whole), path)
    end)
  end)

  it("of a prelude lacks only lines of comment and the padding before backslashes", function()
    each_file("*/*/prelude/*", function(path, name)
      local whole = ("\n" .. support.read(path)):gsub("\n *//[^\n]*", "\n"):gsub(" +\\\n", " \\\n")
      assert(whole:sub(2) == embedded(name, "kpar_prelude_" .. name), path)
    end)
  end)
end)
