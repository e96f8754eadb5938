local support = require "spec.support"
local terminal = require "spec.support.terminal"
local contains = support.contains

local CONTROL_C, CONTROL_D, CONTROL_U, UP, LEFT = "\3", "\4", "\21", "\27[A", "\27[D"

-- Hours of work in very short iterations, which says when it has begun.
local ENDLESS = [[kp.parallel_for(1 << 44, {}, 'if (i == 0) printf("%d\\n", 111 * 2); volatile f64 r = sqrt(i);')]]

local EXAMPLE = support.read "README.md":match "```lua\n(.-)```"

-- What the REPL prints for some piped input, after its greeting.
local function answers(input, ...)
  local output, status = support.kparlua({ "-i", ... }, { stdin = input })
  assert.equal(0, status, output)
  return output:match "Ctrl%-D leaves.\n(.*)"
end

local function start(options)
  local repl = terminal.start({}, options)
  repl:expect "> "
  return repl
end

-- Only the line editor completes, so afterwards it is certain to be reading keys.
local function await_editor(repl)
  repl:type("collectg\t"):expect "arbage"
  return repl
end

local function leave(repl)
  await_editor(repl):type(CONTROL_U .. "os.exit()\n")
  return repl:close()
end

describe("the REPL", function()
  it("prints expressions, and tables by their content", function()
    assert.equal("2\tnil\té\n", answers "x = 1\nx + 1, nil, 'é'")
    assert.equal('{ 1, "a", [2.5] = true, k = { {} } }\n', answers "{ 1, 'a', k = { {} }, [2.5] = true }")
    assert.equal("{ { { { ... } } } }\n", answers "t = {} t[1] = t\nt")
    contains(answers "{ ('x'):rep(50):byte(1, -1) }", "120, ... 30 more }")
    contains(answers "kp.from('i32', { 17, 18 })", "17", "18")
  end)

  it("keeps the last result in _, and knows formulas", function()
    assert.equal("2\nnil\n6\n", answers "1 + 1\nnil\nx = 3\n_ * x")
    contains(answers "kp.arange(3) * 2\n_:sum()", "[0 2 4]\n6\n")
    contains(answers "x = kp.arange(3)\nhelp(x.roll)\nhelp((x + 1).sub)\nhelp 'sum'\nhelp(kp.atan2)",
      "array:roll", "view:sub",
      "kp.sum", "array:sum", "kp.atan2")
    assert.matches("^stdin:1: axis 1 is out of bounds[^\n]*\n$", answers "kp.arange(3):sum { axis = 1 }")
  end)

  it("reads on until a statement, an expression or a long string is whole", function()
    assert.equal("1\n2\n3\na\n\nb\n", answers "for i = 1, 2 do -- count\nprint(i)\nend\n1 +\n2\n[[a\n\nb]]")
    contains(answers "if true then", "'end' expected")
  end)

  it("goes on after errors, and shows no frames of its own", function()
    assert.equal("stdin:1: boom\nstdin:1: unexpected symbol near '='\n7\n", answers "x = 7\nerror 'boom'\nx = = 1\nx")
    assert.matches("in function 'f'\n\tstdin:1: in main chunk\n$", answers "function f() error 'deep' end\nf();x=1")
    assert.matches("mute.*\non\n$", answers "setmetatable({}, { __tostring = function() error 'mute' end })\n'on'")
  end)

  it("survives variables that hide the standard library", function()
    assert.equal("{ 1, 2 }\n", answers "type, table, print, load, kp = 1, 2\n{ type, table }")
  end)

  it("keeps top-level locals, as one variable with the functions that use them", function()
    assert.equal("2\n11\tnil\n", answers [[
      local n = 0 local function up() n = n + 1 end -- return
      up() up()
      n
      n = 10
      up() return n, _G.n]])
    assert.equal("1\t2\n", answers "local x = 1\nfunction old() return x end\nlocal x = x + 1\nold(), x")
    assert.equal("5\t6\n",
      answers "x = 5\ndo local x = 1 end for _ = 1, 2 do local x = 2 end\nlocal y <const> = 6\nx, y")
    assert.equal("return\n7\n",
      answers "local a = 7 -- return\\\nlocal b = a if not a then return end return 'return'\nb")
    assert.equal("1\n", answers "local x = 1\nprint(x) goto done local y ::done::")
    assert.equal("nil\n", answers "x = 1\nlocal x\nx")
    assert.equal("stdin:2: boom\n", answers "local x = 'boom'\ndo\nerror(x) end")
  end)

  it("runs the README's example", function() assert.equal("0.8\n", answers(EXAMPLE)) end)

  it("follows a script, whose globals it keeps", function()
    assert.equal("5\tmine\n", answers("x, help", support.temp_file("setup.lua", "x, help = 5, 'mine'")))
  end)

  it("times code", function()
    assert.matches("^[%d.]+ [mun]?s a run .*\ntrue\n$", answers "n = 0\n:time n = n + 1\nn > 2")
    assert.equal("stdin:1: once\n", answers ":time error 'once'")
    contains(answers ":tim 1", "the commands are :time and :source")
  end)

  it("checks bounds, also before and after a timing", function()
    local wrong = "kp.parallel_for(5, { v = v }, 'v(i) = 1;')\n"
    local output = answers("v = kp.view('f64', 4)\n" .. wrong .. ":time " .. wrong .. ":time x = 1\n" .. wrong .. "#v")
    assert.equal(3, select(2, output:gsub("stdin:1:[^\n]*bounds", "")), output)
    assert.matches("\n4\n$", output)
  end)

  it("shows the source that a script would get, once, and runs the launch", function()
    local launch = "print(kp.parallel_reduce(3, { v = v }, 'acc += v(i);'))"
    local setup = "v = kp.from('f64', { 1, 2, 3 }) "
    local source = support.kparlua { "-e",
      setup .. "print(kp.source(3, { v = v }, { 'acc += v(i);', reduce = kp.sum 'acc' }))" }
    assert.equal(source .. "6.0\n6.0\n", answers(setup .. "\n:source for _ = 1, 2 do " .. launch .. " end"))
    contains(answers ":source x = 1", "saw no launch")
  end)

  it("gives help on functions, methods, objects, names and topics", function()
    contains(answers "help()", "The one rule", "reducers")
    contains(answers "help(kp.view)", "kp.view(type, shape, options)", "row-major")
    contains(answers "help 'team'", "kp.team(options)", "team_size?", "schedule?")
    contains(answers "v = kp.view('f64', 1)\nhelp(v.sub)\nhelp(v)", "view:sub(...)", "`kpar.View`")
    contains(answers "help 'fill'\nhelp 'strings'", "view:fill(value)", "philox4x32")
    contains(answers "help 'atomic_cas'", 'help "strings"')
    contains(answers "help(kp.absent)", "That nil is no part of kpar")
  end)
end)

describe("the REPL on a terminal", function()
  it("edits lines, prompts for more and leaves at Ctrl-D", function()
    local repl <close> = start()
    await_editor(repl):type(CONTROL_U .. "6 * 1" .. LEFT .. "11\n"):expect "\n666\n> "
    repl:type("[[é\n"):expect ">> "
    repl:type("]] .. 1\n"):expect "é\n1\n> "
    await_editor(repl):type(CONTROL_U .. CONTROL_D):expect "\n"
    assert.equal(0, repl:close())
  end)

  it("completes globals, fields and methods, and lists the choices", function()
    local repl <close> = start()
    repl:type("data = { v = kp.vie\t('f64', 421) }\n"):expect "\n> "
    repl:type("dat\t.v:ext\t(0)\n"):expect "\n421\n> "
    repl:type("kp.set_\t"):expect "set_threads"
    repl:type(CONTROL_U .. "s = 'abc'\n"):expect "\n> "
    repl:type("\t'x' ..s:upp\t()\n"):expect "\nxABC\n> "
    assert.equal(0, leave(repl))
  end)

  it("takes the README's example as a paste, with marks or without, and completes its locals", function()
    local tabbed = EXAMPLE:gsub("  ", "\t"):gsub("\n", "\r")
    for _, keys in ipairs { EXAMPLE, "\27[200~" .. tabbed .. "\27[201~" } do
      local repl <close> = start()
      await_editor(repl):type(CONTROL_U .. keys):expect "\n0.8\n"
      await_editor(repl):type(CONTROL_U .. "a:ext\t(0) * 111\n"):expect "\n222\n"
      assert.equal(0, leave(repl))
    end
  end)

  it("asks for marks round a paste only while it reads, and takes the paste as text", function()
    local repl <close> = start()
    local function paste(text) return await_editor(repl):type(CONTROL_U .. "\27[200~" .. text .. "\27[201~") end
    repl:expect "\27[?2004h"
    paste "6 *\r11":type "1\n":expect "\27[?2004l"
    repl:expect "\n666\n> "
    paste "s = 'pri\t'\r  .. [[é\r\n]]\r":expect "\n> "
    paste "#s * 111\rs:byte(4) * 111\rerror 'stop'\rs = nil\r":expect "\n777\n999\nstdin:1: stop\n> "
    repl:type("#s\n"):expect "\n7\n"
    assert.equal(0, leave(repl))
  end)

  it("saves its history for the next session, privately", function()
    local home = support.temp_dir()
    local options = { env = { HOME = home, XDG_STATE_HOME = false } }
    local first <close> = start(options)
    first:type("(1000 +\n234)\n"):expect "\n1234\n"
    leave(first)
    local second <close> = start(options)
    await_editor(second):type(CONTROL_U .. UP .. UP .. "\n"):expect "\n1234\n"
    assert.equal("rw-------", require("lfs").attributes(home .. "/.local/state/kparlua/history", "permissions"))
  end)

  it("works where no history can be saved", function()
    local repl <close> = start { env = { XDG_STATE_HOME = support.temp_file("a file", "") } }
    repl:type("20 + 22\n"):expect "\n42\n> "
    assert.equal(0, leave(repl))
  end)

  it("drops unfinished input at Ctrl-C", function()
    local repl <close> = start()
    repl:type("x = 1\ndo x = 2\n"):expect ">> "
    await_editor(repl):type(CONTROL_C):expect "\n> "
    repl:type("x * 111\n"):expect "\n111\n> "
    assert.equal(0, leave(repl))
  end)

  for what, code in pairs {
    ["a loop"] = "go() while true do end",
    ["a loop that catches errors"] = "while true do pcall(function() go() while true do end end) end",
    ["a coroutine"] = "coroutine.wrap(function() go() while true do end end)()",
    ["a launch"] = ENDLESS,
    ["launches in a loop that catches errors"] = "while true do pcall(function() " .. ENDLESS .. " end) end",
    ["a timing"] = ":time go() while true do end",
  } do
    it("stops " .. what .. " at Ctrl-C, again and again, and keeps the variables", function()
      local repl <close> = start()
      repl:type("x = 111 function go() print(x * 2) end\n"):expect "\n> "
      for _ = 1, 2 do
        repl:type(code .. "\n"):expect "222\n"
        repl:type(CONTROL_C):expect "interrupted"
        repl:expect "\n> "
      end
      repl:type("x * 3\n"):expect "\n333\n"
      assert.equal(0, leave(repl))
    end)
  end

  it("outlasts more than one Ctrl-C in a call that does not return", function()
    local gate = support.temp_file "gate"
    support.run { "mkfifo", gate }
    local repl <close> = start { cwd = gate:match "(.*)/" }
    repl:type([=[x = 111 kp.parallel_for(1, {}, { header = "int open(const char *, int, ...);",
      [[printf("%d\n", 111 * 2); while (open("gate", 0) < 0) continue;]] })]=] .. "\n"):expect "222\n"
    repeat
      repl:type(CONTROL_C)
      require("system").sleep(0.02)
    until support.read(repl.screen):find "waiting for the iterations"
    support.write(gate, "")
    repl:expect "interrupted"
    repl:type("x * 3\n"):expect "333\n"
    assert.equal(0, leave(repl))
  end)

  it("stops a compiler that hangs at Ctrl-C", function()
    local compiler = support.temp_file("cc", "#!/bin/sh\ntouch \"$0.started\"\nexec sleep 600\n")
    support.run { "chmod", "+x", compiler }
    local repl <close> = start { env = { KPAR_CC = compiler, KPAR_CACHE_DIR = support.temp_dir() } }
    repl:type "x = 111 kp.parallel_for(1, {}, ';')\n"
    support.run { "sh", "-c", 'until [ -e "$0" ]; do sleep 0.01; done', compiler .. ".started" }
    repl:type(CONTROL_C):expect "interrupted"
    repl:type("x * 3\n"):expect "333\n"
    assert.equal(0, leave(repl))
  end)
end)

describe("Ctrl-C in a script", function()
  it("ends it with an error, after its cleaning up", function()
    local script <close> = terminal.start { "-e", [[
      local _ <close> = setmetatable({}, { __close = function() print "cleaned" end })
      print "started" while true do end]] }
    script:expect "started"
    contains(script:type(CONTROL_C):expect "stack traceback", "cleaned", "kparlua: interrupted")
    assert.equal(1, script:close())
  end)

  it("stops a launch", function()
    local script <close> = terminal.start { "-e", ENDLESS }
    script:expect "222\n"
    script:type(CONTROL_C):expect "interrupted"
    assert.equal(1, script:close())
  end)

  it("may be caught round a launch, and later launches work", function()
    local script <close> = terminal.start { "-e",
      "print(pcall(function() " .. ENDLESS .. " end)) print(kp.parallel_reduce(1 << 20, {}, 'acc += 1;'))" }
    script:expect "222\n"
    script:type(CONTROL_C):expect "interrupted\n1048576.0\n"
    assert.equal(0, script:close())
  end)

  it("kills it the second time", function()
    local script <close> = terminal.start { "-e",
      "while true do print(pcall(function() print 'in' repeat until nil end)) end" }
    script:expect "in\n"
    script:type(CONTROL_C):expect "interrupted\nin\n"
    script:type(CONTROL_C)
    assert.equal(128 + 2, script:close())
  end)
end)
