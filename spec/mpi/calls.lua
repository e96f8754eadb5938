-- Runs on every rank of a job. Rank 0 prints the name of each case once all ranks have passed it.
local kp, mpi = require "kpar", require "kpar.mpi"
local same = require "luassert".are.same
local rank, size = mpi.rank, mpi.size
local right, left = (rank + 1) % size, (rank - 1) % size

local function case(name, run)
  run()
  mpi.barrier()
  if rank == 0 then print(name) end
end

local function refused(words, action, ...)
  local succeeded, message = pcall(function(...) return (action(...)) end, ...)
  assert(not succeeded and message:find "^spec/mpi/%l+.lua:%d+: " and message:find(words, 1, true), message)
end

local function each_rank(value_of)
  local list = {}
  for r = 0, size - 1 do list[r + 1] = value_of(r) end
  return list
end

-- A view on the current space.
local function from(type, lists, options) return kp.from(type, lists, options):to(kp.space()) end

case("numbers", function()
  same({ 3, 0, 2, 6 }, { mpi.allreduce(rank), mpi.allreduce(rank, "min"), mpi.allreduce(rank, "max"),
    mpi.allreduce(rank + 1, "prod") })
  same("integer", math.type(mpi.allreduce(rank)))
  same((1 << 60) + 3, mpi.allreduce(rank == 0 and 1 << 60 or rank))
  same(2.5, mpi.allreduce(rank == 1 and 0.5 or rank))
  for r = 0, size - 1 do
    local least = mpi.allreduce(rank == r and 0 / 0 or 1.0, "min")
    assert(least ~= least)
  end
  same(math.mininteger, mpi.broadcast(rank == 0 and math.mininteger or nil))
  same(0.1, mpi.broadcast(rank * 0.05, 2))
  same({ 0, 0.5, 2 }, mpi.allgather(rank == 1 and 0.5 or rank))
  same(rank == 1 and { 0, 1, 2 } or nil, mpi.gather(rank, 1))
end)

case("views of every type", function()
  for type in ("i8 u8 i16 u16 i32 u32 i64 u64 f32 f64"):gmatch "%S+" do
    same({ 3, 9 }, mpi.allreduce(kp.from(type, { rank, 3 })):totable())
    same({ 2, 3 }, mpi.allreduce(kp.from(type, { rank, 3 - rank }), "max"):totable())
    same({ { 1, 2 } }, mpi.broadcast(rank == 0 and kp.from(type, { { 1, 2 } }) or nil):totable())
  end
  local least = mpi.allreduce(kp.from("f32", { rank == 1 and 0 / 0 or 0, -rank }), "min")
  assert(least[0] ~= least[0] and least[1] == -2)
end)

case("booleans, complex numbers and floats of 16 bits", function()
  local z = kp.complex(rank, 1)
  same({ true, false }, mpi.allreduce(kp.from("bool", { rank == 1, false })):totable())
  same({ false, true }, mpi.allreduce(kp.from("bool", { rank == 1, true }), "min"):totable())
  assert(mpi.allreduce(z) == kp.complex(3, 3))
  for type in ("c64 c128"):gmatch "%S+" do
    assert(mpi.allreduce(kp.from(type, { z }), "prod")[0] == kp.complex(-3, 1))
    assert(mpi.allgather(kp.from(type, { z }))[2] == kp.complex(2, 1))
    assert(select(2, pcall(mpi.allreduce, kp.view(type, 1), "max")):find "no min or max")
  end
  for type in ("f16 bf16"):gmatch "%S+" do
    same({ 1.5, -3 }, mpi.allreduce(kp.from(type, { 0.5, -rank })):totable())
    same({ 0.25 }, mpi.broadcast(rank == 0 and kp.from(type, { 0.25 }) or nil):totable())
  end
end)

case("narrow integers wrap", function()
  local joins = { sum = function(a, b, c) return a + b + c end, prod = function(a, b, c) return a * b * c end,
    min = math.min, max = math.max }
  for type in ("i8 u8 i16 u16"):gmatch "%S+" do
    local half = 1 << tonumber(type:sub(2)) - 1
    local function wrapped(n) return type:find "i" and (n + half) % (2 * half) - half or n % (2 * half) end
    for join in ("sum prod min max"):gmatch "%S+" do
      local mine, want = {}, {}
      for e = 1, 301 do
        local all = each_rank(function(r) return wrapped(e * 7919 * (r + 1) + r) end)
        mine[e], want[e] = all[rank + 1], wrapped(joins[join](table.unpack(all)))
      end
      same(want, mpi.allreduce(kp.from(type, mine), join):totable())
    end
  end
end)

case("views with gaps, in either layout", function()
  local a = from("f64", { { rank, 7 }, { 1, 7 } }, { layout = rank == 1 and "left" or "right" })
  mpi.allreduce(a:sub(kp.all, 0))
  same({ { 3, 7 }, { 3, 7 } }, a:totable())
  a = from("f64", { { rank, 1 }, { 2, 3 } }, { layout = rank == 1 and "left" or "right" })
  assert(mpi.broadcast(a, 1) == a)
  same({ { 1, 1 }, { 2, 3 } }, a:totable())
  local rows = from("f64", { { rank, 1, 9 }, { rank, 2, 9 } }):sub({ 0, rank }, { 0, 2 })
  same({ { 1, 1 }, { 2, 1 }, { 2, 2 } }, mpi.allgather(rows):totable())
  local whole = mpi.gather(rows, 2)
  same(rank == 2 and { 3, 2 } or nil, whole and whole.shape)
  same(0, #mpi.allgather(kp.view("f64", 0)))
end)

case("messages", function()
  local a = from("f64", { { 0, 0 }, { 0, 0 } })
  if rank == 0 then
    local senders = { mpi.recv(a:sub(kp.all, 0), "any", 5), mpi.recv(a:sub(kp.all, 1), "any", 5) }
    same({ senders, { 9, 9 } }, a:totable())
    same(3, senders[1] + senders[2])
  else
    mpi.send(from("f64", { { rank, 0 }, { 9, 0 } }):sub(kp.all, 0), 0, 5)
  end
end)

case("requests outlive their views", function()
  local n = 100000
  local outgoing, incoming = kp.view("i32", n):fill(rank):to(kp.space()), kp.view("i32", n):to(kp.space())
  local receive = mpi.irecv(incoming, left)
  assert(not receive:test())
  mpi.barrier()
  local send = mpi.isend(outgoing, right)
  outgoing:fill(-1):free()
  collectgarbage()
  repeat until receive:test()
  send:wait()
  same({ left, left, left }, { receive:wait(), incoming[0], incoming[n - 1] })
end)

-- Calls `visit` with each list of indices below `shape`.
local function each_index(shape, visit, index)
  index = index or {}
  if #index == #shape then return visit(index) end
  for i = 0, shape[#index + 1] - 1 do
    each_index(shape, visit, table.move({ i }, 1, 1, #index + 1, { table.unpack(index) }))
  end
end

-- The number of the box's cell that a block's index stands for, or -1 beyond an end; and whether the block owns it.
local function cell_at(domain, index)
  local cell, owned = 0, true
  for axis, cells in ipairs(domain.cells) do
    local at = domain.lo[axis] + index[axis] - domain.halo
    if at < domain.lo[axis] or at >= domain.hi[axis] then owned = false end
    if at % cells ~= at and not domain.periodic[axis] then return -1, false end
    cell = cell * cells + at % cells
  end
  return cell, owned
end

local function check_exchange(options, layout)
  local domain = mpi.cartesian(options)
  local u = kp.view("i32", domain.shape, { layout = layout })
  each_index(domain.shape, function(index)
    local cell, owned = cell_at(domain, index)
    index[#index + 1] = owned and cell or -1
    u:set(table.unpack(index))
  end)
  domain:exchange(u:to(kp.space()))
  each_index(domain.shape, function(index) assert(u:get(table.unpack(index)) == cell_at(domain, index)) end)
  local whole = domain:gather(u, 1)
  same(rank == 1 and domain.cells or nil, whole and whole.shape)
  for i = 0, whole and #whole - 1 or -1 do assert(whole:reshape { #whole }[i] == i) end
end

case("halos of random boxes", function()
  math.randomseed(8)
  for _ = 1, kp.space() == "cudasim" and 3 or 40 do
    local options = { halo = math.random(0, 2), periodic = {}, ranks = {} }
    for axis = 1, math.random(3) do
      options[axis], options.periodic[axis], options.ranks[axis] = math.random(6, 9), math.random(2) == 1, 1
    end
    options.ranks[math.random(#options)] = size
    check_exchange(options, math.random(2) == 1 and "left" or "right")
  end
end)

case("only the faces leave a device", function()
  local domain = mpi.cartesian { 60, 50, periodic = true }
  local u = kp.view("f64", { domain.shape[1], domain.shape[2], 2 }):fill(rank):to(kp.space())
  local before = kp.stats().bytes_moved
  domain:exchange(u)
  same(kp.space() == "cudasim" and 4 * (22 + 52) * 2 * 8 or 0, kp.stats().bytes_moved - before)
  same({ left, right, rank }, { u:get(0, 0, 1), u:get(21, 51, 0), u:get(1, 0, 1) })
  same({ 20, 50, 2 }, domain:interior(u).shape)
end)

case("the split cuts the least area", function()
  same({ 3, 1 }, mpi.cartesian { 9, 9 }.ranks)
  same({ 1, 3, 1 }, mpi.cartesian { 9, 90, 9 }.ranks)
  same({ 1, 3 }, mpi.cartesian { 90, 9, ranks = { 1, 0 } }.ranks)
  same(each_rank(function(r) return r * 101 // 3 end), mpi.allgather(mpi.cartesian { 101 }.lo[1]))
end)

assert(loadfile "spec/mpi/graphs.lua")(case, refused)

case("bad arguments", function()
  local v = kp.view("f64", 2)
  refused("must be an integer from 0 to 2, not 3", mpi.send, v, 3)
  refused("the tag", mpi.irecv, v, 0, -1)
  refused("expected a view", mpi.send, 1.5, 0)
  refused("a number or a view", mpi.allreduce, "1")
  refused("sum, prod, min, max", mpi.allreduce, 1, "mean")
  refused("read-only", mpi.allreduce, kp.readonly(v))
  refused("unknown option halos", mpi.cartesian, { 9, halos = 1 })
  refused("cannot split {5, 5} cells over 3 ranks", mpi.cartesian, { 5, 5, halo = 2 })
  refused("periodic needs 2 items", mpi.cartesian, { 9, 9, periodic = { true } })
  local domain = mpi.cartesian { 9 }
  refused("has the shape {5}", domain.exchange, domain, v)
  refused("colon", domain.exchange, v)
  v:free()
  refused("freed", mpi.isend, v, 0)
end)

case("ranks that disagree", function()
  refused("one is at allreduce (sum) of 1 f64 {1} and another at allreduce (sum) of 3",
    mpi.allreduce, kp.view("f64", rank + 1))
  refused("another at broadcast from rank 0", rank == 0 and mpi.barrier or mpi.broadcast, 1)
  refused("disagree: one is at cartesian {8/", mpi.cartesian, { 8, periodic = rank == 0 })
  refused("disagree", mpi.gather, kp.view(rank == 0 and "f64" or "i64", 1))
  if rank == 0 then mpi.broadcast(kp.view("f64", 2)) else refused("f64 {2}", mpi.broadcast, kp.view("f64", 3)) end
  for length, words in pairs { [1] = "shorter", [3] = "longer" } do
    local send, v = mpi.isend(kp.view("f64", length), right, length), kp.from("f64", { 4, 4 })
    refused(words, mpi.recv, v, left, length)
    send:wait()
    same({ 4, 4 }, v:totable())
  end
end)
