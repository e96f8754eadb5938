local lfs = require "lfs"
local support = require "spec.support"
local jit = require "spec.support.jit"

describe("the cache", function()
  local env, cache
  before_each(function()
    env = jit.environment()
    cache = env.KPAR_CACHE_DIR
  end)

  local function only_entry()
    local names = support.list(cache)
    assert.equal(1, #names, table.concat(names, " "))
    return cache .. "/" .. assert(names[1]:match "^%x+%.kpar$")
  end

  it("serves a new process without the compiler, whatever the order of pairs", function()
    local starts = support.temp_file "starts"
    env.KPAR_CC = jit.program(('echo >>%s; exec cc "$@"'):format(support.quote(starts)))
    local script = [[
      local args = { alpha = 1.0, beta = 2, gamma = kp.const(3), x = kp.view("f64", 4), y = kp.view("f32", 4) }
      print(kp.parallel_reduce(4, args, "acc += alpha + beta + gamma + x(i) + y(i);"), kp.stats().compiles)]]
    assert.equal("24.0\t1\n", (support.kparlua({ "-e", script }, { env = env })))
    assert(os.remove(starts))
    for _ = 1, 5 do assert.equal("24.0\t0\n", (support.kparlua({ "-e", script }, { env = env }))) end
    assert.is_false(support.exists(starts))
  end)

  it("serves the same script from another path", function()
    for _, expected in ipairs { "compiles 1, hits 0\n", "compiles 0, hits 1\n" } do
      local path = support.temp_file("script.lua", ("\n"):rep(#support.list(cache)) .. jit.script(1))
      assert.equal(expected, (support.kparlua({ "-l", "kp=kpar", path }, { env = env })))
    end
  end)

  it("leaves one entry after 16 processes race for it", function()
    local output = jit.shell('for n in $(seq 16); do "$1" -e "$2" && echo right & done; wait', env)
    assert.equal(16, select(2, output:gsub("right", "")), output)
    only_entry()
  end)

  it("survives being removed while others run", function()
    local output = jit.shell([[
      (while [ ! -e stop ]; do rm -rf "$KPAR_CACHE_DIR" 2>/dev/null || true; sleep 0.01; done) &
      "$1" -e "$2" || true; touch stop; wait]], env, jit.script(1, 2, 3, 4))
    assert.equal("compiles 4, hits 0\n", output)
  end)

  it("compiles elsewhere if it is removed before the linker writes", function()
    local remove = 'case "$*" in *"$KPAR_CACHE_DIR"*) rm -r "$KPAR_CACHE_DIR"; export TMPDIR=/tmp;; esac; exec cc "$@"'
    jit.counts(1, 0, jit.environment { KPAR_CC = jit.program(remove) }, { 1 })
  end)

  it("clears away what a process killed while compiling left", function()
    local killed = jit.environment { KPAR_CACHE_DIR = cache, KPAR_CC = jit.program "kill -9 $PPID" }
    assert.equal(137, select(2, support.kparlua({ "-e", jit.script(1) }, { env = killed })))
    assert.matches("^kpar%-tmp%-", support.list(cache)[1])
    jit.counts(1, 0, env, { 1 })
    only_entry()
  end)

  it("rebuilds a damaged entry", function()
    jit.counts(1, 0, env, { 2 })
    local other = support.read(only_entry())
    assert(os.remove(only_entry()))
    jit.counts(1, 0, env, { 1 })
    local whole = support.read(only_entry())
    math.randomseed(7)
    local at = math.random(#whole)
    local flipped = whole:sub(1, at - 1) .. string.char(whole:byte(at) ~ 1) .. whole:sub(at + 1)
    for _, damaged in ipairs { "", whole:sub(1, at), whole .. "\0", flipped, other } do
      support.write(only_entry(), damaged)
      jit.counts(1, 0, env, { 1 })
    end
    jit.counts(0, 1, env, { 1 })
  end)

  it("recompiles when an included header is edited", function()
    local folder = support.temp_dir()
    support.write(folder .. "/outer.h", '#include "inner.h"\n')
    local script = support.write(folder .. "/script.lua", [[
      local kp = require "kpar"
      print(kp.parallel_reduce(1, {}, { header = '#include "outer.h"', "acc += VALUE;" }), kp.stats().compiles)]])
    for _, step in ipairs { { 1, "1.0\t1\n" }, { 2, "2.0\t1\n" }, { 1, "1.0\t0\n" } } do
      support.write(folder .. "/inner.h", "#define VALUE " .. step[1] .. "\n")
      assert.equal(step[2], (support.kparlua({ script }, { env = env })))
    end
  end)

  it("keeps nothing of a bad body, which runs once it is fixed", function()
    local output = support.kparlua({ "-e", [[
      local x = kp.view("f64", 2):fill(5)
      for _ = 1, 3 do
        local ran, message = pcall(kp.parallel_for, 2, { x = x }, "x(i) = mistyped;")
        assert(not ran and message:find "mistyped" and not message:find "KPAR_CC" and x[1] == 5, message)
      end
      kp.parallel_for(2, { x = x }, "x(i) = 7;")
      print(x[1])]] }, { env = env })
    assert.equal("7.0\n", output)
    only_entry()
  end)

  it("keeps entries apart by CPU and by the compiler's environment", function()
    jit.counts(1, 0, env, { 1 })
    jit.counts(1, 0, env, { 1 }, "--cpu-level", jit.lowest_level)
    jit.counts(0, 1, env, { 1 }, "--cpu-level", "native")
    env.CPATH = support.temp_dir()
    jit.counts(1, 0, env, { 1 })
  end)

  it("lets profilers find a kernel's file", function()
    local maps = support.kparlua({ "-e", jit.script(1) .. "print(io.open('/proc/self/maps'):read 'a')" }, { env = env })
    support.contains(maps, only_entry():match "/[^/]*$")
  end)

  describe("folder", function()
    it("follows XDG_CACHE_HOME, then HOME, and is private", function()
      env = jit.environment { KPAR_CACHE_DIR = false, XDG_CACHE_HOME = cache .. "/xdg", HOME = cache }
      jit.counts(1, 0, env, { 1 })
      assert.equal("rwx------", lfs.attributes(cache .. "/xdg/kparlua", "permissions"))
      env.XDG_CACHE_HOME = "relative/so/ignored"
      jit.counts(1, 0, env, { 1 })
      assert.equal(1, #support.list(cache .. "/.cache/kparlua"))
    end)

    it("may have any name", function()
      env.KPAR_CACHE_DIR = cache .. "/a b/'$LIB; %s/é"
      jit.counts(1, 0, env, { 1 })
      jit.counts(0, 1, env, { 1 })
    end)

    it("is not needed without a usable home", function()
      for _, home in ipairs { false, "/dev/null" } do
        local temporaries = support.temp_dir()
        env = jit.environment { KPAR_CACHE_DIR = false, XDG_CACHE_HOME = false, HOME = home, TMPDIR = temporaries }
        jit.counts(3, 0, env, { 1, 2, 3 })
        assert.same({}, support.list(temporaries))
      end
    end)

    it("is refused if others can write it", function()
      for _, mode in ipairs { "777", "770", "1777" } do
        support.run { "chmod", mode, cache }
        jit.fails(env, "other users can write the cache folder", "KPAR_CACHE_DIR")
      end
      assert.same({}, support.list(cache))
    end)

    it("is refused if it is a file", function()
      env.KPAR_CACHE_DIR = support.temp_file("notes", "mine")
      jit.fails(env, "notes: Not a directory", "KPAR_CACHE_DIR")
    end)

    for options, second_run in pairs { noexec = "0, hits 2", ro = "2, hits 0", ["size=4k"] = "2, hits 0" } do
      it("may be mounted " .. options, function()
        local mount = ('mount -t tmpfs -o mode=700,%s none "$KPAR_CACHE_DIR"'):format(options)
        if not jit.works(pending, "unshare", "-rm", "mount", "-t", "tmpfs", "none", cache) then return end
        local output = support.run({ "unshare", "-rm", "sh", "-ec", mount .. '; "$0" -e "$1"; "$0" -e "$1"',
          support.kparlua_path, jit.script(1, 2) }, { env = env })
        assert.equal("compiles 2, hits 0\ncompiles " .. second_run .. "\n", output)
      end)
    end
  end)

  describe("cap", function()
    local foreign = { ("0"):rep(32) .. ".so", "kpar-tmp-notes.txt", "mine.kpar" }
    local function add_foreign_files()
      for _, name in ipairs(foreign) do assert(lfs.touch(support.write(cache .. "/" .. name, ("x"):rep(1e5)), 1, 1)) end
    end

    local function cached_bytes()
      return tonumber(support.kparlua({ "--cache-info" }, { env = env }):match "size: (%d+) bytes")
    end

    it("holds over 50 kernels, and spares other files", function()
      add_foreign_files()
      env.KPAR_CACHE_SIZE = "200k"
      local numbers = {}
      for k = 1, 50 do numbers[k] = k end
      jit.counts(50, 0, env, numbers)
      assert.near(180 * 1024, cached_bytes(), 20 * 1024)
      jit.counts(0, 1, env, { 50 })
      support.contains(support.kparlua({ "--cache-clear" }, { env = env }), "removed")
      assert.same(foreign, support.list(cache))
    end)

    it("evicts the least recently used", function()
      jit.counts(2, 0, env, { 1, 2 })
      env.KPAR_CACHE_SIZE = tostring(cached_bytes() * 5 // 4)
      for _, name in ipairs(support.list(cache)) do assert(lfs.touch(cache .. "/" .. name, 1, 1)) end
      jit.counts(1, 1, env, { 1, 3 })
      jit.counts(0, 2, env, { 1, 3 })
      jit.counts(1, 0, env, { 2 })
    end)

    it("holds in a folder of many entries", function()
      for n = 1, 1000 do support.write(("%s/%032x.kpar"):format(cache, n), ("x"):rep(1000)) end
      env.KPAR_CACHE_SIZE = "100k"
      jit.counts(1, 0, env, { 1 })
      assert.near(100 * 1024, cached_bytes(), 1000)
    end)

    it("is read with units, or refused", function()
      for setting, bytes in pairs { ["0"] = 0, ["200 kB"] = 204800, ["3M"] = 3 << 20, ["8g"] = 8 << 30 } do
        env.KPAR_CACHE_SIZE = setting
        support.contains(support.kparlua({ "--cache-info" }, { env = env }), ("cap: %d bytes"):format(bytes))
      end
      for _, setting in ipairs { "-1", "1.5G", "lots", "k", "99999999999G", ("9"):rep(30) } do
        env.KPAR_CACHE_SIZE = setting
        jit.fails(env, "KPAR_CACHE_SIZE must be a whole number of bytes", setting)
      end
    end)
  end)
end)
