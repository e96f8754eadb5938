-- kpar_revoke. The memory is freed straight after, so that under the sanitizers any stray access is found.
local kp = require "kpar"
local support = require "spec.support"
local refused = support.refused

package.cpath = support.build .. "/?.so;" .. package.cpath
local host = require "embed_api"

local device = (os.getenv "KPAR_SPACE" or ""):match "^cuda.*" or "cudasim"

local function wrap(address, count, stride)
  return host.wrap { data = address, type = "f64", extent = { count }, stride = { stride } }
end

local function add(space, x, amount)
  kp.parallel_for(kp.range { #x, space = space }, { x = x, amount = amount + 0.0 }, "x(i) += amount;")
end

local function take_back(address)
  host.revoke(address)
  host.discard(address)
end

local function released_by(action)
  collectgarbage()
  local before = host.releases()
  action()
  return host.releases() - before
end

describe("revoked memory", function()
  it("is an error to use through any view or formula", function()
    local address, other = host.heap(4), kp.view("f64", 4)
    local x = wrap(address, 4)
    local part, shaped, fixed, live = x:sub { 1, 3 }, x:reshape { 2, 2 }, kp.readonly(x), (x * 2):live()
    add("openmp", x, 0)
    other:assign(live)
    local formula = x + 1
    take_back(address)
    for _, use in ipairs {
      function() return x[0] end,
      function() part[0] = 1 end,
      function() return shaped:totable() end,
      function() return fixed:clone() end,
      function() return #x end,
      function() x:fill(0) end,
      function() x:to(device) end,
      function() x:save(support.temp_file "x.npy") end,
      function() kp.deep_copy(other, x) end,
      function() kp.parallel_for(4, { x = x, amount = 0.0 }, "x(i) += amount;") end,
      function() kp.parallel_for(4, { t = { x = x } }, "t.x(i) = 0;") end,
      function() kp.parallel_reduce(1, {}, { reduce = kp.sum("s", "f64", 2), "s(0) += 1;" }, { into = part }) end,
      function() other:assign(formula) end,
      function() other:assign(live) end,
      function() x:assign(other + 1) end,
      function() return formula:sum() end,
      function() return (x - 1):eval() end,
      function() kp.sort(x) end,
      function() host.get(x) end,
      function() host.get_dlpack(x) end,
    } do
      refused(use, "revoked by the host")
    end
    assert.equal("view f64 {4} (revoked)", tostring(x))
    host.sync()
    host.modified()
  end)

  it("is an error for a graph, prepared or not, and for one that replays that, before anything has run", function()
    local before = kp.space()
    finally(function() kp.set_space(before) end)
    for _, space in ipairs { "openmp", device } do
      kp.set_space(space)
      local address, replays = host.heap(4), kp.cell(0)
      local x, other = wrap(address, 4), kp.view("f64", 4)
      local graphs = {}
      for _, use in ipairs { function() add(space, x, 1) end, function() kp.deep_copy(other, x) end,
        function() kp.parallel_reduce(1, {}, "acc += 1;", { into = x:sub { 0, 1 } }) end } do
        local function record() return kp.graph(function() replays:set(replays + 1) use() end) end
        local graph = record()
        local few, many = kp.graph(function() graph:run(2) end), kp.graph(function() graph:run(300) end)
        for _, prepared in ipairs { graph, few, many } do prepared:run() end
        table.move({ graph, few, many, record() }, 1, 4, #graphs + 1, graphs)
      end
      take_back(address)
      replays:set(0)
      for _, graph in ipairs(graphs) do
        refused(function() graph:run() end, "revoked by the host")
        refused(function() graph:repeat_while(replays:lt(5), 5) end, "revoked by the host")
        refused(function() kp.graph(function() graph:run() end) end, "revoked by the host")
        support.contains(graph:explain(), "a graph of")
      end
      assert.equal(0, replays:get())
    end
  end)

  it("is an error for a graph that is being recorded or replayed at the time", function()
    local address = host.heap(4)
    local x = wrap(address, 4)
    refused(function() kp.graph(function() add("openmp", x, 1) take_back(address) end) end, "revoked by the host")
    address = host.heap(4)
    x = wrap(address, 4)
    local steps = 0
    local graph = kp.graph(function()
      add("openmp", x, 1)
      debug.getregistry()["kpar.recorder"].step("remesh", "computes", 0, function(_)
        steps = steps + 1
        if steps == 3 then take_back(address) end
      end, x)
    end)
    refused(function() graph:run(10) end, "revoked by the host")
    assert.equal(3, steps)
  end)

  it("is an error for a transform that has a plan", function()
    if not package.searchpath("kpar.fftw", package.cpath) then return pending "needs FFTW" end
    local fft, address = require "kpar.fft", host.heap(8)
    local x = wrap(address, 8)
    fft.rfft(x)
    take_back(address)
    refused(function() fft.rfft(x) end, "revoked by the host")
  end)

  it("is released at once and only then, and holds a device's results", function()
    local address = host.heap(3)
    local x = wrap(address, 3)
    local part = x:sub { 0, 1 }
    add(device, x, 10)
    assert.equal(1, released_by(function() host.revoke(address + 23) end))
    assert.equal(12, host.peek(address, 2))
    assert.equal(0, released_by(function()
      take_back(address)
      x:free()
      part:free()
    end))
  end)

  it("can be wrapped again, while the old views stay revoked", function()
    local address = host.heap(2)
    local old = wrap(address, 2)
    add(device, old, 1)
    host.revoke(address)
    host.poke(address, 0, 50)
    local new = wrap(address, 2)
    add(device, new, 1)
    assert.same({ 51, 3 }, new:totable())
    refused(function() return old[0] end, "revoked")
    host.revoke()
    refused(function() return new[0] end, "revoked")
    host.discard(address)
  end)

  it("that a tensor shares is lost to scripts, and stays the host's duty until that is deleted", function()
    local address = host.heap(2)
    local x = wrap(address, 2)
    local tensor = host.get_dlpack(x:sub { 1, 2 })
    for _ = 1, 2 do
      assert.equal(0, released_by(function() refused(function() host.revoke(address) end, "tensor still shares") end))
    end
    refused(function() return x[0] end, "revoked")
    host.sync()
    host.delete(tensor)
    assert.equal(1, released_by(function() take_back(address) end))
  end)

  it("takes with it a tensor that has come back as a view", function()
    local address = host.heap(2)
    local back = host.wrap_dlpack((host.get_dlpack(wrap(address, 2))))
    assert.equal(1, released_by(function() take_back(address) end))
    refused(function() return back[0] end, "revoked")
  end)

  it("is the arrays around the pointer and those that overlap them, and the others keep their values", function()
    math.randomseed(18)
    for _ = 1, 30 do
      local address, model, parts = host.heap(24), {}, {}
      for n = 0, 23 do model[n] = n end
      for p = 1, 5 do
        local count, by = math.random(2, 3), math.random(2)
        local first = math.random(0, 23 - (count - 1) * by)
        local last = first + (count - 1) * by
        parts[p] = { view = wrap(address + 8 * first, count, by), first = first, last = last, by = by }
      end
      for _ = 1, 3 do
        local at = math.random(0, 23)
        local first, last = at, at
        for _, part in pairs(parts) do
          add(math.random(2) == 1 and device or "serial", part.view, 1)
          for n = part.first, part.last, part.by do model[n] = model[n] + 1 end
          if part.first <= at and at <= part.last then
            first, last = math.min(first, part.first), math.max(last, part.last)
          end
        end
        host.revoke(address + 8 * at)
        for p, part in pairs(parts) do
          if part.first <= last and first <= part.last then
            assert.equal(model[part.last], host.peek(address, part.last))
            refused(function() return part.view[0] end, "revoked")
            parts[p] = nil
          end
        end
      end
      host.revoke()
      for n = 0, 23 do assert.equal(model[n], host.peek(address, n)) end
      host.discard(address)
    end
  end)
end)
