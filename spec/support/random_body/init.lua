-- Random C bodies without undefined behaviour or races, each compared bit for bit with the C compiler's plain reading.
-- A body depends only on its seed and the options `plain`, `lanes` and `length`.
local data = require "spec.support.random_body.data"
local guard = require "spec.support.random_body.guard"
local kp = require "kpar"
local nest = require "spec.support.random_body.nest"
local reference = require "spec.support.random_body.reference"

-- The bodies in a kernel. Each one's view and scratch take some of a launch's 504 slots.
local BATCH, POOLED_BATCH = 56, 280
local SANITIZE = { "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all" }

local random_body = {}

local firsts = {}

-- The view's first elements, which are never written.
local function first(view, count)
  local key = view.type .. view.elements
  firsts[key] = firsts[key] or kp.from(view.type, data.elements[view.elements])
  return firsts[key]:sub { 0, count }
end

local function new_view(body, view, side)
  local shape, count = data.shape(body, view)
  local elements = side and guard(view.name == body.output and "own" or view.name, view.type, count, side)
    or kp.view(view.type, count)
  kp.deep_copy(elements, first(view, count))
  return elements:reshape(shape), elements
end

local inputs = {}

local function input(body, view, side)
  if side then return kp.readonly((new_view(body, view, side))) end
  local key = view.name .. " " .. body.n .. " " .. body.m
  inputs[key] = inputs[key] or kp.readonly((new_view(body, view)))
  return inputs[key]
end

-- The launch's scalar `which` picks a body, so that each may end its iteration early.
local function choice(bodies, from, to)
  if from == to then return bodies[from].nest end
  local middle = (from + to) // 2
  return ('kp.when "which <= %d" {\n%s\n}, kp.otherwise {\n%s\n},'):format(middle, choice(bodies, from, middle),
    choice(bodies, middle + 1, to))
end

local REDUCERS = 'reduce = { kp.sum("sum", "u64"), kp.sum "total", kp.max("top", "i32"), kp.minloc("lo", "at") },\n'

-- The blocks of so small a launch would hold no whole round of lanes. So it is one tile, and a range is one row.
local function is_tiled(body) return body.has_lanes and body.kind ~= "team" end

local function source_of(bodies)
  local headers = {}
  for _, body in ipairs(bodies) do headers[#headers + 1] = body.header ~= "" and body.header .. "\n" or nil end
  local index = is_tiled(bodies[1]) and bodies[1].kind == "flat" and 'index = { "only_row", "i" }, ' or ""
  return ('{ name = "seed %d%s", %s%sheader = [=[\n%s]=],\n%s\n}'):format(bodies[1].seed,
    bodies[2] and " and others" or "", index, bodies[1].reduces and REDUCERS or "",
    table.concat(headers), choice(bodies, 1, #bodies))
end

local function policy_of(body, space)
  if body.kind == "team" then return kp.team { body.n, team_size = 3, vector_length = 4, space = space } end
  if is_tiled(body) then
    local rows, columns = body.n, body.m
    if body.kind == "flat" then rows, columns = 1, body.n end
    return kp.mdrange { rows, columns, tile = { rows, columns }, space = space }
  end
  return body.kind == "box" and kp.mdrange { body.n, body.m, space = space } or kp.range { body.n, space = space }
end

-- A NaN's sign and payload are free.
local function compare(name, wanted, got)
  for e, want in ipairs(wanted) do
    local have = got[e]
    if have ~= want and (have == have or want == want) or have == 0 and 1 / have ~= 1 / want then
      error(("element %d of %s is %q, not %q"):format(e - 1, name, have, want), 0)
    end
  end
end

local function run(body, kernel, args, space, side)
  local outputs = {}
  args.n, args.m = body.n, body.m
  for _, view in ipairs(data.inputs) do args[view.name] = input(body, view, side) end
  for _, view in ipairs(data.outputs(body)) do args[view.name], outputs[view.name] = new_view(body, view, side) end
  local results = { (body.reduces and kp.parallel_reduce or kp.parallel_for)(policy_of(body, space), args, kernel) }
  for name, elements in pairs(outputs) do compare(name, body.wanted[name], elements:totable()) end
  for r, result in ipairs(results) do compare(data.results[r].name, body.wanted[data.results[r].name], { result }) end
end

-- Returns the first body that fails, and why.
local function find_fault(bodies, options)
  local kernel = kp.kernel(assert(load("return " .. source_of(bodies), "=body", "t", { kp = kp }))())
  for _, space in ipairs(options.spaces or options.here and { kp.space() } or kp.spaces()) do
    local args = { h = data.h, small = kp.i8(data.small), K = kp.const(data.K) }
    for _, body in ipairs(bodies) do args[body.output] = new_view(body, data.outputs(body)[1]) end
    local sides = options.alone and not space:find "^cuda" and { "end", "start" } or { false }
    for which, body in ipairs(bodies) do
      args.which = which
      for _, side in ipairs(sides) do
        local agrees, why = pcall(run, body, kernel, args, space, side)
        if not agrees then return body, ("on %s: %s"):format(space, why) end
      end
      if options.after then options.after(body, space) end
    end
  end
end

-- An error of the compiler's belongs to no one body, so a faulty batch is halved for as long as a half fails.
local function narrowed(bodies, options, body, why)
  local middle = #bodies // 2
  for _, half in ipairs(middle > 0 and { { 1, middle }, { middle + 1, #bodies } } or {}) do
    local some = { table.unpack(bodies, half[1], half[2]) }
    local culprit, reason = find_fault(some, options)
    if culprit then return narrowed(some, options, culprit, reason) end
  end
  return ("seed %d, %s with n = %d and m = %d, %s\n%s"):format(body.seed, body.kind, body.n, body.m, why,
    source_of(bodies))
end

local function check_batch(bodies, options)
  reference(bodies, options.sanitize and SANITIZE or {})
  local size = options.alone and 1 or #bodies
  for from = 1, #bodies, size do
    local some = { table.unpack(bodies, from, from + size - 1) }
    local body, why = find_fault(some, options)
    if body then (options.report or error)(narrowed(some, options, body, why), 0) end
  end
end

-- Raises an error, with the seed and the body, unless all the seeds from `from` to `to` agree. The options:
--   alone     each body is a kernel of its own, with guard pages beside its views; otherwise many share a kernel
--   plain     only scalars, loops and branches: no pointers, arrays, structs, helpers or macros
--   lanes     long rows with wraps, edges and loops from the index, and no atomics; with `alone`, for the vectoriser
--   pooled    bodies share their views too, so that more fit a kernel; a store that the planner misses may not show
--   length    the most statements at the top of a string, by default 3
--   spaces    a list, by default of all that can run
--   here      on the current space alone
--   sanitize  the reference is checked for undefined behaviour
--   after     a function that gets the body and the space after each run
--   report    a function that gets each fault's message, in place of the error
function random_body.check(from, to, options)
  local batches = {}
  for seed = from, to do
    local body = nest.draw(seed, options)
    local key = body.kind .. (body.reduces and " reduction" or "")
    batches[key] = batches[key] or {}
    table.insert(batches[key], body)
    if #batches[key] == (options.pooled and POOLED_BATCH or BATCH) then
      check_batch(batches[key], options)
      batches[key] = nil
    end
  end
  for _, bodies in pairs(batches) do check_batch(bodies, options) end
end

return random_body
