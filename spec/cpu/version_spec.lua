-- Each alternative version of a kernel, forced at small sizes, gives what the plain one must.
local jit = require "spec.support.jit"
local support = require "spec.support"

-- Runs a script in which `ran(launch, ...)` fails unless the launch took that version.
local function forcing(version, script, env)
  env = env or {}
  env.KPAR_TEST_VERSION, env.KPAR_SPACE = version, "openmp"
  return support.kparlua({ "-e", ([[
    function ran(launch, ...)
      local result = launch(...)
      assert(kp.stats().version == %q, "it ran as " .. kp.stats().version)
      return result
    end]]):format(version), "-e", script }, { env = env, timeout = 100 })
end

local function passes(...) assert.same({ "", 0 }, { forcing(...) }) end

describe("the streamed version", function()
  if not jit.on_x86 then return end

  for _, type in ipairs { "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64" } do
    it("fills " .. type .. " at every alignment and length, and nothing beside", function()
      passes("streamed", ("local type = %q"):format(type) .. [[
        local whole = kp.view(type, 400)
        local count = kp.kernel { "acc += whole(i) != (i >= from && i < to ? (i - from) % 100 : 111);" }
        for from = 0, 64 do
          for length = 2, 300 do
            whole:fill(111)
            ran(kp.parallel_for, length, { y = whole:sub { from, from + length } }, "y(i) = i % 100;")
            local wrong = kp.parallel_reduce(400, { whole = whole, from = from, to = from + length }, count)
            assert(wrong == 0, ("%d elements from %d"):format(length, from))
          end
          ran(kp.parallel_for, kp.range { from, from + 1 }, { y = whole }, "y(i) = i % 100;")
          assert(whole[from] == from and whole[from + 1] == 1)
        end]])
    end)
  end

  it("fills views of several types at once, boxes and scans", function()
    passes("streamed", [[
      math.randomseed(1)
      for _ = 1, 200 do
        local n, args = math.random(2, 5000), {}
        for name, type in pairs { a = "f64", b = "u8", c = "i16" } do
          local from = (n * name:byte()) % 64
          args[name] = kp.view(type, from + n):sub { from, from + n }
        end
        ran(kp.parallel_for, n, args, "a(i) = i; b(i) = i % 251; c(i) = -i;")
        assert(kp.parallel_reduce(n, args, "acc += a(i) != i || b(i) != i % 251 || c(i) != -i;") == 0)
        assert(ran(kp.parallel_scan, n, args, { scan = kp.sum("s", "f32"), "if (final) b(i) = (i32)s; s += 1;" }) == n)
        assert(kp.parallel_reduce(n, args, "acc += b(i) != i % 256;") == 0)
        local rows, columns = math.random(3, 9), math.random(3, 300)
        local box = { m = kp.view("i8", { rows, columns }, { layout = n % 2 == 0 and "left" or "right" }) }
        ran(kp.parallel_for, kp.mdrange { { 1, rows }, { 2, columns } }, box, "m(i, j) = (i + j) % 99;")
        assert(kp.parallel_reduce(kp.mdrange { rows, columns }, box,
          "acc += m(i, j) != (i && j > 1 ? (i + j) % 99 : 0);") == 0)
      end]])
  end)

  it("is not taken by a kernel that may skip its store", function()
    local output = forcing("streamed", [[ran(kp.parallel_for, 9, { y = kp.view("u8", 9) }, "if (i) y(i) = 1;")]])
    support.contains(output, "it ran as plain")
  end)

  it("is chosen for a launch larger than any cache", function()
    passes("auto", [[
      local y = kp.view("u8", 3e8)
      kp.parallel_for(#y, { y = y:sub { 0, #y }, x = kp.view("f64", 1) }, "y(i) = 1 + x(0);")
      assert(kp.stats().version == "streamed" and y[0] == 1 and y[#y - 1] == 1)]])
  end)

  it("fails a forced launch if it does not compile", function()
    local cc = jit.program [[s=$(cat); case $s in *kp_stream*) exit 1 ;; esac; printf '%s\n' "$s" | cc "$@"]]
    local fill = [[ran(kp.parallel_for, 9, { y = kp.view("u8", 9) }, "y(i) = 1;")]]
    support.contains(forcing("streamed", fill, jit.environment { KPAR_CC = cc }), "does not work")
    passes("plain", fill, jit.environment { KPAR_CC = cc })
  end)
end)

describe("every schedule", function()
  -- Prints what each launch gave, and on another stream the version that it took.
  local script = [[
    math.randomseed(2)
    local function show(name, ...)
      local sum = 0.0
      for _, value in ipairs { ... } do
        if type(value) == "number" then value = { [0] = value, value } else value = value:reshape { #value } end
        for e = 0, #value - 1 do sum = sum * 0.999 + value[e] end
      end
      print(("%s %a"):format(name, sum))
      io.stderr:write(name, "=", kp.stats().version, " ")
    end
    for _ = 1, 10 do
      local m, n = math.random(2, 150), math.random(2, 150)
      local box, args = kp.mdrange { m, n }, { a = kp.view("f64", { m, n }), b = kp.view("f64", { n, m }) }
      kp.parallel_for(box, args, "a(i, j) = 1.0 / (i + 3 * j + 1); b(j, i) = i * 0.1 + j;")
      show("fill", args.a, args.b)
      kp.parallel_for(box, args, "a(i, j) = exp(a(i, j));")
      show("math", args.a)
      show("sum", kp.parallel_reduce(box, args, "acc += a(i, j) * b(j, i);"))
      show("bins", kp.parallel_reduce(m * n, {}, { reduce = kp.sum("h", "f32", 7), "h[i % 7] += 0.1f;" }))
      kp.parallel_for(kp.team { m, team_size = 2 }, args, { kp.private("p", "f64", 3),
        kp.team_thread_range("r", 2) { "for (int k = 0; k < 3; k++) p[k] = a(league_rank, r) / (k + 1);" },
        kp.team_thread_range("r", 2) { "for (int k = 0; k < 3; k++) b(r, league_rank) += p[k];" } })
      show("team", args.b)
    end
    print(select(2, pcall(kp.parallel_for, 99, {}, "assert(i != 70);")):match "assertion.*")]]

  local function under(version)
    local taken = support.temp_file "taken"
    local output, status = support.kparlua({ "-e", script },
      { env = { KPAR_TEST_VERSION = version, KPAR_SPACE = "openmp" }, stderr = taken })
    assert.equal(0, status, support.read(taken))
    return output, support.read(taken)
  end

  for version, taken in pairs {
    interchanged = "fill=interchanged math=interchanged sum=plain bins=plain team=plain ",
    naive = "fill=naive math=naive sum=naive bins=naive team=naive ",
  } do
    it("gives the plain one's bits, or is not taken: " .. version, function()
      local plain = support.contains(under "plain", "i != 70")
      assert.same({ plain, taken:rep(10) }, { under(version) })
    end)
  end
end)

it("an unknown version is refused", function()
  support.contains(forcing("fast", [[kp.parallel_for(1, {}, ";")]]), "KPAR_TEST_VERSION", "'fast'")
end)

describe("compiled-in values", function()
  local script = [[
    local out = kp.view("f64", { 7, 40 })
    for _, n in ipairs { 2, -1, 0, math.mininteger } do
      local width = 45 + n % 3
      local args = { out = out, m = kp.view("f64", { 9, width }), n = n, on = n > 0, d = n % 5, tiny = kp.i8(-3) }
      kp.parallel_for(kp.mdrange { 9, width }, args, "m(i, j) = 1.0 / (3 * i + j + 1);")
      kp.parallel_for(kp.mdrange { 7, 40 }, args, [=[
        f64 s = pow(m(i, j), tiny) + sin(d) + (on ? m(i, j) / n : extent(m, 1))
          + (d ? j / d : 7) + _Generic(tiny, i8: 1);
        for (i64 k = 0; k < d % 3; k++) s += m(i + k, (j + 1) % extent(m, 1)) * d;
        out(i, j) = s + (f64)n;]=])
      io.stderr:write(kp.stats().version, " ")
      print(("%a"):format(kp.parallel_reduce(kp.mdrange { 7, 40 }, args, "acc += out(i, j) * (j % 7 + d);")))
    end]]

  for _, cc in ipairs { "gcc", "clang" } do
    it("give the plain version's bits under " .. cc, function()
      if not jit.works(pending, cc, "--version") then return end
      local function under(version)
        local taken = support.temp_file "taken"
        local output = support.kparlua({ "-e", script },
          { env = { KPAR_TEST_VERSION = version, KPAR_SPACE = "openmp", KPAR_CC = cc }, stderr = taken })
        assert.equal((version .. " "):rep(4), support.read(taken))
        return output
      end
      assert.equal(under "plain", under(jit.on_x86 and "512+values" or "values"))
    end)
  end
end)
