-- The fuzzer's harnesses, without the fuzzer: on their seeds, and on seeded changes to those.
local seeds = assert(loadfile "spec/fuzz/seeds.lua")()

local function changed(text)
  for _ = 1, math.random(6) do
    local at, from = math.random(0, #text), math.random(#text + 1)
    local piece = math.random(2) == 1 and string.char(math.random(0, 255)) or text:sub(from, from + math.random(0, 8))
    text = text:sub(1, at) .. piece .. text:sub(at + math.random(3))
  end
  return text
end

describe("the harness", function()
  for name, inputs in pairs(seeds) do
    it(name .. " finds no fault", function()
      local harness = require("spec.fuzz." .. name)
      math.randomseed(1)
      for round = 0, 100 do
        for _, seed in ipairs(inputs) do
          local input = round == 0 and seed or changed(seed)
          local succeeded, fault = pcall(harness, input)
          assert(succeeded, ("%s on %q"):format(fault, input))
        end
      end
    end)
  end
end)
