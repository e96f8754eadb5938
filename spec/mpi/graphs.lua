-- The cases of calls.lua for graphs.
local case, refused = ...
local kp, mpi = require "kpar", require "kpar.mpi"
local same = require "luassert".are.same
local rank, size = mpi.rank, mpi.size
local right, left = (rank + 1) % size, (rank - 1) % size

-- `program` returns its step, and its views and cells. On a second round rank 0 calls while the others replay.
local function replays_as_called(program)
  local function outcome(replays)
    local step, results = program()
    local graph = replays and kp.graph(step)
    if graph then graph:run(3) else for _ = 1, 3 do step() end end
    for r, result in ipairs(results) do
      results[r] = getmetatable(result).__name == "kpar.view" and result:totable() or tostring(result:get())
    end
    return results, graph
  end
  local expected = outcome(false)
  same(expected, (outcome(rank > 0)))
  local results, graph = outcome(true)
  same(expected, results)
  return graph
end

-- Whether the launch called `name` runs before the graph's first wait.
local function overlaps(graph, name)
  local text = graph:explain()
  return text:find("'" .. name .. "'", 1, true) < text:find "waits for messages"
end

case("recorded reductions", function()
  replays_as_called(function()
    local x, a = kp.from("f64", { rank, 0.1 }), kp.from("f64", { { rank, 7 }, { 1, 7 } })
    local sum, count, z = kp.cell(0), kp.cell(rank, "i32"), kp.cell(kp.complex(rank, 1))
    return function()
      sum:set(mpi.allreduce(x:sum()) / mpi.allreduce(sum + rank + 1, "max"))
      count:set(mpi.allreduce(count) + mpi.allreduce(rank) // 2)
      z:set(mpi.allreduce(z))
      mpi.allreduce(x:assign(x + sum))
      mpi.allreduce(a:sub(kp.all, 0))
    end, { x, a, sum, count, z }
  end)
  same({ { 0, 1, 2 }, 2 }, { mpi.allgather(kp.cell(rank)), mpi.broadcast(kp.cell(rank), 2) })
end)

case("recorded messages, with work between", function()
  local graph = replays_as_called(function()
    local x, y, other, sender = kp.from("f64", { rank, 0.5 }), kp.view("f64", 2), kp.view("f64", 2), kp.cell(-1)
    local function add(name, to, from)
      kp.parallel_for(2, { to = to, from = from }, { name = name, "to(i) += from(i) + 1;" })
    end
    return function()
      local receive, send = mpi.irecv(y, "any", 3), mpi.isend(x, right, 3)
      add("early", x, y) -- x is free once it is sent, and y is as it was until the wait
      sender:set(receive:wait())
      send:wait()
      add("needy", x, y)
      add("free", other, other)
    end, { x, y, other, sender }
  end)
  same({ true, true, false }, { overlaps(graph, "early"), overlaps(graph, "free"), overlaps(graph, "needy") })
end)

case("a recorded exchange overlaps the inside", function()
  local domain = mpi.cartesian { 18, 5, periodic = true }
  local graph = replays_as_called(function()
    local u, v = kp.uniform(rank, domain.shape), kp.view("f64", domain.shape)
    local function sweep(name, rows, columns)
      kp.parallel_for(kp.mdrange { rows, columns }, { u = u, v = v },
        { name = name, "v(i, j) = u(i - 1, j - 1) + u(i + 1, j + 1) + u(i, j);" })
    end
    return function()
      domain:exchange(u)
      sweep("inside", { 2, 6 }, { 2, 5 })
      sweep("edge", { 1, 2 }, { 1, 6 })
      sweep("edge", { 6, 7 }, { 1, 6 })
      domain:exchange(v)
      kp.deep_copy(u, v)
    end, { u }
  end)
  same({ true, false }, { overlaps(graph, "inside"), overlaps(graph, "edge") })
end)

case("all ranks repeat while a reduction says so", function()
  local mine, top = kp.cell(4 ^ rank), kp.cell(16)
  local halve = kp.graph(function()
    mine:set(mine / 2)
    top:set(mpi.allreduce(mine, "max"))
  end)
  same(4, halve:repeat_while(top:gt(1), 100))
end)

case("what a graph cannot do", function()
  local v, domain = kp.view("f64", 3), mpi.cartesian { 3 }
  local function refused_in_graph(words, call, ...)
    local given = { ... }
    refused(words, kp.graph, function() call(table.unpack(given)) end)
  end
  for _, name in ipairs { "barrier", "broadcast", "gather", "allgather", "send", "recv", "cartesian" } do
    refused_in_graph("cannot record mpi." .. name, mpi[name], v, 0)
  end
  refused_in_graph("cannot record domain:gather", domain.gather, domain, v)
  refused_in_graph("read-only", domain.exchange, domain, kp.readonly(v))
  refused_in_graph("expected a view", mpi.isend, v + 1, right)
  refused_in_graph("needs its wait in the same graph", mpi.isend, v, right)

  local earlier, own = mpi.isend(v, right), nil
  refused_in_graph("cannot record request:test", earlier.test, earlier)
  refused_in_graph("a request that was made before it", earlier.wait, earlier)
  local graph = kp.graph(function()
    own = mpi.irecv(v:sub { 0, 2 }, left)
    own:wait()
  end)
  refused("was made in a graph", own.wait, own)
  refused("receives it\n  in a replay of the host's step 'request:wait' at spec/mpi/graphs.lua:", graph.run, graph)
  earlier:wait()

  graph = kp.graph(function() mpi.allreduce(1) end)
  if rank == 0 then refused("the result's type is fixed", graph.run, graph) else mpi.allreduce(0.5) end
end)
