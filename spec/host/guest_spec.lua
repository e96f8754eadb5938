-- The shared library in other programs. `./dev sanitize spec/host/guest_spec.lua` also finds what it leaks.
local support = require "spec.support"

local library = support.build .. "/libkpar.so"
local sanitized = support.sanitized

-- See spec/support/embed/host.c. The views and kernels are left for lua_close to free.
local SCRIPT = [[
  local kp, x, id = require "kpar", ...
  ballast = kp.view("u8", 8 << 20)
  assert(not pcall(kp.parallel_for, 1, {}, { kp.barrier() }))
  kernel = kp.kernel { kp.team_thread_range("t", 10) { reduce = kp.sum "s",
    "x(league_rank * 10 + t) += id; s += id;" }, "acc += s;" }
  local total = kp.parallel_reduce(kp.team { #x // 10 }, { x = x, id = id }, kernel)
  return kp.view("f64", 1):fill(total / #x)]]

local function host(mode, space, env)
  return support.succeeded(support.run({ support.build .. "/embed_host", mode, space, SCRIPT }, { env = env }))
end

describe("the library", function()
  it("exports only its own names, and brings no Lua or line editor", function()
    local symbols = support.contains(support.run { "nm", "-D", "--defined-only", library }, "luaopen_kpar")
    local header = support.read "lua/include/kpar.h"
    for name in symbols:gmatch "(%S+)\n" do
      assert.is_truthy((name:find "^kpar_" or name:find "^luaopen_") and header:find(name .. "%("), name)
    end
    local needed = support.contains(support.run { "readelf", "-d", library }, "libc.so")
    assert.is_nil(needed:match "liblua" or needed:match "libedit")
  end)

  it("calls nothing that ends the process, starts a shell or prints on standard output", function()
    local imports = support.contains(support.run { "nm", "-D", "--undefined-only", library }, " lua_pcallk")
    for name in ("exit _exit abort __assert_fail printf __printf_chk puts perror system popen"):gmatch "%S+" do
      assert.is_nil(imports:match(" " .. name .. "[@\n]"))
    end
  end)

  it("is under 900 KB when stripped", function()
    if sanitized then return pending "needs a build without sanitizers" end
    local stripped = support.temp_file "stripped.so"
    assert.same({ "", 0 }, { support.run { "strip", "-o", stripped, library } })
    local bytes = #support.read(stripped)
    assert.is_true(bytes < 900000, bytes .. " bytes")
  end)

  it("loads into stock Lua, which may close straight after a parallel launch", function()
    if sanitized then return pending "needs a build without sanitizers" end
    local code = "local kp = require 'kpar'; kp.set_threads(4); print(kp.parallel_reduce(1 << 24, {}, 'acc += 1;'))"
    assert.same({ "16777216.0\n", 0 }, { support.run({ "lua5.4", "-e", code },
      { env = { LUA_CPATH_5_4 = support.build .. "/?.so", KPAR_SPACE = "openmp", OMP_WAIT_POLICY = "active" } }) })
  end)

  it("writes the same kernels in a host whose decimal point is a comma", function()
    local folder = support.temp_dir()
    if select(2, support.run { "localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder .. "/comma" }) ~= 0 then
      return pending "needs the sources of the locales"
    end
    local code = [[assert(os.setlocale "comma" and tostring(0.5) == "0,5")
      assert(kp.parallel_reduce(1, { c = kp.const(0.25) }, { kp.let("half", 0.5), "acc += c + half + 1.5;" }) == 2.25)]]
    assert.same({ "", 0 }, { support.kparlua({ "-e", code }, { env = { LOCPATH = folder } }) })
  end)

  it("runs a host that was compiled against the header of 0.1.0", function()
    local program = support.build .. "/old_host"
    support.contains(support.run { "readelf", "-d", program }, "[libkpar.so.0]")
    for _, space in ipairs { "openmp", "cudasim" } do
      assert.same({ "f64 1 3 2 1 7 12\nthe view is read-only\n2.0\t12.0\nreleased\n", 0 },
        { support.run { program, space } })
    end
  end)

  it("tells the host when Lua's memory runs out, at any point", function()
    assert.equal("", host("starved", "serial"))
  end)

  for _, space in ipairs { "openmp", "cudasim" } do
    it("serves four states on four threads on " .. space .. ", which race to compile", function()
      assert.equal("", host("threads", space, { KPAR_CACHE_DIR = support.temp_dir() }))
    end)

    it("leaves nothing behind after 100 states on " .. space, function()
      local grown = assert(tonumber(host("many", space):match "^grew by (%-?%d+) MiB\n$"))
      assert.is_true(grown < (sanitized and 400 or 8), grown .. " MiB") -- the sanitizer holds on to freed memory
    end)
  end

  it("works in a host that uses OpenMP, inside its parallel regions too", function()
    assert.equal("", host("openmp", "openmp"))
  end)
end)

describe("the embedding example", function()
  local simulation = support.build .. "/scripts/embed/simulation"

  it("conserves heat as it spreads", function()
    local output, status = support.run { simulation, "scripts/embed/physics.lua", "3" }
    assert.equal(0, status, output)
    assert.matches("1 | +%S%S@+%S%S +| mean 0%.3333\n", output)
    assert.matches("3 |[^|]*| mean 0%.3333\n$", output)
  end)

  it("reloads its script, and keeps the last good one running", function()
    local path = support.temp_file "physics.lua"
    local function save(text) assert(os.rename(support.write(path .. ".new", text), path)) end
    local function filling(value) return ("return function(_, after) after:fill(%s) end"):format(value) end
    save(filling(0.25))
    local line = support.command_line({ simulation, path }, { timeout = 60 })
    local screen <close> = assert(io.popen(line .. " 2>&1"))
    local function await(text)
      repeat until assert(screen:read "l", "expected " .. text):find(text, 1, true)
    end
    await "mean 0.2500"
    for text, complaint in pairs {
      ["return function("] = "physics.lua:1:",
      ["return 3"] = "must return a function",
      ["return function(before, after) after:fill(9); before:fill(9) end"] = "read-only",
      ["return function() require('kpar').parallel_for(1, {}, 'mistyped;') end"] = "mistyped",
    } do
      save(text)
      await(complaint)
      local frame
      repeat frame = assert(screen:read "l") until frame:find "| mean"
      support.contains(frame, "mean 0.2500")
    end
    save(filling(0.5))
    await "mean 0.5000"
  end)

  it("ends with the cause if no script has ever worked", function()
    local output, status = support.run { simulation, "absent.lua" }
    support.contains(output, "cannot open absent.lua")
    assert.equal(1, status)
  end)
end)
