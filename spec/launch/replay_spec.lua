-- Graphs under the tools that work on launches, and what they cost besides time.
local json = require "dkjson" -- comes with busted
local kp = require "kpar"
local jit = require "spec.support.jit"
local support = require "spec.support"

local same = assert.are.same

-- Its first argument is the number of replays, of which the fifth would read past the end.
local SCRIPT = [[
local kp = require "kpar"
local x, y, at = kp.view("f64", 5003), kp.view("f64", 5000), kp.cell(0, "i64")
local graph = kp.graph(function()
  kp.parallel_for(#x, { x = x }, { name = "rise", "x(i) += 1;" })
  kp.parallel_for(#y, { x = x, y = y, at = at }, { name = "shift", "y(i) = x(i + at);" })
  at:set(at + 1)
end)
graph:run(tonumber(arg[1]))
print(y[4999])
]]

describe("a graph", function()
  local script = support.temp_file("job.lua", SCRIPT)

  local function run(replays, options, env)
    table.move({ script, replays }, 1, 2, #options + 1, options)
    return support.kparlua(options, { env = env })
  end

  it("is checked by --check, which names the launch and its line", function()
    same({ "4.0\n", 0 }, { run(4, { "--check" }) })
    local output, status = run(5, { "--check" })
    same(1, status)
    support.contains(output, "x(5003) is out of bounds", "in a replay of the launch 'shift' at " .. script .. ":5")
  end)

  it("has each launch of each replay in the profile and the trace", function()
    local path, launches = support.temp_file "trace.json", {}
    local output = run(3, { "--profile", "--trace", path })
    for _, name in ipairs { "rise", "shift" } do assert.matches("\n +3 [%d. ]+ %a+ +" .. name .. "\n", output) end
    for _, event in ipairs(json.decode(support.read(path))) do
      if event.cat == "launch" then launches[#launches + 1] = event.name end
    end
    same(("rise shift"):rep(3, " "), table.concat(launches, " "))
  end)

  it("replays from a pack, with no compiler and no cache", function()
    local pack, space = support.temp_dir() .. "/kernels", kp.space() == "serial" and "serial" or "openmp"
    same({ "0.0\n", 0 }, { run(0, { "--space", space, "--pack", pack }) })
    local bare = jit.environment { KPAR_PACK = pack, KPAR_CC = "no-such-cc", KPAR_CACHE_DIR = "/dev/null/cache" }
    same({ "4.0\n", 0 }, { run(4, { "--space", space }, bare) })
  end)

  it("that is dropped is collected as its own size demands, not as Lua's heap does", function()
    local c, alive = kp.cell(0), setmetatable({}, { __mode = "k" })
    collectgarbage("incremental", 1000)
    finally(function() collectgarbage("incremental", 200) end)
    collectgarbage()
    for _ = 1, 30 do alive[kp.graph(function() for _ = 1, 2000 do c:set(1) end end)] = true end
    local count = 0
    for _ in pairs(alive) do count = count + 1 end
    assert.is_true(count < 15, count)
  end)

  it("whose arithmetic fails leaves the earlier replays whole, even where replays would share passes", function()
    local output = support.kparlua({ "-e", [[
      local x, left = kp.view("f64", 100), kp.cell(3, "u8")
      local count = kp.cell(3, "i64")
      local graph = kp.graph(function()
        kp.parallel_for(#x, { x = x }, { name = "rise", "x(i) += 1;" })
        left:set(count:set(count - 1))
      end)
      print(pcall(function() graph:run(8) kp.fence() end))
      print(x[0] >= 3, x[0] <= 4)]] }, { env = { KPAR_TEST_REPLAY = "blocks" } })
    support.contains(output, "does not fit u8", "true\ttrue")
  end)

  it("is explained with the script's names for arguments, and none of a formula's", function()
    local x, y = kp.view("f64", 5000), kp.view("f64", 5000)
    local text = kp.graph(function()
      y:assign(x + x:sum())
      kp.parallel_for(kp.range { #x }, { x = x, total = y:sum() }, "x(i) = total;")
    end):explain()
    local names = {}
    for name in text:gmatch "%('(%w+)'%)" do names[#names + 1] = name end
    same({ "total" }, names, text)
  end)

  it("that crashes says that the kernel may be any of a pass", function()
    local output = support.kparlua({ "--space", "serial", "-e", [[
      local x = kp.view("f64", 100)
      kp.graph(function()
        kp.parallel_for(#x, { x = x }, { name = "rise", "x(i) += 1;" })
        kp.parallel_for(#x, { x = x, far = 1 << 44 }, "x(i + far) = i;")
      end):run()]] }, { cwd = support.temp_dir() })
    support.contains(output, "the kernel 'rise', or a later one that a graph has fused with it, crashed")
  end)

  it("refuses to repeat on a condition that is computed once", function()
    local x = kp.view("f64", 1)
    local inner = kp.graph(function() x:fill(1) end)
    local function loop() inner:repeat_while(kp.lt(x:sum(), 1), 9) end
    support.refused(function() kp.graph(loop) end, "no replay changes")
  end)

  it("notices a float that a helper of its function changes, though not a count", function()
    local time, calls, settings = 0, 0, { clock = { now = 0.5 } }
    local function advance() time = time + 0.25 end
    local function count() calls = calls + 1 end
    support.refused(function() kp.graph(function() advance() end) end, "'time'", "cell")
    local function tick() settings.clock.now = settings.clock.now + 1 end
    support.refused(function() kp.graph(tick) end, "'settings.clock.now'")
    kp.graph(function() count() end)
    same(1, calls)
  end)
end)
