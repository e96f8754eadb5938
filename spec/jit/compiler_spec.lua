local lfs = require "lfs"
local support = require "spec.support"
local jit = require "spec.support.jit"

describe("the compiler", function()
  local env
  before_each(function() env = jit.environment() end)

  for _, name in ipairs { "gcc", "clang" } do
    it("may be " .. name .. ", also behind a wrapper", function()
      if not jit.works(pending, name, "--version") then return end
      for _, compiler in ipairs { name, jit.program("exec " .. name .. ' "$@"', support.temp_file "gcc-or-clang") } do
        env.KPAR_CC = compiler
        jit.counts(1, 0, env, { 1 })
        jit.counts(0, 1, env, { 1 })
      end
    end)
  end

  it("is told from another at the same path", function()
    local inner = jit.program 'exec cc "$@"'
    local function install(note)
      env.KPAR_CC = jit.program(('exec %s "$@" # %s'):format(inner, note), env.KPAR_CC or nil)
      assert(lfs.touch(env.KPAR_CC, 1, 1))
    end
    install "one"
    jit.counts(1, 0, env, { 1 })
    install "two"
    jit.counts(1, 0, env, { 1 })
    jit.program('exec cc "$@" # upgraded', inner)
    jit.counts(1, 0, env, { 1 })
  end)

  it("is followed through a symbolic link on PATH", function()
    local folder = support.temp_dir()
    env.PATH, env.KPAR_CC = folder .. ":" .. os.getenv "PATH", "linked"
    for _ = 1, 2 do
      os.remove(folder .. "/linked")
      assert(lfs.link(jit.program 'exec cc "$@"', folder .. "/linked", true))
      jit.counts(1, 0, env, { 1 })
    end
  end)

  it("is named when it is missing", function()
    for compiler, reason in pairs {
      ["no-such-cc"] = "it is not on PATH",
      ["cc -O2"] = "without arguments",
      ["/no/such/cc"] = "No such file",
      [support.temp_file("cc", "text")] = "Permission denied",
      [support.temp_dir()] = "Is a directory",
    } do
      env.KPAR_CC = compiler
      jit.fails(env, "cannot find the C compiler '" .. compiler .. "'", reason, "KPAR_CC")
    end
  end)

  it("is named when it is broken, and nothing is cached", function()
    local answers = 'case $1 in -dM) exec cc "$@";; esac\n'
    local product = 'for word; do [ "$last" = -o ] && product=$word; last=$word; done\n'
    for text, reason in pairs {
      ["exit 0"] = "does not work",
      ["echo no licence >&2; exit 3"] = "no licence",
      [answers .. "exit 0"] = "does not work",
      [answers .. "kill -SEGV $$"] = "was killed: Segmentation fault",
      [answers .. "yes | head -c 5000000; exit 1"] = "does not work",
      [answers .. product .. 'echo rubbish >"$product"'] = "does not work",
      [answers .. product .. 'cc "$@" && truncate -s 2000 "$product"'] = "does not work",
    } do
      env.KPAR_CC = jit.program(text)
      assert.is_true(#jit.fails(env, "the C compiler '" .. env.KPAR_CC .. "'", reason, "KPAR_CC") < 3000)
    end
    support.write(env.KPAR_CC, "#!/no/such/interpreter\n")
    jit.fails(env, "cannot be started", "KPAR_CC")
    assert.same({}, support.list(env.KPAR_CACHE_DIR))
  end)

  it("refuses an unknown CPU level", function()
    env.KPAR_CPU_LEVEL = "pentium -o x"
    jit.fails(env, "unknown CPU level 'pentium -o x'", jit.lowest_level)
  end)

  it("runs in a host that ignores SIGCHLD", function()
    local output = jit.shell([[exec bash -c 'trap "" CHLD; exec "$0" -e "$1"' "$1" "$2"]], env,
      [[print((select(2, pcall(kp.parallel_for, 1, {}, "mistyped;")):match "mistyped"))]] .. jit.script(1))
    assert.equal("mistyped\ncompiles 1, hits 0\n", output)
  end)

  it("runs in a host with closed streams and an empty environment", function()
    jit.shell('env -i KPAR_SPACE=serial KPAR_CACHE_DIR="$KPAR_CACHE_DIR" "$1" -e "$2" <&- >&- 2>&-', env)
    assert.equal(1, #support.list(env.KPAR_CACHE_DIR))
  end)

  it("leaves no descriptor open", function()
    local count = [[do local n = 0; for _ in require("lfs").dir "/proc/self/fd" do n = n + 1 end; print(n) end]]
    for _, cap in ipairs { "1G", "0" } do
      local output = support.kparlua({ "-e", count, "-e", "pcall(kp.parallel_for, 1, {}, 'mistyped;')", "-e",
        jit.script(1, 2), "-e", count }, { env = jit.environment { KPAR_CACHE_SIZE = cap } })
      assert.matches("^(%d+)\ncompiles 2, hits 0\n%1\n$", output)
    end
  end)

  for signal, expected in pairs { INT = "interrupted", KILL = "status 137" } do
    it("dies with its children when the host gets SIG" .. signal, function()
      -- `cat` ends only when the last process that holds the FIFO has.
      env.KPAR_CC = jit.program(("exec 9>held; sleep 600 & sleep 0.1; kill -%s $PPID; wait"):format(signal))
      local output = jit.shell('mkfifo held; cat held & "$1" -e "$2" || echo status $?; wait', env)
      support.contains(output, expected)
    end)
  end
end)
