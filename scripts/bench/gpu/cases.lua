-- The GPU benchmarks. All their data are small whole numbers, so every order of summing gives exactly the same result.
local kp = require "kpar"

---@class GpuSide
---@field run fun(times: integer)
---@field work number bytes or operations in one run
---@field is_right fun(): boolean

---@class GpuSetting
---@field small boolean sizes for the simulator
---@field plain fun(name: string): userdata a kernel of plain.cu
---@field cub string? the library made from cub.cu

---@type table<string, function>
local cuda = rawget(_G, "cuda") or error "these benchmarks are run by build/gpu_bench"

-- A view whose element (i) or (i, j) is a C expression.
---@param type string
---@param shape integer[]
---@param value string
---@param args table?
---@return kpar.View
local function make(type, shape, value, args)
  args = args or {}
  args.made = kp.view(type, shape)
  local is_flat = #shape == 1
  kp.parallel_for(is_flat and shape[1] or kp.mdrange(shape), args,
    (is_flat and "made(i) = %s;" or "made(i, j) = %s;"):format(value))
  return args.made
end

---@param type string
---@param shape integer[]
---@return kpar.View
local function zeros(type, shape) return kp.view(type, shape):to(kp.space()) end

-- Whether a run makes `got` equal to `want`. It is spoilt first, so that the other side's result cannot pass.
---@param run fun(times: integer)
---@param got kpar.View
---@param want kpar.View
---@param work number
---@return GpuSide
local function side(run, got, want, work)
  local function is_right()
    got:fill(-1)
    run(1)
    return #got == kp.parallel_reduce(#got, { got = got:reshape { #got }, want = want:reshape { #want } },
      { reduce = kp.sum("same", "i64"), "same += got(i) == want(i);" })
  end
  return { run = run, work = work, is_right = is_right }
end

---@param launch function
---@param policy any
---@param args table
---@param body table
---@param options table?
---@return fun(times: integer)
local function launches(launch, policy, args, body, options)
  local kernel = kp.kernel(body)
  if options then return function(times) for _ = 1, times do launch(policy, args, kernel, options) end end end
  return function(times) for _ = 1, times do launch(policy, args, kernel) end end
end

---@param name string
---@param setting GpuSetting
---@param shape integer[] blocks, threads, shared bytes and n
---@param views kpar.View[]
---@return fun(times: integer)
local function plain_launches(name, setting, shape, views)
  local kernel = setting.plain(name)
  for _, view in ipairs(views) do shape[#shape + 1] = cuda.address(view) end
  return function(times) cuda.launch(times, kernel, table.unpack(shape)) end
end

---@param name string
---@param setting GpuSetting
---@param x kpar.View
---@param got kpar.View
---@return fun(times: integer)
local function cub_calls(name, setting, x, got)
  local from, to = cuda.address(x), cuda.address(got)
  return function(times) cuda.call(times, setting.cub, name, from, to, #x) end
end

-- The baseline of a kernel that could at best move its bytes as fast as the driver does.
---@param to kpar.View
---@param from kpar.View
---@param bytes integer of each
---@return GpuSide
local function copies(to, from, bytes)
  local target, source = cuda.address(to), cuda.address(from)
  return side(function(times) for _ = 1, times do cuda.copy(target, source, bytes) end end, to, from, 2 * bytes)
end

-- 512 MiB of f64, which is ten times the largest L2 cache.
---@param setting GpuSetting
---@return integer
local function length(setting) return setting.small and 20001 or 1 << 26 end

-- Each case returns kparlua's side, and the baseline's if there is one.
---@class GpuCases
local cases = {}

---@param type string
---@param bytes integer of an element
---@param n integer
---@return GpuSide
---@return GpuSide
local function triad(type, bytes, n)
  local args = { s = kp[type](3), a = zeros(type, { n }) }
  args.b, args.c = make(type, { n }, "i % 5"), make(type, { n }, "i % 7")
  local run = launches(kp.parallel_for, n, args, { "a(i) = b(i) + s * c(i);" })
  return side(run, args.a, make(type, { n }, "i % 5 + 3 * (i % 7)"), 3 * bytes * n), copies(args.a, args.b, bytes * n)
end

function cases.triad(setting) return triad("f64", 8, length(setting)) end
function cases.triad32(setting) return triad("f32", 4, 2 * length(setting)) end

function cases.reduce(setting)
  local n = length(setting)
  local x, total = make("f64", { n }, "i % 7"), zeros("f64", { 1 })
  local want = kp.from("f64", { n // 7 * 21 + n % 7 * (n % 7 - 1) // 2 })
  local run = launches(kp.parallel_reduce, n, { x = x }, { "acc += x(i);" }, { into = total })
  return side(run, total, want, 8 * n),
    setting.cub and side(cub_calls("cub_sum", setting, x, total), total, want, 8 * n)
end

function cases.scan(setting)
  local n = length(setting)
  local x, y, total = make("f64", { n }, "i % 7"), zeros("f64", { n }), zeros("f64", { 1 })
  local want = make("f64", { n }, "i / 7 * 21 + i % 7 * (i % 7 - 1) / 2")
  local run = launches(kp.parallel_scan, n, { x = x, y = y }, { "if (final) y(i) = acc; acc += x(i);" },
    { into = total })
  return side(run, y, want, 16 * n), setting.cub and side(cub_calls("cub_scan", setting, x, y), y, want, 16 * n)
end

function cases.histogram(setting)
  local n = 2 * length(setting)
  local args = { x = make("i32", { n }, "random_uniform(1, i) * 256"), want = zeros("i32", { 256 }) }
  kp.parallel_for(n, args, "atomic_add(&want(x(i)), 1);")
  local got = zeros("i32", { 256 })
  local run = launches(kp.parallel_reduce, n, { x = args.x },
    { reduce = kp.sum("bins", "i32", 256), "bins(x(i)) += 1;" }, { into = got })
  return side(run, got, args.want, 4 * n),
    setting.cub and side(cub_calls("cub_histogram", setting, args.x, got), got, args.want, 4 * n)
end

-- The keys are drawn in order, one from each of n equal ranges, and then shuffled. kp.sort works in place, so each side
-- starts by copying them.
function cases.sort(setting)
  local bits = setting.small and 12 or 26
  local n = 1 << bits
  local args = { given = kp.view("i32", n), want = kp.view("i32", n), n = n, bits = bits }
  kp.parallel_for(n, args, [[
    u64 place = (u64)i * 0x9e3779b1 % n;
    place = (place ^ place >> bits / 2) * 0x85ebca6b % n;
    given(place) = want(i) = (i64)((i + (f64)random_uniform_f32(1, i)) * (0x1p32 / n)) + INT32_MIN;]])
  local keys, sorted = zeros("i32", { n }), zeros("i32", { n })
  local function after_copies(sort)
    return function(times)
      for _ = 1, times do
        kp.deep_copy(keys, args.given)
        sort()
      end
    end
  end
  local cub = setting.cub and cub_calls("cub_sort", setting, keys, sorted)
  return side(after_copies(function() kp.sort(keys) end), keys, args.want, n),
    cub and side(after_copies(function() cub(1) end), sorted, args.want, n)
end

-- The edges of the result stay as `side` spoils them.
function cases.stencil(setting)
  local n = setting.small and 67 or 8192
  local args = { u = make("f64", { n, n }, "i * i + 3 * j * j"), v = zeros("f64", { n, n }) }
  local want = make("f64", { n, n }, "i % (n - 1) && j % (n - 1) ? 8 * (i * i + 3 * j * j + 1) : -1", { n = n })
  local run = launches(kp.parallel_for, kp.mdrange { { 1, n - 1 }, { 1, n - 1 } }, args,
    { "v(i, j) = 4 * u(i, j) + u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1);" })
  return side(run, args.v, want, 16 * (n - 2) ^ 2), copies(args.v, args.u, 8 * n * n)
end

---@param code string
---@return table
local function over_tile(code)
  return kp.loop("y", 32) { map = "local.y", size = 8, kp.loop("x", 32) { map = "local.x", direct = true, code } }
end

local TRANSPOSE = {
  kp.loop("down", "n / 32") { map = "group.y",
    kp.loop("across", "n / 32") { map = "group.x",
      kp.scratch("tile", "f64", { 32, 33 }),
      over_tile "tile(y, x) = a(32 * down + y, 32 * across + x);",
      over_tile "b(32 * across + y, 32 * down + x) = tile(x, y);",
    },
  },
}

function cases.transpose(setting)
  local n = setting.small and 96 or 8192
  local function ramp(down, across) return make("f64", { n, n }, "i * p + j * q", { p = down, q = across }) end
  local args = { a = ramp(n, 1), b = zeros("f64", { n, n }), n = n }
  return side(launches(kp.parallel_for, kp.grid {}, args, TRANSPOSE), args.b, ramp(1, n), 16 * n * n),
    copies(args.b, args.a, 8 * n * n)
end

local GEMM = { fma = true,
  kp.scratch("a", "f32", { 64, 16 }),
  kp.scratch("b", "f32", { 16, 64 }),
  kp.private("sum", "f32", 16),
  kp.let("top", "league_rank / (n / 64) * 64"),
  kp.let("left", "league_rank % (n / 64) * 64"),
  kp.per_thread "for (int e = 0; e < 16; e++) sum[e] = 0;",
  kp.seq("from", 0, "n") { step = 16,
    kp.team_thread_range("e", 1024) [[
      a(e / 16, e % 16) = A(top + e / 16, from + e % 16);
      b(e / 64, e % 64) = B(from + e / 64, left + e % 64);
    ]],
    kp.per_thread [[
      for (int k = 0; k < 16; k++)
        for (int e = 0; e < 16; e++) sum[e] += a(team_rank / 16 * 4 + e / 4, k) * b(k, team_rank % 16 * 4 + e % 4);
    ]],
  },
  kp.per_thread [[
    for (int e = 0; e < 16; e++) C(top + team_rank / 16 * 4 + e / 4, left + team_rank % 16 * 4 + e % 4) = sum[e];
  ]],
}

function cases.gemm(setting)
  local n = setting.small and 128 or 4096
  local teams = n * n // 4096
  local A, B = make("f32", { n, n }, "(3 * i + j) % 5"), make("f32", { n, n }, "(i + 2 * j) % 7")
  local C, want = zeros("f32", { n, n }), zeros("f32", { n, n })
  kp.parallel_for(kp.mdrange { n, n }, { want = want, n = n },
    "int s = 0; for (int k = 0; k < n; k++) s += (3 * (int)i + k) % 5 * ((k + 2 * (int)j) % 7); want(i, j) = s;")
  local policy = kp.team { teams, team_size = 256, vector_length = 1 }
  return side(launches(kp.parallel_for, policy, { A = A, B = B, C = C, n = n }, GEMM), C, want, 2 * n ^ 3),
    side(plain_launches("gemm", setting, { teams, 256, 8192, n }, { A, B, C }), C, want, 2 * n ^ 3)
end

local SPMV = {
  kp.team_thread_range("r", 32) {
    kp.let("row", "league_rank * 32 + r"),
    kp.thread_vector_range("k", "ptr(row)", "ptr(row + 1)") { reduce = kp.sum "s", "s += val(k) * x(col(k));" },
    "y(row) = s;",
  },
}

-- Rows have 12 to 43 entries, in runs of three near the diagonal, as a stencil's are.
function cases.spmv(setting)
  local n = setting.small and 320 or 1 << 21
  local entries = n // 32 * 880
  local args = { n = n, ptr = kp.view("i64", n + 1), col = kp.view("i32", entries), val = kp.view("f64", entries),
    x = make("f64", { n }, "i % 7"), y = zeros("f64", { n }), want = kp.view("f64", n) }
  kp.parallel_for(n, args, [[
    const i64 r = i % 32, count = 12 + r, first = i / 32 * 880 + 12 * r + r * (r - 1) / 2;
    for (i64 e = 0; e < count; e++) {
      col(first + e) = (i + e / 3 * 128 + e % 3) % n;
      val(first + e) = 1 + e % 3;
      want(i) += val(first + e) * (col(first + e) % 7);
    }
    ptr(i + 1) = first + count;
  ]])
  local policy, bytes = kp.team { n // 32, team_size = 32, vector_length = 8 }, 12 * entries + 24 * n
  local plain = plain_launches("spmv", setting, { n // 32, 256, 0, n },
    { args.ptr, args.col, args.val, args.x, args.y })
  return side(launches(kp.parallel_for, policy, args, SPMV), args.y, args.want, bytes),
    side(plain, args.y, args.want, bytes)
end

-- An empty kernel leaves no result, so the check is that each call is a launch and that none fails.
function cases.launch(setting)
  local run = launches(kp.parallel_for, 1, {}, { ";" })
  local plain = plain_launches("empty", setting, { 1, 256, 0, 0 }, {})
  local function is_right()
    local before = kp.stats().launches
    run(3)
    return kp.stats().launches == before + 3
  end
  local function succeeds() return pcall(plain, 1) and pcall(kp.fence) end
  return { run = run, work = 1, is_right = is_right }, { run = plain, work = 1, is_right = succeeds }
end

-- Conjugate gradients, far from converging. Its numbers are not whole, but a replay must give the bits of the calls.
function cases.cg(setting)
  local n, apply = setting.small and 600 or 1 << 18, kp.kernel {
    "q(i) = 2 * p(i) - (i > 0 ? p(i - 1) : 0) - (i < extent(p, 0) - 1 ? p(i + 1) : 0);" }
  local add, dot = kp.kernel { "y(i) = b * y(i) + a * x(i);" }, kp.kernel { "acc += x(i) * y(i);" }
  local rhs, rr = make("f64", { n }, "i % 7"), kp.cell(0)
  local x, r, p, q = zeros("f64", { n }), rhs:clone(), rhs:clone(), zeros("f64", { n })
  local function iteration(old)
    kp.parallel_for(n, { p = p, q = q }, apply)
    local alpha = old / kp.parallel_reduce(n, { x = p, y = q }, dot)
    kp.parallel_for(n, { y = x, x = p, a = alpha, b = 1.0 }, add)
    kp.parallel_for(n, { y = r, x = q, a = -alpha, b = 1.0 }, add)
    local new = kp.parallel_reduce(n, { x = r, y = r }, dot)
    kp.parallel_for(n, { y = p, x = r, a = 1.0, b = new / old }, add)
    return new
  end
  local graph = kp.graph(function() rr:set(iteration(rr)) end)
  local function replays(times) assert(graph:repeat_while(rr:gt(0), times) == times, "CG has ended early") end
  local function calls(times)
    local old = rr:get()
    for _ = 1, times do old = iteration(old) end
    rr:set(old)
  end
  local function from_start(run)
    return function()
      x:fill(0)
      kp.deep_copy(r, rhs)
      kp.deep_copy(p, rhs)
      rr:set(kp.parallel_reduce(n, { x = r, y = r }, dot))
      run(7)
    end
  end
  from_start(calls)()
  local want = x:clone()
  local function timed(run) return { run = run, work = 1, is_right = side(from_start(run), x, want, 0).is_right } end
  return timed(replays), timed(calls)
end

-- A write on the host makes the next use on the GPU move the whole view.
function cases.upload(setting)
  local n = setting.small and 200000 or 1 << 24
  local want, got = make("f64", { n }, "i % 7"), zeros("f64", { n })
  local view, pinned, to = want:clone(), cuda.pin(cuda.address(want), 8 * n), cuda.address(got)
  local function staged(times)
    for _ = 1, times do
      view[0] = 0
      view:to(kp.space())
    end
  end
  local function is_right()
    return side(function()
      staged(1)
      kp.deep_copy(got, view)
    end, got, want, 0).is_right()
  end
  return { run = staged, work = 8 * n, is_right = is_right },
    side(function(times) cuda.upload(times, pinned, to) end, got, want, 8 * n)
end

-- In a stream of the host's, which no other orders, its copies and a script's work take turns with no wait. The script
-- also makes and drops a temporary. So this has no baseline, and is only checked.
function cases.stream(setting)
  local n, rounds = length(setting) // 4, 4
  local x, y, ones = zeros("f64", { n }), zeros("f64", { n }), kp.view("f64", n):fill(1)
  local to, from, add = cuda.address(x), cuda.address(y), kp.kernel { "a(i) = b(i) + s * c(i);" }
  local function run()
    local stream <close> = cuda.stream() -- luacheck: ignore 211
    x:fill(0)
    for round = 1, rounds do
      local temporary <close> = x:clone()
      kp.parallel_for(n, { a = y, b = temporary, c = ones, s = round + 0.0 }, add)
      cuda.copy(to, from, 8 * n)
    end
  end
  return side(run, x, zeros("f64", { n }):fill(rounds * (rounds + 1) // 2), 0)
end

return cases
