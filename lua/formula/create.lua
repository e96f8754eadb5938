-- New views: sequences, random numbers, the indices that order or select an array, and sparse matrices.
local kp = require "kpar"
local native = require "lua.formula.native"
local store = require "lua.formula.store"
local types = require "lua.formula.types"

local fail = types.fail

local create = {}

---@param type string
---@param shape integer|integer[]
---@param args table
---@param value string C for element `i`
---@return kpar.View
local function generate(type, shape, args, value)
  local view = kp.view(type, shape)
  local flat <close> = view:reshape(#view)
  args.out = flat
  kp.parallel_for(#view, args, "out(i) = " .. value .. ";")
  return view
end

---@param value any
---@param what string
---@return number
local function check_finite(value, what)
  if not math.type(value) or value - value ~= 0 then
    fail("%s must be a finite number, not %s", what, native.describe(value))
  end
  return value
end

---@param lo any
---@param hi? any
---@param step? any
---@return kpar.View
function create.arange(lo, hi, step)
  if hi == nil and step == nil then lo, hi = 0, lo end
  lo, hi = check_finite(lo, "the start"), check_finite(hi, "the end")
  step = step == nil and 1 or check_finite(step, "the step")
  if step == 0 then fail "the step must not be 0" end
  local is_empty, length = hi == lo or (hi < lo) ~= (step < 0), (hi + 0.0 - lo) / step
  if not is_empty and length > 2 ^ 62 then fail("kp.arange would have %g elements", length) end
  if math.type(lo + hi + step) == "float" then
    return generate("f64", is_empty and 0 or math.max(math.ceil(length), 1),
      { lo = lo + 0.0, step = lo + 0.0 + step - lo }, "i == 0 ? lo : lo + i * step")
  end
  -- The distance may need all 64 bits, so it is halved for a signed division.
  local last, stride = (step > 0 and hi - lo or lo - hi) - 1, math.abs(step)
  local steps = stride > 0 and (last >> 1) // stride << 1 or 0
  local count = steps + (math.ult(last - steps * stride, stride) and 1 or 2)
  return generate("i64", is_empty and 0 or count, { lo = lo, step = step }, "(u64)lo + (u64)i * step")
end

---@param lo any
---@param hi any
---@param count any
---@return kpar.View
function create.linspace(lo, hi, count)
  lo = types.is_cell(lo) and kp.cell(lo) or check_finite(lo, "the start") + 0.0
  hi = types.is_cell(hi) and kp.cell(hi) or check_finite(hi, "the end") + 0.0
  count = native.integer(count, "the number of points", 0)
  local gaps = math.max(count - 1, 1)
  return generate("f64", count, { lo = lo, hi = hi, gaps = gaps, step = (hi - lo) / gaps },
    "i == gaps ? hi : i * step + lo")
end

for _, name in ipairs { "uniform", "normal" } do
  create[name] = function(seed, shape, loose)
    if loose ~= nil then fail "the extents go in one table, as in {2, 3}" end
    local checked = types.is_cell(seed) and kp.i64(seed) or native.integer(seed, "the seed")
    return generate("f64", shape, { seed = checked }, "random_" .. name .. "(seed, i)")
  end
end

---@param array any
---@param what string
local function check_vector(array, what)
  types.check_array(array, what)
  if array.rank ~= 1 then fail("%s takes rank 1, not the shape %s", what, types.shape_text(array.shape)) end
end

---@param array any
---@return kpar.View
function create.argsort(array)
  check_vector(array, "kp.argsort")
  if types.KIND[array.type] == "complex" then fail("kp.argsort does not take %s, which has no order", array.type) end
  local keys <close> = store.copy(array, array.type == "bool" and "u8" or types.read(array.type))
  local order = create.arange(#keys)
  kp.sort(keys, order)
  return order
end

---@param array any
---@return kpar.View
function create.nonzero(array)
  native.refuse_recording("kp.nonzero", "the shape of its result depends on the data")
  check_vector(array, "kp.nonzero")
  local chosen <close> = store.copy(array:astype "bool")
  local found = kp.view("i64", chosen:sum())
  kp.parallel_scan(#chosen, { chosen = chosen, found = found },
    { scan = kp.sum("at", "i64"), "if (final && chosen(i)) found(at) = i; at += chosen(i);" })
  return found
end

---@param indices any
---@param count integer
---@param what string
local function check_indices(indices, count, what)
  if types.level(indices.type) ~= 2 then fail("the %s indices must be integers, not %s", what, indices.type) end
  if #indices == 0 or (indices:ge(0) & indices:lt(count)):all() then return end
  local at = (indices:lt(0) | indices:ge(count)):argmax()
  fail("entry %d has the %s index %d, but there are %d %ss (indices start at 0)", at, what, indices[at], count, what)
end

-- The entries are sorted stably, so duplicates are summed in the order given.
---@param rows any
---@param cols any
---@param i any
---@param j any
---@param values any
---@return kpar.Matrix
function create.csr(rows, cols, i, j, values)
  native.refuse_recording("kp.csr", "the shape of its result depends on the data")
  rows, cols = native.integer(rows, "rows", 0, 0x7fffffff), native.integer(cols, "cols", 0, 0x7fffffff)
  check_vector(i, "kp.csr")
  check_vector(j, "kp.csr")
  check_vector(values, "kp.csr")
  local n = #values
  if #i ~= n or #j ~= n then fail("there are %d row indices, %d column indices and %d values", #i, #j, n) end
  check_indices(i, rows, "row")
  check_indices(j, cols, "column")
  local keys <close> = store.copy(i:astype "i64" << 32 | j:astype "i64")
  local order <close> = create.arange(n)
  kp.sort(keys, order)
  local sorted <close> = store.take(values:astype(types.level(values.type) == 4 and "c128" or "f64"), order, 1)
  local starts <close> = create.nonzero(kp.map("bool", { key = keys, before = keys:roll(1), k = create.arange(n) },
    "k == 0 || key != before"))
  local args = { keys = keys, sorted = sorted, starts = starts, n = n, count = #starts, T = kp.type(sorted.type),
    ptr = kp.view("i64", rows + 1), col = kp.view("i32", #starts), val = kp.view(sorted.type, #starts) }
  kp.parallel_for(#starts, args, [[
    T total = sorted(starts(i));
    for (i64 k = starts(i) + 1, end = i + 1 < count ? starts(i + 1) : n; k < end; k++) total += sorted(k);
    val(i) = total;
    col(i) = keys(starts(i)) & INT32_MAX;]])
  kp.parallel_for(rows + 1, args, [[
    i64 lo = 0, hi = count;
    while (lo < hi) {
      const i64 middle = (lo + hi) / 2;
      if (keys(starts(middle)) >> 32 < i) lo = middle + 1; else hi = middle;
    }
    ptr(i) = lo;]])
  return { rows = rows, cols = cols, ptr = args.ptr, col = args.col, val = args.val }
end

return create
