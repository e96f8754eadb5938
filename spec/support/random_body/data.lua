-- The arguments of random bodies. Every view of a type starts with the same elements, however many of them it has.
local nest = require "spec.support.random_body.nest"
local scope = require "spec.support.random_body.scope"

local data = { h = 0.7, small = -3, K = 5, elements = {} }

data.formats = { i8 = "i1", u8 = "I1", i16 = "i2", u16 = "I2", i32 = "i4", u32 = "I4", i64 = "i8", u64 = "i8",
  f32 = "f",
  f64 = "d" }

local function draw(type)
  if scope.is_float(type) then return scope.chance(15) and math.random(-2, 2) + 0.0 or (math.random() - 0.4) * 50 end
  local width = scope.width(type)
  local bits = scope.pick { math.random(-2, 9), math.random(0, 140), math.random(0), math.random(0),
    (1 << width - 1) - math.random(0, 1) }
  return (string.unpack(data.formats[type], string.pack("i8", bits)))
end

math.randomseed(0)
for _, type in ipairs(scope.types) do
  local elements = {}
  for e = 1, nest.MAX_ROWS * nest.MAX_COLUMNS do
    elements[e] = string.unpack(data.formats[type], string.pack(data.formats[type], draw(type)))
  end
  data.elements[type] = elements
end

-- `earlier(i)` is at most i, so it is an index whatever n is. `counts` must not overflow.
data.elements.earlier = {}
for e = 1, nest.MAX_ROWS do data.elements.earlier[e] = math.random(0, e - 1) end

local function view(name, type, rank, elements)
  return { name = name, type = type, rank = rank, elements = elements or type }
end

data.inputs = { view("matrix", "f64", 2), view("earlier", "i32", 1, "earlier") }
for _, type in ipairs(scope.types) do table.insert(data.inputs, view("x_" .. type, type, 1)) end

function data.outputs(body)
  local rank = body.kind == "flat" and 1 or 2
  return { view(body.output, body.type, body.rank), view("integers", "u64", rank), view("reals", "f64", rank),
    view("counts", "i32", 1, "earlier"), view("sums", "u64", 1), view("peaks", "i64", 1),
      view("flags", "u32", 1, "earlier") }
end

function data.shape(body, spec)
  return spec.rank == 1 and { body.n } or { body.n, body.m }, spec.rank == 1 and body.n or body.n * body.m
end

-- The variables of the reducers, in the order of a launch's results.
data.results = { view("sum", "u64"), view("total", "f64"), view("top", "i32"), view("lo", "f64"), view("at", "i64") }

return data
