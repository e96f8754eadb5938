-- Compares seeded random transforms with the definition, summed in Lua. Returns how many it has compared.
local kp, fft = require "kpar", require "kpar.fft"

local function each_index(shape, visit, ...)
  local d = select("#", ...) + 1
  if d > #shape then return visit { ... } end
  local at = { ... }
  for i = 0, shape[d] - 1 do
    at[d] = i
    each_index(shape, visit, table.unpack(at))
  end
end

local function by_definition(x, axes, lengths, k)
  local sum = kp.complex(0, 0)
  each_index(x.shape, function(j)
    local angle, is_along = 0, {}
    for a, axis in ipairs(axes) do
      if j[axis + 1] >= lengths[a] then return end
      angle, is_along[axis + 1] = angle - 2 * math.pi * j[axis + 1] * k[axis + 1] / lengths[a], true
    end
    for d = 1, #j do
      if not is_along[d] and j[d] ~= k[d] then return end
    end
    sum = sum + x:get(table.unpack(j)) * kp.complex(math.cos(angle), math.sin(angle))
  end)
  return sum
end

local function check(got, want, type)
  local difference = kp.complex(0, 0) + got - want
  assert(math.abs(difference.re) + math.abs(difference.im) < ((type == "f32" or type == "c64") and 1e-4 or 1e-12),
    ("%s, not %s"):format(got, want))
end

local function compare(type, shape, axes, lengths)
  local x, is_real = kp.view(type, shape), type:find "^f"
  each_index(shape, function(j)
    j[#j + 1] = is_real and math.random() or kp.complex(math.random(), math.random())
    x:set(table.unpack(j))
  end)
  local original, options = x:clone(), { s = lengths, axes = axes }
  local spectrum = (is_real and fft.rfftn or fft.fftn)(x, options)
  local back = (is_real and fft.irfftn or fft.ifftn)(spectrum, options)
  assert(back.type == type)
  each_index(spectrum.shape, function(k)
    check(spectrum:get(table.unpack(k)), by_definition(original, axes, lengths, k), type)
  end)
  each_index(back.shape, function(j)
    local is_inside, value = pcall(x.get, x, table.unpack(j))
    check(back:get(table.unpack(j)), is_inside and value or 0, type)
  end)
end

local CASES = {
  { "c128", { 12 }, { 0 }, { 12 } }, { "f64", { 9 }, { 0 }, { 9 } }, { "f32", { 6 }, { 0 }, { 10 } },
  { "c64", { 7 }, { 0 }, { 5 } }, { "f64", { 4, 5 }, { 1, 0 }, { 5, 4 } }, { "f64", { 3, 4 }, { 1 }, { 4 } },
  { "c128", { 4, 3 }, { 0 }, { 4 } }, { "f64", { 2, 3, 2, 3 }, { 0, 1, 2, 3 }, { 2, 3, 3, 3 } },
}

math.randomseed(1)
for _, case in ipairs(CASES) do compare(table.unpack(case)) end
return #CASES
