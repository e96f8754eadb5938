-- The profile, the trace, and what other profilers and debuggers are told.
local json = require "dkjson" -- comes with busted
local kp = require "kpar"
local jit = require "spec.support.jit"
local support = require "spec.support"

local same = assert.are.same

local function run(script, options, env)
  local arguments = { table.unpack(options) }
  arguments[#arguments + 1] = support.temp_file("job.lua", 'local kp = require "kpar"\n' .. script)
  return support.kparlua(arguments, { env = env })
end

describe("kp.profile", function()
  local function row(name, space)
    for _, each in ipairs(kp.profile()) do
      if each.name == name and each.space == space then return each end
    end
  end

  it("records from its first call", function()
    kp.parallel_for(1, {}, { name = "early", "" })
    same({}, kp.profile())
    same({}, kp.profile())
    support.refused(function() kp.profile(true) end, "takes no arguments")
  end)

  it("counts by name and space, with the longest first", function()
    kp.profile()
    local body = { name = "sum", "acc += sin(i);" }
    kp.parallel_reduce(kp.range { 1, space = "openmp" }, {}, body)
    local start = kp.time()
    for _ = 1, 3 do kp.parallel_reduce(kp.range { 1 << 20, space = "serial" }, {}, body) end
    local elapsed, serial = kp.time() - start, row("sum", "serial")
    same({ 3, 1, 0, 0 }, { serial.calls, row("sum", "openmp").calls, serial.bytes_moved, serial.move_time })
    assert.is_true(serial.time > 0 and serial.compile_time > 0 and serial.time + serial.compile_time <= elapsed)
    local rows = kp.profile()
    for r = 2, #rows do assert.is_true(rows[r - 1].time >= rows[r].time) end
  end)

  it("tells apart one string at two lines", function()
    kp.profile()
    local here = debug.getinfo(1, "Sl")
    for _ = 1, 2 do
      kp.parallel_for(1, {}, ";")
      kp.parallel_for(1, {}, ";")
    end
    for line = 2, 3 do same(2, row(("%s:%d"):format(here.source:sub(2), here.currentline + line), kp.space()).calls) end
  end)

  it("charges a move to the launch that needs it, or to none", function()
    kp.profile()
    local x, y = kp.from("f64", { 1, 2, 3 }), kp.view("i32", 3)
    for _ = 1, 2 do
      kp.parallel_for(kp.range { 3, space = "cudasim" }, { x = x, y = y }, { name = "up", "y(i) = x(i); x(i) = 0;" })
    end
    kp.parallel_for(kp.range { 3, space = "serial" }, { x = x }, { name = "down", "x(i) += 1;" })
    same(0, y[0])
    same({ 24, 24, 12 }, { row("up", "cudasim").bytes_moved, row("down", "serial").bytes_moved,
      row("(outside launches)", "cudasim").bytes_moved })
  end)
end)

describe("--profile", function()
  local launches = 'for _ = 1, 7 do kp.parallel_for(4, {}, { name = "seven\\27[2J", ";" }) end\n'

  it("prints a table however the script ends", function()
    for ending, want in pairs { [""] = 0, ["error 'no'"] = 1, ["os.exit(3)"] = 3, ["os.exit(true, true)"] = 0 } do
      local output, status = run(launches .. ending, { "--profile", "--space", "serial" })
      same(want, status)
      same(1, select(2, output:gsub("calls +time ms", "")))
      assert.matches("\n +7 [%d. ]+ serial +seven\\u001b%[2J\n", output)
    end
  end)
end)

describe("--trace", function()
  local function trace(script)
    local path = support.temp_file "trace.json"
    same({ "", 0 }, { run(script, { "--trace", path }) })
    local text = support.read(path)
    assert.is_truthy(utf8.len(text))
    assert.is_nil(text:find "[\0-\9\11-\31]")
    return assert(json.decode(text))
  end

  it("has each compile, launch and move, with a move inside its launch", function()
    local events = trace [[kp.parallel_for(kp.range { 2, space = "cudasim" }, { x = kp.from("f64", { 1, 2 }) },
      { name = "k", "x(i) += 1;" })]]
    local _, compile, move, launch = table.unpack(events)
    same({ 4, "compile k", "move to the device", "k" }, { #events, compile.name, move.name, launch.name })
    same({ "X", { space = "cudasim", bytes = 16 } }, { launch.ph, move.args })
    assert.is_true(compile.ts + compile.dur <= launch.ts and launch.ts <= move.ts and move.dur < launch.dur)
  end)

  it("keeps a name as text", function()
    local name = '"},{"a":\\u0041\n\t%s%n é€😀'
    local events = trace(("kp.parallel_for(1, {}, { name = %q })"):format(name .. "\xff\xe2\x82 \xed\xa0\x80"))
    same(name .. "\u{ff}\u{e2}\u{82} \u{ed}\u{a0}\u{80}", events[3].name)
  end)

  it("names a file that it cannot write", function()
    local causes = { [support.temp_dir() .. "/no/t.json"] = "No such file", ["/dev/full"] = "No space left" }
    for path, cause in pairs(causes) do
      local output, status = run("", { "--trace", path })
      same(1, status)
      support.contains(output, "cannot write the trace " .. path, cause)
    end
  end)

  it("spares a script that stands where its file should", function()
    local script = support.temp_file("job.lua", "print(1)")
    support.contains(support.kparlua { "--trace", script }, "would overwrite")
    same("print(1)", support.read(script))
  end)
end)

describe("NVTX", function()
  local script = [[kp.parallel_for(1, {}, { name = "100%s" })
    pcall(kp.parallel_for, 1, {}, { name = "fails", "assert(i);" })]]

  it("gets a range for each launch, only when a tool has attached", function()
    local env = { LD_LIBRARY_PATH = support.build .. "/mock_nvtx", NVTX_INJECTION64_PATH = false }
    same({ "", 0 }, { run(script, {}, env) })
    env.NVTX_INJECTION64_PATH = "tool.so"
    same({ "push 100%s\npop\npush fails\npop\n", 0 }, { run(script, {}, env) })
  end)
end)

describe("--debug-info", function()
  it("puts the script's lines, and its headers', in the cached module", function()
    local folder, env = support.temp_dir(), jit.environment()
    support.write(folder .. "/mine.h", "\n\nstatic f64 twice(f64 v) {\n  return 2 * sin(v);\n}\n")
    local script = support.write(folder .. '/a"b\\é.lua', [=[local kp = require "kpar"
      print(kp.parallel_reduce(4, { x = kp.view("f64", 4) }, { header = '#include "mine.h"', [[

        acc += twice(x(i)) + 1;
      ]] }))]=])
    same({ "4.0\n", 0 }, { support.kparlua({ "--debug-info", script }, { env = env }) })
    local module = env.KPAR_CACHE_DIR .. "/" .. support.list(env.KPAR_CACHE_DIR)[1]
    local lines = support.run { "readelf", "--wide", "--debug-dump=decodedline", module }
    assert.matches('\na"b\\é%.lua +4 ', lines)
    assert.matches("\nmine%.h +4 ", lines)
  end)

  it("leaves a compile error as it is", function()
    local script = 'kp.parallel_for(1, {}, [[\n;\nunknown = 1;]])'
    support.contains(run(script, { "--debug-info" }), "job.lua:4: ", "neither an argument nor declared")
  end)
end)
