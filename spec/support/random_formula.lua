-- Draws formulas from a seed, each as Lua and as Python, and asks NumPy for their values.
local kp = require "kpar"
local support = require "spec.support"
local views = require "spec.support.views"

local pick, random = views.pick, math.random

local formulas = {}

local DTYPES = { bool = "bool", i8 = "int8", u8 = "uint8", i16 = "int16", u16 = "uint16", i32 = "int32", u32 = "uint32",
  i64 = "int64", u64 = "uint64", f32 = "float32", f64 = "float64", c64 = "complex64", c128 = "complex128" }
local TYPES = { "bool", "f32", "f64", "f64", "c64", "c128", table.unpack(views.types) }
local ODD = { 0.0, -0.0, 1 / 0, -1 / 0, 0 / 0, 1e30, -1.0, 2.0 }

local function element(type)
  if type == "bool" then return random(2) == 1 end
  if type:find "^c" then return kp.complex(random(-8, 8) / 2, random(-8, 8) / 2) end -- whose products are exact
  if type:find "^f" then return random(12) == 1 and pick(ODD) or random() * 16 - 8 end
  local unused, is_signed = 64 - tonumber(type:sub(2)), type:find "^i"
  if random(4) > 1 then return random(is_signed and -9 or 0, 9) end
  local bits = pick { random(0), -1, math.mininteger, math.maxinteger }
  return is_signed and bits // (1 << unused) or bits >> unused
end

-- A term has a value here, and its text in each language.
local function term(value, lua, python) return { value = value, lua = lua, python = python } end

local function list(values) return table.concat(values, ", ") end

local Case = {}
Case.__index = Case

function Case:leaf(shape)
  local type, name = pick(TYPES), "x" .. self.seed .. "_" .. #self.inputs
  local view = kp.from(type, views.lists(shape, function() return element(type) end),
    { layout = pick { "left", "right" } })
  self.inputs[#self.inputs + 1], self.names[name] = name, view
  return term(view, name, name)
end

-- Lua's refusals are kept, since NumPy must refuse the same.
function Case:apply(lua, python, ...)
  local values, luas, pythons = {}, {}, {}
  for o, operand in ipairs { ... } do
    values[o], luas[o], pythons[o] = operand.value, "(" .. operand.lua .. ")", "(" .. operand.python .. ")"
  end
  local made, value = pcall(load("local kp, a, b, c = ... return " .. lua:format("a", "b", "c")),
    kp, table.unpack(values))
  local result = term(made and value, lua:format(table.unpack(luas)), python:format(table.unpack(pythons)))
  if made then return result end
  if not value:find "c%d+" then self.refused[#self.refused + 1] = result end -- NumPy gives complex numbers an order
  return (...)
end

local BINARY = {
  { "%s ~ %s", "%s ^ %s" }, { "kp.minimum(%s, %s) + 0", "np.minimum(%s, %s) + 0" },
  { "kp.maximum(%s, %s) + 0", "np.maximum(%s, %s) + 0" } } -- adding 0 hides which zero was chosen
for sign in ("+ - * + - * / // %% & | << >>"):gmatch "%S+" do
  BINARY[#BINARY + 1] = { "%s " .. sign .. " %s", "%s " .. sign .. " %s", real = sign == "/" or sign == "*" }
end
for name, sign in ("lt < le <= gt > ge >= eq == ne !="):gmatch "(%S+) (%S+)" do
  BINARY[#BINARY + 1] = { "kp." .. name .. "(%s, %s)", "%s " .. sign .. " %s" }
end
local UNARY = { { "-%s", "-%s" }, { "~%s", "~%s" }, { "kp.abs(%s)", "abs(%s)", real = true },
  { "kp.sqrt(%s)", "sqrt(%s)", real = true }, { "kp.isnan(%s)", "np.isnan(%s)" }, { "kp.real(%s)", "%s.real" },
  { "kp.conj(%s)", "np.conj(%s)" }, { "kp.imag(%s)", "%s.imag" }, { "%s ^ 2", "np.square(%s)", real = true },
  { "kp.isfinite(%s)", "np.isfinite(%s)" } }

-- Complex quotients, products and roots are not rounded alike everywhere.
local function is_complex(operand) return type(operand.value) == "userdata" and operand.value.type:find "^c" end

local function scalar()
  local value = pick { random(-3, 9), random(-300, 300), random(-8, 8) / 4, 0.1 }
  local text = math.type(value) == "float" and ("%.17e"):format(value) or tostring(value)
  return term(value, text, text)
end

local function smaller(shape)
  local own = { table.unpack(shape, random(2) == 1 and random(#shape) or 1) }
  for d = 1, #own do own[d] = random(5) == 1 and 1 or own[d] end
  return own
end

local grow = {}

function grow.binary(case, shape, depth)
  local a, b = case:draw(shape, depth), random(3) == 1 and scalar() or case:draw(smaller(shape), depth)
  local rule = pick(BINARY)
  if rule.real and (is_complex(a) or is_complex(b)) then rule = { "%s - %s", "%s - %s" } end
  local result = random(2) == 1 and case:apply(rule[1], rule[2], a, b) or case:apply(rule[1], rule[2], b, a)
  return result == b and a or result
end

function grow.unary(case, shape, depth)
  local a, rule = case:draw(shape, depth), pick(UNARY)
  return rule.real and is_complex(a) and a or case:apply(rule[1], rule[2], a)
end

function grow.where(case, shape, depth)
  return case:apply("kp.where(%s, %s, %s)", "np.where(%s, %s, %s)", case:draw(shape, depth),
    case:draw(smaller(shape), depth), case:draw(smaller(shape), 0))
end

function grow.astype(case, shape, depth)
  local a = case:draw(shape, depth)
  local type = pick(is_complex(a) and { "bool", "c64", "c128" } or
    a.value.type:find "^f" and { "bool", "f32", "f64" } or TYPES)
  return case:apply("%s:astype '" .. type .. "'", "%s.astype('" .. DTYPES[type] .. "')", a)
end

function grow.sub(case, shape, depth)
  local outer, luas, pythons = {}, {}, {}
  for d, extent in ipairs(shape) do
    local step, before = pick { 1, 1, 2, -1, -3 }, random(0, 2)
    local reach = (extent - 1) * math.abs(step)
    local lo, hi = before + (step < 0 and reach or 0), before + (step < 0 and -1 or reach + 1)
    outer[d], luas[d] = before + reach + 1 + random(0, 1), ("{ %d, %d, %d }"):format(lo, hi, step)
    pythons[d] = ("%d:%s:%d"):format(lo, hi < 0 and "" or hi, step)
  end
  if #shape < 3 and random(3) == 1 then
    local d, index = random(#shape + 1), random(0, 2)
    for _, each in ipairs { outer, luas, pythons } do table.insert(each, d, each == outer and 3 or index) end
  end
  return case:apply("%s:sub(" .. list(luas) .. ")", "%s[" .. list(pythons) .. "]", case:draw(outer, depth))
end

function grow.transpose(case, shape, depth)
  local axes, inner = {}, {}
  for d = 1, #shape do table.insert(axes, random(d), d - 1) end
  for d, axis in ipairs(axes) do inner[axis + 1] = shape[d] end
  return case:apply("%s:transpose { " .. list(axes) .. " }", "%s.transpose(" .. list(axes) .. ")",
    case:draw(inner, depth))
end

function grow.roll(case, shape, depth)
  local shift, axis = random(-9, 9), random(4) > 1 and random(-#shape, #shape - 1)
  return case:apply("%s:roll(" .. shift .. (axis and ", { axis = " .. axis .. " })" or ")"),
    "np.roll(%s, " .. shift .. (axis and ", " .. axis or "") .. ")", case:draw(shape, depth))
end

local GROWTHS = { "binary", "binary", "binary", "binary", "binary", "unary", "where", "astype",
  "sub", "transpose", "roll" }

-- A term of just this shape.
function Case:draw(shape, depth)
  if depth == 0 then return self:leaf(shape) end
  return grow[pick(GROWTHS)](self, shape, random(math.max(depth - 2, 0), depth - 1))
end

local REDUCTIONS = { "sum", "mean", "min", "max", "argmin", "argmax", "any", "all", "cumsum" }

local function finish(case, formula)
  local name, rank = pick(REDUCTIONS), formula.value.rank
  if random(2) == 1 or is_complex(formula) and name:find "m[ia]" then return case:apply("%s:eval()", "%s", formula) end
  local axis = (name == "cumsum" or random(3) > 1) and random(-rank, rank - 1)
  local result = case:apply("%s:" .. name .. (axis and " { axis = " .. axis .. " }" or "()"),
    "%s." .. name .. "(" .. (axis or "") .. ")", formula)
  assert(result ~= formula, formula.lua .. ":" .. name)
  if name:find "sum" or name == "mean" then -- the order of the additions is free
    result.scale = "np.nan_to_num(abs((" .. formula.python .. ") + 0j), posinf=0).max()"
  end
  return result
end

function formulas.draw(seed)
  math.randomseed(seed)
  local case, shape = setmetatable({ seed = seed, inputs = {}, names = {}, refused = {} }, Case), views.random_shape()
  if random(2) == 1 then shape = { table.unpack(shape, 1, 2) } end
  if #shape <= 2 then shape[random(#shape)] = pick { 7, 33, 70, 300 } end
  case.result = finish(case, case:draw(shape, 4))
  return case
end

local JUDGE = [[
import numpy as np
assert int(np.__version__.split(".")[0]) >= 2, "the comparison needs NumPy 2"
np.seterr(all="ignore")
def sqrt(a):
    return np.sqrt(a.astype("f4") if a.itemsize == 1 else a)
def judge(label, path, text, is_number, scale):
    got, want = np.load(path), np.asarray(eval(text))
    slack = 0 if scale is None else eval(scale) * (1e-4 if want.real.dtype == "f4" else 1e-12)
    want = want.reshape(want.shape or 1)
    if is_number:
        want = want.astype({"b": "?", "i": "i8", "u": "i8", "f": "f8", "c": "c16"}[want.dtype.kind])
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return print(label, "gives", got.dtype, got.shape, "and not", want.dtype, want.shape)
    same = (got == want) | (got != got) & (want != want)
    if want.dtype.kind in "fc" and scale:
        same |= abs(got - want) <= slack
    elif want.dtype.kind == "f" and "m" not in text.rpartition(").")[2]:
        same &= (np.signbit(got) == np.signbit(want)) | (got != got)
    if not same.all():
        print(label, "gives", got[~same][:4], "and not", want[~same][:4])
def refuses(label, text):
    try:
        eval(text)
        print(label, "is refused, but not by NumPy")
    except (TypeError, OverflowError):
        pass
]]

local function as_view(value)
  if type(value) == "boolean" then return kp.from("bool", { value }) end
  if math.type(value) then return kp.from(math.type(value) == "float" and "f64" or "i64", { value }) end
  return getmetatable(value).__name == "kpar.complex" and kp.from("c128", { value }) or value
end

-- Returns a line for each disagreement.
function formulas.judge(cases)
  local folder, lines = support.temp_dir(), { JUDGE }
  for _, case in ipairs(cases) do
    for name, view in pairs(case.names) do
      view:save(("%s/%s.npy"):format(folder, name))
      lines[#lines + 1] = ("%s = np.load('%s.npy')"):format(name, name)
    end
    local result, label = case.result, "seed " .. case.seed .. ": "
    local view = as_view(result.value)
    view:save(("%s/%d.npy"):format(folder, case.seed))
    lines[#lines + 1] = ("judge(%q, '%d.npy', %q, %s, %s)"):format(label .. result.lua, case.seed, result.python,
      view == result.value and "False" or "True", result.scale and ("%q"):format(result.scale) or "None")
    for _, each in ipairs(case.refused) do
      lines[#lines + 1] = ("refuses(%q, %q)"):format(label .. each.lua, each.python)
    end
  end
  local output, status = support.run({ "python3", "-W", "ignore", "-" },
    { cwd = folder, stdin = table.concat(lines, "\n"), env = { PYTHONPATH = support.root .. "/build/numpy" } })
  assert(status == 0, output)
  return output
end

return formulas
