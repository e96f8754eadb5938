-- The settings with which a host holds its scripts in: the cap on views, and the lock.
local kp = require "kpar"
local support = require "spec.support"
local refused = support.refused

package.cpath = support.build .. "/?.so;" .. package.cpath
local host = require "embed_api"

describe("the cap on views", function()
  local CAP = "would pass the host's cap of 65536"
  local function cap(size)
    collectgarbage()
    host.set("memory", size)
  end
  after_each(function() cap(nil) end)

  it("is exact, counts shared memory once, and has room again after a view is freed or dropped", function()
    cap "64k"
    local whole = kp.view("u8", 65536)
    local part = whole:sub { 0, 1 }
    refused(function() kp.view("u8", 1) end, "limit_spec.lua:", "out of memory", CAP, "65536 are in use")
    assert.equal(0, #kp.view("u8", 0))
    whole:free()
    refused(function() kp.view("u8", 1) end, CAP)
    part:free()
    for _ = 1, 20 do assert.equal(65536, #kp.view("u8", 65536)) end
  end)

  it("holds for every way of making a view, each of which first collects what was dropped", function()
    local folder, list = support.temp_dir(), {}
    for n = 1, 5000 do list[n] = n end
    local address, keeper = host.allocate(5000)
    local x = host.wrap { data = address, type = "f64", extent = { 5000 } }
    x:save(folder .. "/x.npy")
    support.write(folder .. "/a.mtx", "%%MatrixMarket matrix coordinate real general\n5000 1 1\n1 1 1\n")
    local ways = {
      function() return kp.view("f64", 5000) end,
      function() return kp.from("f64", list) end,
      function() return x:clone() end,
      function() return (x + 1):eval() end,
      function() return kp.uniform(1, 5000) end,
      function() return kp.load(folder .. "/x.npy") end,
      function() return kp.load_mtx(folder .. "/a.mtx") end,
      function() return kp.parallel_reduce(1, {}, { reduce = kp.sum("s", "f64", 4000), "s(0) += 1;" }) end,
      function() return kp.deep_copy(x:sub { 1, 5000 }, x:sub { 0, 4999 }) end,
    }
    if package.searchpath("kpar.npz", package.cpath) then
      kp.save(folder .. "/x.npz", { x = x })
      ways[#ways + 1] = function() return kp.load(folder .. "/x.npz") end
    end
    cap "64k"
    for _, make in ipairs(ways) do
      local held = { kp.view("u8", 40000) }
      refused(make, CAP)
      table.remove(held)
      make()
    end
    assert.is_userdata(keeper)
  end)

  it("counts a sort's spare keys, and names the script's line", function()
    local keys = kp.uniform(1, 5000)
    cap "64k"
    refused(function() kp.sort(keys) end, "limit_spec.lua:", CAP)
  end)

  it("counts cells, and what a graph has made until the graph is dropped, however often it is replayed", function()
    cap "16"
    local cells = { kp.cell(1), kp.cell(2) }
    refused(function() kp.cell(3) end, "cap of 16")
    assert.equal(2, cells[2]:get())
    cap "64k"
    local count = kp.cell(0)
    for _ = 1, 10000 do count:set(count + 1) end
    local function step()
      local _ <close> = kp.view("u8", 40000)
      count:set(count + 1)
    end
    local graphs = { kp.graph(step) }
    graphs[1]:run(20)
    assert.equal(10020, count:get())
    refused(function() kp.graph(step) end, CAP)
    graphs[1] = nil
    assert.equal(60000, #kp.view("u8", 60000))
  end)

  it("leaves views that are there already, and is refused unless it is a size", function()
    local x = kp.view("f64", 100)
    cap "0"
    assert.equal(3, x:fill(3)[99])
    refused(function() x:clone() end, "cap of 0")
    refused(function() cap "1.5G" end, "memory must be a size such as 500M, not '1.5G'")
  end)
end)

describe("the lock", function()
  local function sum(policy) return kp.parallel_reduce(policy, {}, "acc += i;") end
  local before = kp.space()
  before_each(function()
    for name, value in pairs { space = "serial", threads = "3", check = "all", lock = "1" } do host.set(name, value) end
  end)
  after_each(function()
    for _, name in ipairs { "threads", "check", "lock" } do host.set(name, nil) end
    kp.set_space(before)
  end)

  it("refuses a script's changes, and lets it repeat what holds", function()
    refused(function() kp.set_check(false) end, "limit_spec.lua:", "the host has locked the setting 'check'")
    refused(function() kp.set_threads(2) end, "the host has locked the setting 'threads'")
    refused(function() kp.set_space "openmp" end, "the host has locked the setting 'space'")
    kp.set_check(true)
    kp.set_threads(3)
    kp.set_space "serial"
    assert.same({ "serial", 3 }, { kp.space(), kp.concurrency "openmp" })
    refused(function() kp.parallel_for(2, { x = kp.view("f64", 1) }, "x(i) = 1;") end, "out of bounds")
  end)

  it("keeps work off other spaces, however they are named", function()
    local x = kp.from("f64", { 2, 1 })
    host.set("check", nil)
    local uses = {
      function(space) sum(kp.range { 4, space = space }) end,
      function(space) x:to(space) end,
      function(space) kp.parallel_for(kp.team { 1, space = space }, { x = x }, "x(0) = 3;") end,
    }
    local moved = kp.stats().bytes_moved
    for _, use in ipairs(uses) do
      refused(function() use "cudasim" end, "the host has locked the setting 'space'", "cudasim")
      use "serial"
    end
    refused(function() sum(kp.range { 4, space = "openmp" }) end, "locked")
    assert.equal(moved, kp.stats().bytes_moved)
  end)

  it("does not hold for the host, and can be opened", function()
    local old = kp.range { 4, space = "serial" }
    local count = kp.cell(0)
    local graph = kp.graph(function() count:set(count + 1) end)
    assert.equal(6, sum(old))
    host.set("space", "openmp")
    refused(function() graph:run() end, "locked")
    refused(function() sum(old) end, "locked")
    host.set("lock", "0")
    assert.equal(6, sum(old))
    refused(function() host.set("lock", "yes") end, "lock must be 0 or 1")
  end)
end)
