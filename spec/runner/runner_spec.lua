local support = require "spec.support"
local kparlua, contains = support.kparlua, support.contains

local function prints(expected, arguments, options)
  assert.same({ expected, 0 }, { kparlua(arguments, options) })
end

local function fails(arguments, ...)
  local output, status = kparlua(arguments)
  assert.equal(1, status, output)
  return contains(output, ...)
end

describe("the runner", function()
  it("runs -e in order, with kp defined", function()
    prints("1\ttrue\n", { "-e", "x = 1", "-eprint(x, kp == require 'kpar')" })
  end)

  it("gives a script its arguments, skips its shebang line and defines no kp", function()
    local script = support.temp_file("it's a script.lua", "#!/bin/kparlua\nprint(kp, arg[-1], #arg, ...)")
    prints("nil\t-W\t3\t--help\t\ta b\n", { "-W", script, "--help", "", "a b" })
  end)

  it("reads standard input for - and when there is nothing else to do", function()
    prints("a\n", { "-", "a" }, { stdin = "print(...)" })
    prints("2\n", { "--threads", "1" }, { stdin = "print(2)" })
    prints("1\n", { "-e", "print(1)" }, { stdin = "print(2)" })
  end)

  it("takes what follows -- as the script", function()
    local folder = support.temp_dir()
    support.write(folder .. "/-", "print 'file'")
    prints("file\n", { "--", "-" }, { cwd = folder })
  end)

  it("requires modules for -l, C modules too", function()
    prints("true\ttrue\n", { "-l", "lfs", "-lk=kpar", "-e", "print(lfs.mkdir ~= nil, k == kp)" })
  end)

  it("finds modules beside the script, after every other place", function()
    local work = support.temp_dir()
    local app = work .. "/a;b?c"
    support.run { "mkdir", "-p", app .. "/deep/er" }
    support.run { "cp", package.searchpath("lfs", package.cpath), app .. "/lfs-copy.so" }
    support.run { "ln", "-s", app .. "/main.lua", work .. "/link.lua" }
    for path, text in pairs {
      ["/near.lua"] = "return ...", ["/deep/er/init.lua"] = "return 'deep'", ["/broken.lua"] = "return +",
      ["/both.lua"] = "return 'beside'", ["/../both.lua"] = "return 'here'", ["/lfs.lua"] = "error 'hides a C module'",
      ["/main.lua"] = [[
        local both = require "both"
        require("lfs").chdir "/"
        print(both, require "near", require "deep.er", require("lfs-copy").currentdir())
        if ... then require(...) end]],
    } do
      support.write(app .. path, text)
    end
    for _, script in ipairs { "a;b?c/main.lua", "link.lua" } do
      prints("here\tnear\tdeep\t/\n", { script }, { cwd = work, env = { LUA_PATH_5_4 = "./?.lua" } })
    end
    fails({ app .. "/main.lua", "absent" }, "module 'absent' not found", "a;b?c/absent.lua'\n\tno file")
    fails({ app .. "/main.lua", "broken" }, "error loading module 'broken'", "broken.lua:1:")
  end)

  it("runs LUA_INIT, unless -E is given", function()
    local show = "print(x, package.path == 'mine')"
    prints("1\ttrue\n", { "-e", show }, { env = { LUA_INIT = "x = 1", LUA_PATH = "mine" } })
    prints("nil\tfalse\n", { "-E", "-e", show }, { env = { LUA_INIT = "x = 1", LUA_PATH = "mine" } })
    local init = "@" .. support.temp_file("init.lua", "x = 2")
    prints("2\n", { "-e", "print(x)" }, { env = { LUA_INIT = "x = 1", LUA_INIT_5_4 = init } })
  end)

  it("shows warnings from -W on", function()
    prints("Lua warning: b\n", { "-e", "warn 'a'", "-W", "-e", "warn 'b'" })
  end)

  it("reports an error with a traceback on standard error", function()
    local script, errors = support.temp_file("bad.lua", "print 'out'\nerror 'boom'"), support.temp_file "errors"
    assert.same({ "out\n", 1 }, { kparlua({ script }, { stderr = errors }) })
    contains(support.read(errors), "kparlua: ", "bad.lua:2: boom", "stack traceback:")
    fails({ "-e", "error {}" }, "(error object is a table value)")
    fails({ "-e", "error(setmetatable({}, { __tostring = function() return 'mine' end }))" }, "kparlua: mine")
    fails({ "-e", "x =" }, "(command line):1:")
    fails({ "absent.lua" }, "cannot open absent.lua")
  end)

  it("exits as os.exit says", function()
    for code, status in pairs { [""] = 0, ["true"] = 0, ["false"] = 1, ["7"] = 7, ["3, true"] = 3 } do
      assert.same({ "", status }, { kparlua { "-e", "os.exit(" .. code .. ")" } })
    end
  end)

  it("prints its version and help", function()
    assert.matches("^kparlua %d+%.%d+%.%d+ %(Lua 5%.4", (kparlua { "-v" }))
    contains((kparlua { "--help" }), "usage: kparlua", "--space NAME", "--pack DIR")
  end)

  it("takes the space and the threads, over the environment", function()
    local show = "print(kp.space(), kp.concurrency 'openmp')"
    prints("serial\t3\n", { "--space", "serial", "--threads=3", "-e", show }, { env = { KPAR_SPACE = "openmp" } })
    prints("openmp\t5\n", { "-e", show, "--space=cpu", "--threads", "5" }, { env = { KPAR_SPACE = "serial" } })
  end)

  it("describes the spaces, the compiler and the cache", function()
    contains((kparlua { "--space=serial", "--info" }), "kparlua ", "current space: serial", "space openmp: available",
      "compiler: ", "cache: available")
  end)

  it("packs kernels, which then run without a compiler", function()
    local pack, sum = support.temp_dir(), "print(kp.parallel_reduce(4, {}, 'acc += i;'))"
    prints("6.0\n", { "--space=serial", "--pack", pack, "-e", sum })
    prints("6.0\n", { "--space=serial", "-e", sum },
      { env = { KPAR_PACK = pack, KPAR_CC = "/absent/cc", KPAR_CACHE_DIR = support.temp_dir() } })
  end)

  it("describes and clears the cache that KPAR_CACHE_DIR names", function()
    local folder = support.temp_dir()
    local options = { env = { KPAR_CACHE_DIR = folder } }
    contains((kparlua({ "--cache-info" }, options)), "folder: " .. folder, "entries: 0")
    contains((kparlua({ "--cache-clear" }, options)), "removed 0 entries")
  end)

  it("refuses a bad option before running anything", function()
    assert.not_matches("ran", fails({ "-e", "print 'ran'", "--spaces" }, "unrecognized option '--spaces'"))
    fails({ "-ix" }, "unrecognized option '-ix'")
    fails({ "-e" }, "-e needs CODE")
    fails({ "--space", "--info" }, "--space needs NAME")
    fails({ "--space=" }, "--space needs NAME")
    fails({ "--space", "tpu", "-e", "" }, "unknown space 'tpu'")
    fails({ "--pack", "job.lua" }, "--pack takes the folder first")
    fails({ "--info=1" }, "--info takes no value")
    for _, threads in ipairs { "0", "-1", "2.5", "many", "", "99999999999999999999" } do
      fails({ "--threads=" .. threads }, "--threads must be an integer from 1 to 4096, not '" .. threads .. "'")
    end
  end)
end)

describe("the module", function()
  it("loads in the stock interpreter", function()
    if support.sanitized then return pending "needs a build without sanitizers" end
    local words = { "lua5.4", "-e", "print(require('kpar').stats().launches)" }
    assert.same({ "0\n", 0 }, { support.run(words, { env = { LUA_CPATH = support.build .. "/?.so" } }) })
  end)
end)
