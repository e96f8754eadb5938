-- The calls of kpar.mpi. MPI sees packed views only, so anything else goes through a packed copy, its stage.
---@type kpar, table, table
local kp, mpi, core = ...

local MAX_TAG, MAX_ELEMENTS = 30000, (1 << 31) - 1
local TYPES = { "integer", "float", table.unpack(core.types) }
local TYPE_NUMBERS = {}
for number, name in ipairs(TYPES) do TYPE_NUMBERS[name] = number end

mpi.rank, mpi.size = core.rank, core.size

local share, gpu = core.place()
if share then kp.set_threads(math.max(1, math.floor(kp.concurrency "openmp" * share + 1e-9))) end
if gpu then
  local works, why = pcall(kp.set_space, "cuda:" .. gpu)
  if not works and kp.space() == "cuda" then error(why, 0) end -- where no GPU works, the default is still the CPU
end

---@param value any
---@param what string
---@param min integer
---@param max integer
---@return integer
function core.integer(value, what, min, max)
  local integer = math.type(value) and math.tointeger(value)
  if integer and integer >= min and integer <= max then return integer end
  local given = type(value) == "string" and ("%q"):format(value) or tostring(value)
  core.fail(("%s must be an integer from %d to %d, not %s"):format(what, min, max, given))
  return min
end

---@param root any
---@return integer
function core.root(root) return core.integer(root == nil and 0 or root, "the root", 0, core.size - 1) end

---@param shape (integer|string)[]
---@return string
function core.describe(shape) return "{" .. table.concat(shape, ", ") .. "}" end

local function check_tag(tag) return core.integer(tag == nil and 0 or tag, "the tag", 0, MAX_TAG) end
local function check_receiver(rank) return core.integer(rank, "the receiver's rank", 0, core.size - 1) end
local function check_sender(rank)
  return rank == "any" and -1 or core.integer(rank, "the sender's rank", 0, core.size - 1)
end

---@param value any
---@return boolean
local function is_number(value)
  if type(value) ~= "number" and type(value) ~= "userdata" then
    core.fail("expected a number or a view, not " .. (value == nil and "nil" or "a " .. type(value)))
  end
  return type(value) == "number"
end

-- Copies between views of one shape, on the device if there is one: kp.deep_copy would fetch a view with gaps whole.
---@param to kpar.View
---@param from kpar.View
---@param device string?
function core.copy(to, from, device)
  if not device then return kp.deep_copy(to, from) end
  local names, steps = {}, {}
  for d = to.rank - 1, 0, -1 do
    names[d + 1] = "i" .. d
    steps[#steps + 1] = ("i64 i%d = rest %% extent(to, %d); rest /= extent(to, %d);"):format(d, d, d)
  end
  local at = table.concat(names, ", ")
  kp.parallel_for(kp.range { #to, space = device }, { to = to, from = from },
    { name = "mpi.copy", ("i64 rest = i; %s to(%s) = from(%s);"):format(table.concat(steps, " "), at, at) })
end

---@param view kpar.View
---@param device string?
---@return kpar.View
local function staged(view, device)
  local stage = kp.view(view.type, view.shape)
  core.copy(stage, view, device)
  return stage
end

-- The view itself if MPI can use it as it is, and otherwise a stage; then the view's device.
---@param view kpar.View
---@param writes boolean?
---@return kpar.View
---@return string?
local function packed(view, writes)
  local device, is_packed = core.locate(view, writes)
  return (device or not is_packed) and staged(view, device) or view, device
end

---@param view kpar.View
---@param stage kpar.View
---@param device string?
local function unpack(view, stage, device)
  if stage ~= view then core.copy(view, stage, device) end
end

---@param number number
---@return integer
local function to_bits(number)
  return math.type(number) == "float" and string.unpack("j", string.pack("n", number)) or number --[[@as integer]]
end

---@param kind integer
---@param bits integer
---@return number
local function from_bits(kind, bits)
  return TYPES[kind] == "float" and string.unpack("n", string.pack("j", bits)) or bits
end

function mpi.barrier() core.agree "barrier" end

-- MPI has no floats of 16 bits, so they are joined as f32 and rounded once.
---@param stage kpar.View
---@param join string
local function allreduce_halves(stage, join)
  local flat, wide <close> = stage:reshape { #stage }, kp.view("f32", #stage)
  kp.parallel_for(#flat, { to = wide, from = flat }, "to(i) = from(i);")
  core.allreduce(wide, join)
  kp.parallel_for(#flat, { to = flat, from = wide }, "to(i) = from(i);")
end

function mpi.allreduce(value, join)
  if type(value) == "userdata" and getmetatable(value).__name == "kpar.complex" then
    return mpi.allreduce(kp.from("c128", { value }), join)[0]
  end
  join = join == nil and "sum" or join
  if join ~= "sum" and join ~= "prod" and join ~= "min" and join ~= "max" then
    core.fail(("the join must be one of sum, prod, min, max, not %s"):format(tostring(join)))
  end
  if is_number(value) then return (core.agree("allreduce (" .. join .. ") of a number", join, value)) end
  local stage, device = packed(value, true)
  core.agree(("allreduce (%s) of %d %s %s"):format(join, #value, value.type, core.describe(value.shape)))
  if value.type:find "^c" and (join == "min" or join == "max") then core.fail "complex numbers have no min or max" end
  (value.type:find "f16" and allreduce_halves or core.allreduce)(stage, join)
  unpack(value, stage, device)
  return value
end

-- Tells every rank the root's type, and its number's bits or its view's rank and shape.
---@param value number|kpar.View|nil
---@param root integer
---@return integer[]
local function announce(value, root)
  local header = kp.view("i64", 10)
  if core.rank == root and is_number(value) then ---@cast value number
    header[0], header[1] = TYPE_NUMBERS[math.type(value)], to_bits(value)
  elseif core.rank == root then ---@cast value kpar.View
    header[0], header[1] = TYPE_NUMBERS[value.type], value.rank
    for d, extent in ipairs(value.shape) do header[1 + d] = extent end
  end
  core.agree("broadcast from rank " .. root)
  core.broadcast(header, root, core.rank ~= root)
  return header:totable()
end

function mpi.broadcast(value, root)
  root = core.root(root)
  local receives, is_view = core.rank ~= root, type(value) == "userdata"
  local device = is_view and core.locate(value, receives) or nil
  local header = announce(value, root)
  if header[1] <= TYPE_NUMBERS.float then return from_bits(header[1], header[2]) end
  local element = TYPES[header[1]] --[[@as kpar.Type]]
  local shape = table.move(header, 3, 2 + header[2], 1, {})
  local stage = receives and kp.view(element, shape) or packed(value)
  core.broadcast(stage, root, receives)
  if not (receives and is_view) then return receives and stage or value end
  local sent, given = element .. " " .. core.describe(shape), value.type .. " " .. core.describe(value.shape)
  if sent ~= given then core.fail(("rank %d broadcasts a view of %s, but this one is %s"):format(root, sent, given)) end
  core.copy(value, stage, device)
  return value
end

---@param number number
---@return number[]
local function gather_numbers(number)
  local all, list = kp.view("i64", 2 * core.size), {}
  core.allgather(kp.from("i64", { TYPE_NUMBERS[math.type(number)], to_bits(number) }), all)
  for rank = 0, core.size - 1 do list[rank + 1] = from_bits(all[2 * rank], all[2 * rank + 1]) end
  return list
end

---@param view kpar.View
---@param call string
---@param root integer?
---@return kpar.View?
local function gather_views(view, call, root)
  local part, shape, row = packed(view), view.shape, 1
  for d = 2, #shape do row = row * shape[d] end
  core.agree(("%s of %s %s"):format(call, view.type, core.describe { "n", table.unpack(shape, 2) }))
  local counts, starts, rows = kp.view("i32", core.size), kp.view("i32", core.size), 0
  for r, more in ipairs(gather_numbers(shape[1])) do
    if (rows + more) * row > MAX_ELEMENTS then core.fail(("MPI gathers at most %d elements"):format(MAX_ELEMENTS)) end
    counts[r - 1], starts[r - 1], rows = more * row, rows * row, rows + more
  end
  shape[1] = rows
  local whole = (not root or root == core.rank) and kp.view(view.type, shape) or nil
  core.gather(part, whole, counts, starts, root)
  return whole
end

---@param value any
---@param call string
---@param root integer?
---@return number[]|kpar.View|nil
local function gather(value, call, root)
  if not is_number(value) then return (gather_views(value, call, root)) end
  core.agree(call .. " of a number")
  local list = gather_numbers(value)
  return (not root or root == core.rank) and list or nil
end

function mpi.gather(value, root)
  root = core.root(root)
  return (gather(value, "gather to rank " .. root, root))
end

function mpi.allgather(value) return (gather(value, "allgather")) end

function mpi.send(view, to, tag) core.finish(core.start(packed(view), check_receiver(to), check_tag(tag), false)) end

-- A stage for what `view` is to receive, on its device in case MPI can write there.
---@param view kpar.View
---@return kpar.View
local function landing(view)
  local device, stage = core.locate(view, true), kp.view(view.type, view.shape)
  return device and stage:to(device) or stage
end

function mpi.recv(view, from, tag)
  local stage <close> = landing(view)
  local sender = core.finish(core.start(stage, check_sender(from), check_tag(tag), true))
  core.copy(view, stage, (core.locate(view, true)))
  return sender
end

-- The requests in flight, each with its transfer, its stage and the view that receives. MPI is using the stages, so
-- they are kept even if the script drops a request.
local pending = {}

local request = {}
local Request = { __name = "kpar.mpi.request", __index = request }

---@param stage kpar.View
---@param rank integer
---@param tag integer
---@param view kpar.View?
---@return table
local function start(stage, rank, tag, view)
  local new = setmetatable({}, Request)
  pending[new] = { transfer = core.start(stage, rank, tag, view ~= nil), stage = stage, view = view }
  return new
end

function mpi.isend(view, to, tag)
  return (start(staged(view, (core.locate(view))), check_receiver(to), check_tag(tag)))
end

function mpi.irecv(view, from, tag) return (start(landing(view), check_sender(from), check_tag(tag), view)) end

local function check_request(value)
  if getmetatable(value) ~= Request then core.fail "expected a request: call its methods with a colon" end
  return pending[value]
end

function request:wait()
  local message = check_request(self)
  if not message then return self.sender end
  pending[self] = nil
  self.sender = core.finish(message.transfer)
  local stage <close> = message.stage
  if message.view then core.copy(message.view, stage, (core.locate(message.view, true))) end
  return self.sender
end

function request:test()
  local message = check_request(self)
  if message and not core.is_ready(message.transfer) then return false end
  self:wait()
  return true
end
