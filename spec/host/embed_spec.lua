local kp = require "kpar"
local support = require "spec.support"
local jit = require "spec.support.jit"
local refused = support.refused

package.cpath = support.build .. "/?.so;" .. package.cpath
local host = require "embed_api"

local WRITE, IN_PLACE = 1, 2
local device = (os.getenv "KPAR_SPACE" or ""):match "^cuda.*" or "cudasim"

-- The address of doubles that count from 0, which stay for good.
local kept = {}
local function memory(count)
  local address, keeper = host.allocate(count)
  kept[#kept + 1] = keeper
  return address
end

local function numbers(address, count)
  local list = {}
  for n = 1, count do list[n] = host.peek(address, n - 1) end
  return list
end

local function wrap(address, extent, stride)
  return host.wrap { data = address, type = "f64", extent = extent, stride = stride }
end

local function released_by(action)
  collectgarbage()
  local before = host.releases()
  action()
  return host.releases() - before
end

local function add(space, x, amount)
  kp.parallel_for(kp.range { #x, space = space }, { x = x, amount = amount + 0.0 }, "x(i) += amount;")
end

local function sum(space, x)
  return kp.parallel_reduce(kp.range { #x, space = space }, { x = x }, "acc += x(i);")
end

-- The output of Lua code in a new process, with an empty cache.
local function run(env, ...)
  local prologue = ("package.cpath = %q; local host = require 'embed_api'; "):format(package.cpath)
  return (support.kparlua({ "-e", prologue .. table.concat({ ... }, " ") }, { env = jit.environment(env) }))
end

describe("wrapped memory", function()
  it("is shared without a copy", function()
    local address = memory(4)
    local x = wrap(address, { 4 })
    assert.equal(address, host.get(x).data)
    add("openmp", x, 10)
    assert.same({ 10, 11, 12, 13 }, numbers(address, 4))
    host.poke(address, 2, -1)
    assert.equal(-1, x[2])
  end)

  it("has any strides", function()
    local address = memory(12)
    assert.same({ { 0, 3 }, { 1, 4 }, { 2, 5 } }, wrap(address, { 3, 2 }, { 1, 3 }):totable())
    assert.same({ { 8, 9 }, { 4, 5 }, { 0, 1 } }, wrap(address + 64, { 3, 2 }, { -4, 1 }):clone():totable())
    for _, space in ipairs { "openmp", device } do
      assert.equal(11 + 8 + 5, sum(space, wrap(address + 88, { 3 }, { -3 })))
      assert.equal(5 * 7, sum(space, wrap(address + 56, { 5 }, { 0 })))
    end
  end)

  it("may be read-only", function()
    local address = memory(2)
    local x = host.wrap { data = address, type = "f64", extent = { 2 }, readonly = 1 }
    for _, write in ipairs {
      function() x[0] = 5 end,
      function() x:sub { 0, 1 }:fill(5) end,
      function() add("openmp", x, 5) end,
      function() host.get(x, WRITE) end,
      function() host.get_dlpack(x) end,
    } do
      refused(write, "read-only")
    end
    assert.same({ 0, 1 }, numbers(address, 2))
  end)

  it("is released once, with its last view", function()
    local x, part
    assert.equal(0, released_by(function()
      x = wrap(memory(4), { 4 })
      part = x:sub { 1, 3 }
      x:free()
    end))
    assert.equal(1, released_by(function() part:free() end))
    assert.equal(1, released_by(function()
      wrap(memory(1), { 1 })
      collectgarbage()
    end))
    assert.equal(1, released_by(function() assert.equal(0, #wrap(0, { 3, 0 })) end))
  end)

  it("is refused with the cause, and released, if it is badly described", function()
    local address = memory(4)
    for cause, change in pairs {
      ["not 'double'"] = { type = "double" },
      ["not 'f128'"] = { type = "f128" },
      ["rank is 1 to 8, not 0"] = { extent = {} },
      ["rank is 1 to 8, not 9"] = { extent = { 1, 1, 1, 1, 1, 1, 1, 1, 1 } },
      ["-4"] = { extent = { -4 } },
      ["data is NULL"] = { data = 0 },
      ["not aligned for f64"] = { data = address + 1 },
      ["reach too far"] = { stride = { math.mininteger } },
      ["outside all memory"] = { data = 8, stride = { -8 } },
      ["unknown space 'tpu'"] = { space = "tpu" },
    } do
      local array = setmetatable(change, { __index = { data = address, type = "f64", extent = { 4 } } })
      assert.equal(1, released_by(function() refused(function() host.wrap(array) end, cause) end))
    end
  end)

  it("follows kpar_sync and kpar_modified, and otherwise stays on a device", function()
    local address = memory(3)
    local x = wrap(address, { 3 })
    add(device, x, 10)
    local moved = kp.stats().bytes_moved
    add(device, x, 10)
    assert.equal(moved, kp.stats().bytes_moved)
    refused(function() host.modified(address) end, "call kpar_sync")
    host.sync(address)
    assert.same({ 20, 21, 22 }, numbers(address, 3))
    host.poke(address, 0, 100)
    host.modified()
    assert.equal(143, sum(device, x))
  end)

  it("gets a device's results before it is released, and keeps the host's changes in its gaps", function()
    local address = memory(5)
    local x = wrap(address, { 3 }, { 2 })
    add(device, x, 10)
    host.poke(address, 1, -1)
    x:free()
    assert.same({ 10, -1, 12, 3, 14 }, numbers(address, 5))
  end)

  it("may be a device's", function()
    local owner = kp.from("f64", { 1, 2, 3, 4 }):to(device)
    local array = host.get(owner, WRITE | IN_PLACE)
    local x = host.wrap { data = array.data + 8, type = "f64", extent = { 2 }, stride = { 2 }, space = array.space }
    local moved = kp.stats().bytes_moved
    add(device, x, 10)
    assert.equal(moved, kp.stats().bytes_moved)
    x[0] = x[1] + 1
    host.sync()
    assert.same({ 1, 15, 3, 14 }, owner:totable())
    x:free()
  end)

  it("agrees with a model, however its views overlap", function()
    math.randomseed(6)
    for _ = 1, 20 do
      local address = memory(24)
      local model, parts = numbers(address, 24), {}
      for _ = 1, 30 do
        local count, stride = math.random(2, 5), math.random(3) * (math.random(2) * 2 - 3)
        local first = math.random(0, 23 - (count - 1) * math.abs(stride)) + math.max(0, (1 - count) * stride)
        local action, p = #parts == 0 and 1 or math.random(5), math.random(math.max(#parts, 1))
        if action == 1 then
          parts[#parts + 1] = { view = wrap(address + 8 * first, { count }, { stride }), first = first, by = stride }
        elseif action == 2 then
          table.remove(parts, p).view:free()
        elseif action == 3 then
          host.sync()
          assert.same(model, numbers(address, 24))
          model[first + 1] = math.random(100)
          host.poke(address, first, model[first + 1])
          host.modified()
        else
          add(action == 4 and device or "serial", parts[p].view, 1)
          for i = 0, #parts[p].view - 1 do
            local at = parts[p].first + i * parts[p].by + 1
            model[at] = model[at] + 1
          end
        end
      end
      host.sync()
      assert.same(model, numbers(address, 24))
    end
  end)
end)

describe("a script's view, from C", function()
  it("is described with its strides", function()
    local whole = kp.view("i16", { 4, 6 }, { layout = "left" })
    local data = host.get(whole).data + 2 * 9
    assert.same({ data = data, type = "i16", extent = { 2, 3 }, stride = { 1, 4 }, readonly = 1 },
      host.get(kp.readonly(whole:sub({ 1, 3 }, { 2, 5 }))))
  end)

  it("is brought from a device, which then sees the host's writes", function()
    local x = kp.view("f64", 2)
    add(device, x, 3)
    assert.is_string(host.get(x, IN_PLACE).space)
    local address = host.get(x, WRITE).data
    assert.same({ 3, 3 }, numbers(address, 2))
    host.poke(address, 1, 4)
    assert.equal(7, sum(device, x))
  end)

  it("is refused if it is none, or freed", function()
    local x = kp.view("f64", 1)
    refused(function() host.get {} end, "expected a view, not a table")
    refused(function() host.get(x, 8) end, "unknown flags")
    x:free()
    refused(function() host.get(x) end, "freed")
  end)
end)

describe("a DLPack tensor", function()
  it("comes in with its offset and strides, and is deleted with the view", function()
    local address = memory(8)
    local x = host.wrap_dlpack(host.tensor { data = address, byte_offset = 8, extent = { 2, 2 }, stride = { 1, 4 } })
    assert.same({ { 1, 5 }, { 2, 6 } }, x:totable())
    assert.equal(1, released_by(function() x:free() end))
    assert.same({ 3 }, host.wrap_dlpack(host.tensor { data = address + 24 }):totable())
  end)

  it("is refused, and deleted, with an unknown type or device", function()
    for cause, fields in pairs { ["floats of 16 to 64"] = { bits = 8 }, ["neither"] = { device = 4 } } do
      fields.data = memory(1)
      assert.equal(1, released_by(function() refused(function() host.wrap_dlpack(host.tensor(fields)) end, cause) end))
    end
  end)

  it("has DLPack's codes for booleans, complex numbers and floats of 16 bits", function()
    local codes = { bool = { 6, 8 }, c64 = { 5, 64 }, c128 = { 5, 128 }, f16 = { 2, 16 }, bf16 = { 4, 16 } }
    for type, code in pairs(codes) do
      local tensor, fields = host.get_dlpack(kp.view(type, 2))
      assert.same({ code, type }, { { fields.code, fields.bits }, host.wrap_dlpack(tensor).type })
    end
  end)

  it("of each type goes out and comes back as the same memory", function()
    for _, type in ipairs(require("spec.support.views").types) do
      local x = kp.from(type, { { 1, 2, 3 }, { 4, 5, 6 } }):sub(kp.all, { 1, 3 })
      local tensor, fields = host.get_dlpack(x)
      assert.same({ data = host.get(x).data, device = 1, code = ({ i = 0, u = 1, f = 2 })[type:sub(1, 1)],
        bits = tonumber(type:sub(2)), extent = { 2, 2 }, stride = { 3, 1 } }, fields)
      local back = host.wrap_dlpack(tensor)
      x:free()
      assert.same({ type, { { 2, 3 }, { 5, 6 } } }, { back.type, back:totable() })
    end
  end)

  it("that lies in an exported one shares that view's copy on a GPU", function()
    local x = kp.view("f64", 3)
    local tensor, fields = host.get_dlpack(x)
    local tail = host.wrap_dlpack(host.tensor { data = fields.data + 16, extent = { 2 }, stride = { -1 } })
    for _, view in ipairs { x, tail, x } do add(device, view, 1) end
    host.sync(fields.data)
    assert.same({ 2, 3, 3 }, numbers(fields.data, 3))
    host.delete(tensor)
  end)

  it("that has outlived its view is synced, and can come back", function()
    local x = kp.view("f64", 2)
    local tensor, fields = host.get_dlpack(x)
    add(device, x, 5)
    x:free()
    host.sync(fields.data)
    assert.same({ 5, 5 }, numbers(fields.data, 2))
    host.poke(fields.data, 0, 1)
    assert.equal(6, sum(device, host.wrap_dlpack(tensor)))
  end)

  it("follows kpar_sync and kpar_modified", function()
    local x = kp.view("f64", 2)
    local tensor, fields = host.get_dlpack(x)
    add(device, x, 5)
    host.sync(fields.data)
    assert.same({ 5, 5 }, numbers(fields.data, 2))
    host.poke(fields.data, 0, 1)
    host.modified(fields.data)
    assert.equal(6, sum(device, x))
    host.delete(tensor)
  end)

  it("is named by any pointer into it, as a wrapped array is, and by none outside", function()
    local exported, address = kp.view("f64", 3), memory(3)
    local tensor, fields = host.get_dlpack(exported)
    for data, x in pairs { [fields.data] = exported, [address] = wrap(address + 16, { 3 }, { -1 }):fill(0) } do
      add(device, x, 5)
      host.sync(data - 1)
      host.sync(data + 24)
      assert.same({ 0, 0, 0 }, numbers(data, 3))
      host.sync(data + 23)
      assert.same({ 5, 5, 5 }, numbers(data, 3))
      host.poke(data, 1, 1)
      host.modified(data + 8)
      assert.equal(11, sum(device, x))
    end
    host.delete(tensor)
  end)

  it("stays on the GPU that has it, under a mock driver", function()
    local output = run({ LD_LIBRARY_PATH = support.build .. "/mock_cuda", KPAR_PACK = "." }, [[
      local x = kp.view("f64", 2):to "cuda:1":fill(0)
      local tensor, fields = host.get_dlpack(x, 2)
      print(pcall(x.to, x, "cuda"))
      local array = host.get(host.wrap_dlpack(tensor), 2)
      print(fields.device, array.space, array.data == fields.data, kp.stats().bytes_moved)]])
    support.contains(output, "cannot leave 'cuda:1' while a DLPack tensor shares it", "\n2\tcuda:1\ttrue\t0\n")
  end)
end)

describe("a versioned DLPack tensor", function()
  local READ_ONLY, IS_COPIED = 1, 2
  local function foreign(major, flags, fields)
    return host.versioned(host.tensor(fields or { data = memory(2), extent = { 2 } }), major, flags)
  end

  it("comes in read-only if it is marked so, and is deleted with the view", function()
    local x = host.wrap_versioned(foreign(1, READ_ONLY | IS_COPIED))
    refused(function() x[0] = 5 end, "read-only")
    assert.same({ 0, 1 }, x:totable())
    assert.equal(1, released_by(function() x:free() end))
    assert.same({ 7, 7 }, host.wrap_versioned(foreign(1, IS_COPIED)):fill(7):totable())
  end)

  it("is refused, and deleted, with another major version or an unknown type", function()
    for cause, tensor in pairs { ["major version"] = foreign(2, 0), ["floats of"] = foreign(1, 0, { bits = 8 }) } do
      assert.equal(1, released_by(function() refused(function() host.wrap_versioned(tensor) end, cause) end))
    end
    refused(function() host.wrap_versioned(0) end, "NULL")
  end)

  it("goes out read-only if its view is, and comes back so", function()
    local x = kp.from("bool", { true, false })
    for flags, view in pairs { [0] = x, [READ_ONLY] = kp.readonly(x) } do
      local tensor, fields = host.get_versioned(view)
      assert.same({ major = 1, flags = flags, data = host.get(x).data, extent = { 2 }, stride = { 1 } }, fields)
      local back = host.wrap_versioned(tensor)
      assert.same({ "bool", { true, false }, flags }, { back.type, back:totable(), host.get(back).readonly })
      back:free()
    end
    refused(function() host.get_versioned(kp.readonly(x), WRITE) end, "read-only")
  end)

  it("that is read-only follows kpar_sync, and kpar_modified passes it by", function()
    local x = kp.view("f64", 2)
    local tensor, fields = host.get_versioned(kp.readonly(x))
    add(device, x, 5)
    host.modified(fields.data)
    host.sync(fields.data)
    assert.same({ 5, 5 }, numbers(fields.data, 2))
    host.delete_versioned(tensor)
  end)
end)

describe("the version", function()
  it("is the same in the header, the library and the module", function()
    local library, header, number = host.version()
    assert.same({ library, library }, { header, kp.version })
    assert.equal(library, ("%d.%d.%d"):format(number // 10000, number // 100 % 100, number % 100))
  end)
end)

describe("an interruption between launches", function()
  it("stops the next one, however small, and no other", function()
    local x = kp.view("f64", 1)
    for _, space in ipairs { "openmp", device } do
      add(space, x, 1)
      host.interrupt()
      host.interrupt()
      refused(function() add(space, x, 10) end, "interrupted")
      assert.is_nil(host.take_interrupt())
      add(space, x, 1)
    end
    assert.equal(4, x[0])
  end)

  it("can be withdrawn", function()
    host.interrupt()
    assert.equal("interrupted", host.take_interrupt())
    assert.equal(0, sum("openmp", kp.view("f64", 1)))
  end)

  it("is refused for a coroutine", function()
    refused(coroutine.wrap(host.interrupt), "not the main thread")
  end)
end)

describe("the log", function()
  it("gives the schedule of a version that does not compile", function()
    if not jit.on_x86 then return end
    local cc = jit.program [[s=$(cat); case $s in *kp_stream*) exit 1 ;; esac; printf '%s\n' "$s" | cc "$@"]]
    local output = run({ KPAR_CC = cc, KPAR_SPACE = "openmp" }, "host.log() local y = kp.view('u8', 1e8)",
      "kp.parallel_for(#y, { y = y, x = kp.view('f64', 1) }, 'y(i) = 1 + x(0);') print(y[#y - 1])")
    support.contains(output, "without its streamed version (order=right ", " strip=128 ", "\n1\n")
  end)

  it("names a pointer that kpar_sync or kpar_modified does not know", function()
    local output = run({}, "host.log() local at, kept = host.allocate(4)",
      "local x = host.wrap { data = at, type = 'f64', extent = { 2 } }",
      "local tensor, fields = host.get_dlpack(kp.view('f64', 2))",
      "host.sync(at + 8) host.modified(at + 8) host.sync(fields.data + 8) host.sync() print 'known'",
      "host.sync(at + 16) x:free() host.modified(at) host.delete(tensor)")
    assert.matches("^known\nlog: kpar_sync: 0x%x+ is in no wrapped array.*\nlog: kpar_modified: 0x%x+ is in no", output)
  end)

  it("says why another version's pack does not serve, and that pack_into upgrades it", function()
    local pack = support.temp_file("kparlua-pack.txt", "format 1\nkparlua 0.1.0\n"):match "(.*)/"
    local output = run({ KPAR_PACK = pack }, ("host.log() host.set('pack_into', %q)"):format(pack), jit.script(1))
    support.contains(output, "was made by kparlua 0.1.0", "compiled a kernel", "upgraded the pack")
    jit.counts(0, 1, jit.environment { KPAR_PACK = pack }, { 1 })
  end)
end)

describe("settings from C", function()
  it("override the environment, and NULL restores the default", function()
    assert.equal("serial\t5\n3\n", run({ KPAR_SPACE = "absent", OMP_NUM_THREADS = "3" },
      "host.set('space', 'serial') host.set('threads', '5') print(kp.space(), kp.concurrency 'openmp')",
      "host.set 'threads' print(kp.concurrency 'openmp')"))
  end)

  it("are refused with the cause", function()
    refused(function() host.set("thread", "2") end, "unknown setting 'thread'", "threads", "pack")
    refused(function() host.set("threads", "2.5") end, "not '2.5'")
    refused(function() host.set("space", "tpu") end, "unknown space 'tpu'")
    refused(function() host.set("check", "yes") end, "none, bounds or all")
  end)

  it("choose the cache, the compiler and a pack, and the log says which served", function()
    local cache, pack = support.temp_dir(), support.temp_dir()
    local logged = ("host.log() host.set('cache_dir', %q)"):format(cache)
    assert.matches("^log: compiled a kernel for %S+ in %d+ ms\ncompiles 1", run({}, logged, jit.script(1)))
    support.contains(run({}, logged, jit.script(1)), "log: loaded a kernel from the cache " .. cache)
    support.contains(run({}, logged, ("host.set('pack_into', %q)"):format(pack), jit.script(1)), "hits 1")
    support.contains(run({}, logged, "host.set('cache_size', '0')", jit.script(2)), "log: the kernel was not kept")
    support.contains(run({}, logged, ("host.set('cc', 'absent') host.set('pack', %q)"):format(pack), jit.script(1, 2)),
      "log: loaded a kernel from the pack " .. pack, "log: this kernel is not in the pack", "C compiler 'absent'")
  end)
end)
