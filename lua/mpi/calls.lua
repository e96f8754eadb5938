-- The calls of kpar.mpi. MPI sees packed views only, so anything else goes through a packed copy, its stage.
---@type kpar, table, table, kpar.Extension
local kp, mpi, core, native = ...
local recorder = native.recorder
local is_recording = recorder.is_recording

local MAX_TAG, MAX_ELEMENTS = 30000, (1 << 31) - 1
local TYPES = { "integer", "float", table.unpack(core.types) }
local TYPE_NUMBERS = {}
for number, name in ipairs(TYPES) do TYPE_NUMBERS[name] = number end
local NUMBER_TYPES, NUMBER_CALLS = { integer = "i64", float = "f64" }, {}
for join in ("sum prod min max"):gmatch "%l+" do NUMBER_CALLS[join] = "allreduce (" .. join .. ") of a number" end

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

local locate_now = core.locate

-- In a replay, the data is where the graph's launches leave it.
function core.locate(view, writes) return (is_recording() and recorder.locate or locate_now)(view, writes) end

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
  local stage = recorder.view(view.type, view.shape)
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

function mpi.barrier()
  recorder.refuse "mpi.barrier"
  core.agree "barrier"
end

-- MPI has no floats of 16 bits, so they are joined as f32 and rounded once.
---@param stage kpar.View
---@param join string
local function allreduce_halves(stage, join)
  local flat, wide <close> = stage:reshape { #stage }, kp.view("f32", #stage)
  kp.parallel_for(#flat, { to = wide, from = flat }, "to(i) = from(i);")
  core.allreduce(wide, join)
  kp.parallel_for(#flat, { to = flat, from = wide }, "to(i) = from(i);")
end

---@param join string
---@param stage kpar.View
local function allreduce_stage(join, stage)
  core.agree(("allreduce (%s) of %d %s %s"):format(join, #stage, stage.type, core.describe(stage.shape)))
  if stage.type:find "^c" and (join == "min" or join == "max") then core.fail "complex numbers have no min or max" end
  (stage.type:find "f16" and allreduce_halves or core.allreduce)(stage, join)
end

---@param value number|kpar.Complex
---@param join string
---@return any
local function allreduce_number(value, join)
  if type(value) == "number" then return (core.agree(NUMBER_CALLS[join], join, value)) end
  local stage <close> = kp.from("c128", { value })
  allreduce_stage(join, stage)
  return stage[0]
end

---@param value number|kpar.Complex|kpar.Cell
---@param is_cell boolean
---@param join string
---@param result kpar.Cell
local function allreduce_into(value, is_cell, join, result)
  if is_cell then value = (value --[[@as kpar.Cell]]):get() end
  local joined = allreduce_number(value, join)
  if math.type(joined) ~= math.type(value) then
    core.fail "this rank has an integer and another a float, but in a graph the result's type is fixed"
  end
  result:set(joined)
end

---@param value number|kpar.Complex|kpar.Cell
---@param join string
---@return any
local function allreduce_scalar(value, join)
  local is_cell = type(value) ~= "number" and native.is_cell(value) ---@cast value any
  if is_cell and value.type == "bool" then core.fail "expected a number or a view, not a cell of type bool" end
  if not is_recording() then return (allreduce_number(is_cell and value:get() or value, join)) end
  local result = recorder.result(is_cell and value.type or NUMBER_TYPES[math.type(value)] or "c128")
  if native.describe(value) == "a kpar.cell_formula" then value = value:eval() end
  recorder.step("mpi.allreduce", "communicates", 3, allreduce_into, value, is_cell, join, result)
  return result
end

function mpi.allreduce(value, join)
  join = join == nil and "sum" or join
  if not NUMBER_CALLS[join] then
    core.fail(("the join must be one of sum, prod, min, max, not %s"):format(tostring(join)))
  end
  if is_number(value) or native.is_cell(value) or native.describe(value) == "a kpar.complex" then
    return (allreduce_scalar(value, join))
  end
  local stage, device = packed(value, true)
  recorder.step("mpi.allreduce", "communicates", 0, allreduce_stage, join, stage)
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
  recorder.refuse "mpi.broadcast"
  root = core.root(root)
  if native.is_cell(value) then value = value:get() end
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
  if native.is_cell(value) then value = value:get() end
  if not is_number(value) then return (gather_views(value, call, root)) end
  core.agree(call .. " of a number")
  local list = gather_numbers(value)
  return (not root or root == core.rank) and list or nil
end

function mpi.gather(value, root)
  recorder.refuse "mpi.gather"
  root = core.root(root)
  return (gather(value, "gather to rank " .. root, root))
end

function mpi.allgather(value)
  recorder.refuse "mpi.allgather"
  return (gather(value, "allgather"))
end

function mpi.send(view, to, tag)
  recorder.refuse("mpi.send", "use mpi.isend and wait")
  core.finish(core.start(packed(view), check_receiver(to), check_tag(tag), false))
end

-- Starts to receive, on the device if there is one, in case MPI can write there.
---@param stage kpar.View
---@param device string?
---@param rank integer
---@param tag integer
---@return userdata transfer
function core.receive(stage, device, rank, tag)
  return core.start(device and stage:to(device) or stage, rank, tag, true)
end

function mpi.recv(view, from, tag)
  recorder.refuse("mpi.recv", "use mpi.irecv and wait")
  local device = core.locate(view, true)
  local stage <close> = kp.view(view.type, view.shape)
  local sender = core.finish(core.receive(stage, device, check_sender(from), check_tag(tag)))
  core.copy(view, stage, device)
  return sender
end

---@class kpar.mpi.Message
---@field rank integer
---@field tag integer
---@field stage kpar.View
---@field view? kpar.View that receives
---@field device? string
---@field transfer? userdata
---@field sender? integer

-- The requests in flight. MPI is using their stages, so they are kept even if the script drops a request.
---@type table<table, kpar.mpi.Message>
local pending = {}
---@type table<table, kpar.mpi.Message|false> the requests that graphs make; false once the wait is recorded too
local recorded = setmetatable({}, { __mode = "k" })

local request = {}
local Request = { __name = "kpar.mpi.request", __index = request }

---@param stage kpar.View
---@param message kpar.mpi.Message
local function begin(stage, message)
  message.transfer = message.view and core.receive(stage, message.device, message.rank, message.tag) or
    core.start(stage, message.rank, message.tag, false)
end

---@param _ kpar.View the stage, which is in use until now
---@param message kpar.mpi.Message
---@param sender? kpar.Cell
local function finish(_, message, sender)
  message.sender = core.finish(message.transfer)
  if sender then sender:set(message.sender) end
end

---@param name string
---@param message kpar.mpi.Message
---@return table
local function start(name, message)
  local new, requests = setmetatable({}, Request), is_recording() and recorded or pending
  recorder.step(name, "communicates", message.view and 0 or 1, begin, message.stage, message)
  requests[new] = message
  if requests == recorded then recorder.begin(new, name, "needs its wait in the same graph") end
  return new
end

function mpi.isend(view, to, tag)
  local device = core.locate(view)
  return (start("mpi.isend", { rank = check_receiver(to), tag = check_tag(tag), stage = staged(view, device) }))
end

function mpi.irecv(view, from, tag)
  local device = core.locate(view, true)
  return (start("mpi.irecv", { rank = check_sender(from), tag = check_tag(tag), view = view, device = device,
    stage = recorder.view(view.type, view.shape) }))
end

---@param value any
---@return kpar.mpi.Message|false|nil # unless it has ended
local function check_request(value)
  if getmetatable(value) ~= Request then core.fail "expected a request: call its methods with a colon" end
  if not is_recording() then
    if recorded[value] ~= nil then core.fail "the request was made in a graph, whose replays wait for it" end
    return pending[value]
  end
  if not recorder.finish(value) then recorder.refuse("wait, for a request that was made before it") end
  return recorded[value]
end

function request:wait()
  local message = check_request(self)
  if not message then return self.sender end
  local view, sender = message.view, message.view and is_recording() and recorder.result "i64" or nil
  pending[self], recorded[self] = nil, recorded[self] and false
  recorder.step("request:wait", "waits", view and 0 or 1, finish, message.stage, message, sender)
  self.sender = sender or message.sender
  local stage <close> = message.stage
  if view then core.copy(view, stage, (core.locate(view, true))) end
  return self.sender
end

function request:test()
  recorder.refuse("request:test", "use wait")
  local message = check_request(self)
  if message and not core.is_ready(message.transfer) then return false end
  self:wait()
  return true
end
