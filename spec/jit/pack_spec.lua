local support = require "spec.support"
local jit = require "spec.support.jit"

describe("a pack", function()
  local warm = jit.environment()
  local pack, manifest, bare
  before_each(function()
    pack = support.temp_dir() .. "/new/kernels"
    manifest = pack .. "/kparlua-pack.txt"
    bare = jit.environment { KPAR_PACK = pack, KPAR_CC = "no-such-cc", KPAR_CACHE_DIR = "/dev/null/cache",
      TMPDIR = "/dev/null" }
  end)

  it("serves kp.sort whatever the keys and their number", function()
    local sort = 'local v = kp.from("i32", { %d, 2, 2 }) kp.sort(v, v:clone()) print(v[2])'
    assert.same({ "2\n", 0 }, { support.kparlua({ "--pack", pack, "-e", sort:format(2) }, { env = warm }) })
    for _, key in ipairs { 3, 300 } do
      assert.same({ key .. "\n", 0 }, { support.kparlua({ "-e", sort:format(key) }, { env = bare }) })
    end
    local sizes = [[for _, n in ipairs { 100, 65537, 300000 } do
      local v = kp.view("i32", n)
      v[0] = n
      kp.sort(v, v:clone())
      assert(v[n - 1] == n)
    end]]
    assert.same({ "", 0 }, { support.kparlua({ "--space=openmp", "--threads=2", "-e", sizes }, { env = bare }) })
  end)

  local function try_to_pack(level, ...)
    return support.kparlua({ "--pack", pack, "--cpu-level", level, "-e", jit.script(...) }, { env = warm })
  end

  -- Returns the folder of the last target in the pack.
  local function make(level, ...)
    local output, status = try_to_pack(level, ...)
    assert.equal(0, status, output)
    local last
    for _, name in ipairs(support.list(pack)) do last = name:find "^k" and last or name end
    return pack .. "/" .. last
  end

  local function falls_back(...)
    jit.fails(bare, "cannot find the C compiler 'no-such-cc'", pack, ...)
    jit.counts(1, 0, jit.environment { KPAR_PACK = pack }, { 1 })
  end

  for _, level in ipairs { "native", jit.lowest_level } do
    it("made for " .. level .. " loads with no compiler and no cache", function()
      make(level, 1, 2)
      jit.counts(0, 2, bare, { 1, 2 })
    end)
  end

  it("grows with each run, from the cache too", function()
    make("native", 1)
    make(jit.lowest_level, 2)
    make("native", 1, 3)
    jit.counts(0, 3, bare, { 1, 2, 3 })
  end)

  it("serves every CPU that has its level, and no other", function()
    if not jit.on_x86 then return pending "needs x86-64" end
    make("x86-64-v2", 1)
    jit.counts(0, 1, bare, { 1 })
    bare.KPAR_CPU_LEVEL = "x86-64"
    jit.fails(bare, "only for another processor (x86-64-v2, not x86-64)")
  end)

  it("can be made for a level whether or not this CPU has it", function()
    if not jit.on_x86 then return pending "needs x86-64" end
    assert.equal(pack .. "/x86-64-v4", make("x86-64-v4", 1))
    assert.is_true(#support.list(pack .. "/x86-64-v4") > 0)
  end)

  it("made natively serves a CPU with more features, but not one with fewer", function()
    local folder = make("native", 1)
    local poorer, richer = folder:sub(1, -17) .. ("0"):rep(16), folder:sub(1, -17) .. ("f"):rep(16)
    assert(os.rename(folder, poorer))
    jit.counts(0, 1, bare, { 1 })
    assert(os.rename(poorer, richer))
    falls_back "only for another processor"
  end)

  it("is made for GPUs on the simulator, and loads under a mock driver without NVRTC", function()
    if not require("spec.support.gpu").ptx("", "sm_80") then return pending "needs NVRTC" end
    local script = [[
      local x = kp.view("f64", 1)
      kp.parallel_for(1, { x = x }, "x(i) = 1;")
      kp.parallel_for(kp.team { 1000 }, { x = x }, { kp.team_thread_range("t", 100) "atomic_add(&x(0), 1);" })
      kp.parallel_reduce(1000, { x = x }, "acc += x(0);", { into = kp.view("f64", 1) })
      print(kp.stats().compiles, io.open("/proc/self/maps"):read "a":match "libnvrtc")]]
    local output, status = support.kparlua { "--space=cudasim", "--pack", pack, "--gpu-archs=sm_80,sm_90", "-e",
      script }
    assert.equal(0, status, output)
    bare.LD_LIBRARY_PATH = support.build .. "/mock_cuda"
    for _, capability in ipairs { 80, 90 } do
      bare.MOCK_CAPABILITY = capability
      support.contains(support.kparlua({ "--space=cuda", "-e", script }, { env = bare }), "launched", "\n0\tnil\n")
    end
  end)

  it("falls back when it lacks a kernel", function()
    make("native", 2)
    falls_back "this kernel is not in the pack"
  end)

  it("names the kernel and each argument that it has otherwise", function()
    local script = [[kp.parallel_for(1, { x = kp.view(%q, 1), a = %s, N = kp.const(%d) },
      { name = "halve", "x(i) = a / N;" })]]
    assert.same({ "", 0 }, { support.kparlua({ "--pack", pack, "-e", script:format("f64", "1", 2) }, { env = warm }) })
    local function miss(...) return (support.kparlua({ "-e", script:format(...) }, { env = bare })) end
    support.contains(miss("f64", "1.0", 2), "in kernel 'halve': the argument 'a' is f64, and was packed as i64: this")
    support.contains(miss("f32", "1", 3), "'x' is a view of f32 and rank 1, and was packed as a view of f64 and rank 1",
      "'N' is the i64 constant 3, and was packed as the i64 constant 2")
    support.contains(support.kparlua({ "--check", "-e", script:format("f64", "1", 2) }, { env = bare }),
      "checking is all, and was packed as absent")
  end)

  it("is listed, whichever version made it", function()
    make(jit.lowest_level, 1)
    support.contains(support.kparlua { "--pack-list", pack }, "target " .. jit.lowest_level .. ": ",
      "\nkernel at (command line):2\n  the space: a CPU\n  the launch: parallel_reduce\n")
    support.write(manifest, "format 1\nkparlua 0.1.0\n")
    support.contains(support.kparlua { "--pack-list", pack }, "made by kparlua 0.1.0, so it does not serve", "target ")
    local output, status = support.kparlua { "--pack-list", pack .. "/none" }
    assert.equal(1, status)
    support.contains(output, "is not a pack")
  end)

  it("that is asked for GPU code and gets none is an error", function()
    local output, status = support.kparlua({ "--pack", pack, "--gpu-archs=sm_80", "-e", jit.script(1) }, { env = warm })
    assert.equal(1, status)
    support.contains(output, "got no code for sm_80", "--space cudasim")
  end)

  it("falls back when it is absent", function() falls_back "is not a pack" end)

  it("falls back when a file is damaged", function()
    local folder = make("native", 1)
    for _, name in ipairs(support.list(folder)) do
      support.write(folder .. "/" .. name, support.read(folder .. "/" .. name):sub(1, 3000))
    end
    falls_back "is damaged"
  end)

  it("of another format falls back, and is not added to", function()
    make("native", 1)
    for text, reason in pairs {
      ["format 2\n"] = "has format 2",
      [""] = "has a damaged kparlua-pack.txt",
    } do
      support.write(manifest, text)
      falls_back(reason)
      support.contains(try_to_pack("native", 1), reason, "pack into a new folder")
      assert.equal(text, support.read(manifest))
    end
  end)

  for _, version in ipairs { "0.1.0", "12.0.1" } do
    local old = "format 1\r\nkparlua " .. version .. "\r\nmade for the cluster\r\n"

    it("of version " .. version .. " falls back, and is upgraded in place", function()
      local folder = make("native", 2)
      local current, entry = support.read(manifest), folder .. "/" .. support.list(folder)[1]
      support.write(manifest, old)
      falls_back("was made by kparlua " .. version)
      make("native", 1, 3)
      jit.counts(0, 2, bare, { 1, 3 })
      assert.equal(current:gsub("\n$", "\r\nmade for the cluster\r\n"), support.read(manifest))
      assert.is_true(support.exists(entry))
    end)

    it("of version " .. version .. " stays that version's until a run has packed and succeeded", function()
      make("native", 2)
      support.write(manifest, old)
      for _, ending in ipairs { "error 'late'", "os.exit(3)", "os.execute 'kill -KILL $PPID'" } do
        support.contains(support.kparlua({ "--pack", pack, "-e", jit.script(1) .. "io.stdout:flush() " .. ending },
          { env = warm }), "compiles")
        assert.equal(old, support.read(manifest))
      end
      make "native"
      assert.equal(old, support.read(manifest))
      support.kparlua({ "--pack", pack, "-e", jit.script(1) .. "os.exit(true)" }, { env = warm })
      jit.counts(0, 1, bare, { 1 })
    end)
  end

  it("may have its manifest saved with CRLF and further lines", function()
    make("native", 1)
    support.write(manifest, support.read(manifest):gsub("\n", " \r\n\r\n") .. "made for the cluster\r\n")
    jit.counts(0, 1, bare, { 1 })
  end)

  it("that cannot be written is an error", function()
    pack = support.temp_file("notes", "mine")
    support.contains(try_to_pack("native", 1), "cannot write the pack " .. pack, "Not a directory")
    assert.equal("mine", support.read(pack))
  end)
end)
