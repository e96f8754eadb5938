-- NumPy's transforms. This checks the call, and copies what an engine cannot take as it is.
---@type kpar, kpar.Extension
local kp, native = ...
local fail, describe, concat, unpack = native.fail, native.describe, table.concat, table.unpack
local recorder = native.recorder

---@alias kpar.fft.Kind "forward"|"inverse"|"from real"|"to real"

---See engine.h. Axes count from 1 here. `submit` names the array that it cannot take, if any, and then does nothing.
---@class kpar.fft.Engine
---@field takes_any_axes boolean
---@field prepare fun(space: string, kind: kpar.fft.Kind, single: boolean, shape: integer[], axes: integer[]): userdata
---@field submit fun(plan: userdata, input: kpar.View, output: kpar.View): "input"|"output"|nil

---@class kpar.fft.Job
---@field kind kpar.fft.Kind
---@field space string
---@field engine kpar.fft.Engine
---@field is_single boolean
---@field shape integer[] of the real array, where one is
---@field axes integer[]
---@field plan? userdata once it has run without a copy

local MAX_PLANS, MAX_GPU_AXES = 32, 3
local SINGLE = { f32 = true, c64 = true, f16 = true, bf16 = true }
local KEPT_OPTIONS = { out = true, n = true, axis = true, norm = true } -- a list may be changed between calls

local plans, plan_count = {}, 0
---@type table<string, kpar.View> copies of inputs, which serve again until the next collection
local stages = setmetatable({}, { __mode = "v" })

---@type table<kpar.View, table> for each `out`, the last call that wrote it, if that needed no copy
local calls = setmetatable({}, { __mode = "k" })
local WEAK = { __mode = "v" }

---@type table<string, kpar.fft.Engine> by space
local engines = setmetatable({}, {
  __index = function(known, space)
    local is_gpu = space == "cuda" or space:find "^cuda:"
    known[space] = is_gpu and native.library("kpar.cufft", "cuFFT", "libcufft11, or NVIDIA's toolkit") or
      native.library("kpar.fftw", "FFTW", "libfftw3-dev")
    return known[space]
  end,
})

---@param shape integer[]
---@return string
local function shape_text(shape) return "{" .. concat(shape, ", ") .. "}" end

---@param a integer[]
---@param b integer[]
---@return boolean
local function same(a, b)
  for d = 1, math.max(#a, #b) do
    if a[d] ~= b[d] then return false end
  end
  return true
end

---@param value any
---@param what string
---@return integer
local function integer(value, what)
  return math.type(value) and math.tointeger(value) or fail("%s must be an integer, not %s", what, describe(value))
end

---The type and shape of a job's input or output.
---@param job kpar.fft.Job
---@param is_input boolean
---@return kpar.Type
---@return integer[]
local function side(job, is_input)
  local kind, shape = job.kind, job.shape
  if kind == (is_input and "from real" or "to real") then return job.is_single and "f32" or "f64", shape end
  if kind == "from real" or kind == "to real" then
    local last = job.axes[#job.axes]
    shape = { unpack(shape) }
    shape[last] = shape[last] // 2 + 1
  end
  return job.is_single and "c64" or "c128", shape
end

---@param job kpar.fft.Job
---@return userdata plan
---@return string key
local function plan_for(job)
  local key = job.space .. job.kind .. (job.is_single and "4" or "8") ..
    ("j"):rep(#job.shape):pack(unpack(job.shape)) .. string.char(#job.shape, unpack(job.axes)) .. #job.axes
  if not plans[key] then
    if plan_count == MAX_PLANS then plans, plan_count = {}, 0 end
    plans[key], plan_count = job.engine.prepare(job.space, job.kind, job.is_single, job.shape, job.axes), plan_count + 1
  end
  return plans[key], key
end

---A copy of `x`, converted, and cut or padded with zeros. A graph has its own, since its steps may change places.
---@param job kpar.fft.Job
---@param key string
---@param x any
---@return kpar.View
local function stage(job, key, x)
  local type, shape = side(job, true)
  local kept, common, is_padded = recorder.is_recording() and {} or stages, {}, false
  local copy = kept[key] or recorder.view(type, shape)
  kept[key] = copy
  for d, extent in ipairs(x.shape) do
    common[d], is_padded = { 0, math.min(extent, shape[d]) }, is_padded or extent < shape[d]
  end
  if is_padded then copy:assign(0) end
  local part <close> = copy:sub(unpack(common))
  part:assign(x:sub(unpack(common)))
  return copy
end

---@param job kpar.fft.Job
---@param plan userdata
---@param key string
---@param is_given boolean whether the input is the script's own view
---@param input kpar.View of the job's type and shape
---@param out kpar.View
local function execute(job, plan, key, is_given, input, out)
  local engine, space, output = job.engine, job.space, out
  local unfit = engine.submit(plan, input:to(space), output:to(space))
  if not unfit and is_given then job.plan = plan end
  if unfit == "output" then
    output = kp.view(out.type, out.shape)
    unfit = engine.submit(plan, input, output:to(space))
  end
  if unfit then assert(not engine.submit(plan, stage(job, key, input):to(space), output)) end
  if output ~= out then
    out:assign(output)
    output:free()
  end
end

---@param job kpar.fft.Job
---@param x any a view or formula
---@param out kpar.View
local function submit(job, x, out)
  local plan, key = plan_for(job)
  local type, shape = side(job, true)
  local spoils = job.kind == "to real" and (#job.axes > 1 or not job.engine.takes_any_axes)
  local is_direct = not spoils and x.type == type and same(x.shape, shape)
  local input = is_direct and x:eval() or stage(job, key, x)
  recorder.step("transform", "computes", spoils and 4 or 5, execute, job, plan, key, input == x, input, out)
end

---@param job kpar.fft.Job
---@param kind kpar.fft.Kind
---@param shape integer[]
---@param axes integer[]
---@return kpar.fft.Job
local function derive(job, kind, shape, axes)
  return { kind = kind, shape = shape, axes = axes, space = job.space, engine = job.engine, is_single = job.is_single }
end

---For an engine that takes only the last axes: moves the job's there.
---@param job kpar.fft.Job
---@param x any
---@param out kpar.View
local function submit_transposed(job, x, out)
  local rank, is_along, order, shape, axes = #job.shape, {}, {}, {}, {}
  for a, axis in ipairs(job.axes) do is_along[axis], axes[a] = true, rank - #job.axes + a end
  for d = 1, rank do order[#order + 1] = not is_along[d] and d - 1 or nil end
  for _, axis in ipairs(job.axes) do order[#order + 1] = axis - 1 end
  for d, from in ipairs(order) do shape[d] = job.shape[from + 1] end
  submit(derive(job, job.kind, shape, axes), x:transpose(order), out:transpose(order))
end

---@param job kpar.fft.Job
---@param x any
---@param out kpar.View
local function run(job, x, out)
  if job.engine.takes_any_axes then return submit(job, x, out) end
  local count = #job.axes
  if count <= MAX_GPU_AXES then return submit_transposed(job, x, out) end
  local is_inverse = job.kind == "inverse" or job.kind == "to real"
  local type, spectrum = side(job, is_inverse)
  local last = derive(job, job.kind, job.shape, { unpack(job.axes, count - MAX_GPU_AXES + 1) })
  local others = { unpack(job.axes, 1, count - MAX_GPU_AXES) }
  local rest = derive(job, is_inverse and "inverse" or "forward", spectrum, others)
  local between <close> = recorder.view(type, spectrum)
  run(is_inverse and rest or last, x, between)
  run(is_inverse and last or rest, between, out)
end

---@param value any
---@param what string
---@return any[]
local function list(value, what)
  if type(value) ~= "table" or #value == 0 then fail("%s must be a list of integers, not %s", what, describe(value)) end
  return value
end

---@param given any[]
---@param shape integer[]
---@return integer[]
local function read_axes(given, shape)
  local axes, rank = {}, #shape
  for a = 1, #given do
    local axis = integer(given[a], "an axis")
    if axis < -rank or axis >= rank then fail("the shape %s has no axis %d", shape_text(shape), axis) end
    axes[a] = axis % rank + 1
    for b = 1, a - 1 do
      if axes[b] == axes[a] then fail("axis %d is given twice", axis % rank) end
    end
  end
  return axes
end

---@param kind kpar.fft.Kind
---@param x any
---@param given any[] the axes
---@param lengths any[] for each of them, where the script gives one
---@return kpar.fft.Job
local function make_job(kind, x, given, lengths)
  local shape, space = x.shape, kp.space()
  local axes = read_axes(given, shape)
  for a, axis in ipairs(axes) do
    if lengths[a] ~= nil then
      shape[axis] = integer(lengths[a], "a length")
    elseif kind == "to real" and a == #axes then
      shape[axis] = 2 * (shape[axis] - 1)
    end
    if shape[axis] < 1 then fail("a transform needs at least 1 point along axis %d, not %d", axis - 1, shape[axis]) end
  end
  return { kind = kind, shape = shape, axes = axes, space = space, engine = engines[space], is_single = SINGLE[x.type] }
end

---@param job kpar.fft.Job
---@param norm any
---@return number
local function scale_of(job, norm)
  local points, is_inverse = 1.0, job.kind == "inverse" or job.kind == "to real"
  for _, axis in ipairs(job.axes) do points = points * job.shape[axis] end
  if norm == "ortho" then return 1 / math.sqrt(points) end
  if norm ~= nil and norm ~= "backward" and norm ~= "forward" then
    fail("norm must be one of backward, ortho, forward, not %s", describe(norm))
  end
  return is_inverse == (norm ~= "forward") and 1 / points or 1
end

---Runs a call again if it was the last to write its `out`: checking a small transform costs more than doing it.
---@param name string
---@param x any
---@param options any
---@return kpar.View?
local function repeat_call(name, x, options)
  local call = type(options) == "table" and calls[options.out]
  if not call or call.name ~= name or x == nil or call.x ~= x or call.space ~= kp.space() then return nil end
  local count, plan, out = 0, call.plan, options.out
  for key, value in next, options do
    if call[key] ~= value or not KEPT_OPTIONS[key] then return nil end
    count = count + 1
  end
  if count ~= call.count or not plan or recorder.is_recording() or engines[call.space].submit(plan, x, out) then
    return nil
  end
  return call.scale == 1 and out or out:assign(out * call.scale)
end

---@param name string
---@param job kpar.fft.Job
---@param x any
---@param options table
---@param scale number
local function keep_call(name, job, x, options, scale)
  local call = { name = name, x = x, space = job.space, plan = job.plan, scale = scale, count = 0 }
  for key, value in next, options do call[key], call.count = value, call.count + 1 end
  calls[options.out] = setmetatable(call, WEAK)
end

---@param name string
---@param job kpar.fft.Job
---@param x any
---@param options table
---@return kpar.View
local function transform(name, job, x, options)
  local scale, out, type, shape = scale_of(job, options.norm), options.out, side(job, false)
  if out == nil then
    out = recorder.view(type, shape)
  elseif describe(out) ~= "a kpar.view" then
    fail("out must be a view, not %s", describe(out))
  elseif out.type ~= type or not same(out.shape, shape) then
    fail("the result is %s %s, and out is %s %s", type, shape_text(shape), out.type, shape_text(out.shape))
  end
  if recorder.is_recording() then recorder.locate(out, true) end
  if #out == 0 then return out end
  run(job, x, out)
  if job.plan and options.out then keep_call(name, job, x, options, scale) end
  return scale == 1 and out or out:assign(out * scale)
end

---@param name string
---@param kind kpar.fft.Kind
---@param x any
local function check_input(name, kind, x)
  if not native.is_array(x) then fail("%s takes a view or a formula, not %s", name, describe(x)) end
  if kind == "from real" and x.type:find "^c" then fail("%s takes real values, not %s", name, x.type) end
end

local fft = {}

for name, kind in pairs { fft = "forward", ifft = "inverse", rfft = "from real", irfft = "to real" } do
  fft[name] = function(x, options)
    local repeated = repeat_call(name, x, options)
    if repeated then return repeated end
    check_input(name, kind, x)
    options = native.options(options, "n", "axis", "norm", "out")
    local axis = options.axis == nil and -1 or options.axis
    return transform(name, make_job(kind, x, { axis }, { options.n }), x, options)
  end

  fft[name .. "n"] = function(x, options)
    local repeated = repeat_call(name .. "n", x, options)
    if repeated then return repeated end
    check_input(name .. "n", kind, x)
    options = native.options(options, "s", "axes", "norm", "out")
    local s, axes, lengths = options.s == nil and {} or list(options.s, "s"), {}, {}
    local count = #s > 0 and #s or x.rank
    for a = 1, count do axes[a] = a - count - 1 end
    if options.axes ~= nil then axes = list(options.axes, "axes") end
    if #s > 0 and #s ~= #axes then fail("s has %d lengths, for %d axes", #s, #axes) end
    for a, axis in ipairs(read_axes(axes, x.shape)) do
      lengths[a] = s[a] == -1 and x:extent(axis - 1) or s[a]
    end
    return transform(name .. "n", make_job(kind, x, axes, lengths), x, options)
  end
end

---@param n any
---@param options any
---@param is_real boolean
---@return kpar.View
local function frequencies(n, options, is_real)
  local d = native.options(options, "d").d
  if d == nil then d = 1 end
  n = integer(n, "n")
  if n < 1 then fail("n must be at least 1, not %d", n) end
  if (type(d) ~= "number" and not native.is_cell(d)) or d == 0 then
    fail("d must be a number other than 0, not %s", describe(d))
  end
  local f = recorder.view("f64", is_real and n // 2 + 1 or n)
  kp.parallel_for(#f, { f = f, n = n, positive = is_real and n or (n + 1) // 2, step = 1 / (n * 1.0 * d) },
    "f(i) = (i < positive ? i : i - n) * step;")
  return f
end

function fft.fftfreq(n, options) return frequencies(n, options, false) end
function fft.rfftfreq(n, options) return frequencies(n, options, true) end

return fft
