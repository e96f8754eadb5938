-- Time steps as the textbooks have them, replayed as graphs and called. It prints the seconds of a step in each way.
--   kparlua graphs.lua [NAME...]
local kp = require "kpar"

---@alias bench.Step fun(n: integer): function, kpar.View Gives a step, and a view that follows from all of it.

---@param seed integer
---@param shape integer|integer[]
---@return kpar.View
local function noise(seed, shape) return (kp.uniform(seed, shape) + 0.5):eval() end

---@param n integer
---@param rank integer
local function interior(n, rank) return kp.mdrange { { 1, n - 1 }, { 1, n - 1 }, rank > 2 and { 1, n - 1 } or nil } end

---@type table<string, bench.Step>
local steps = {}

function steps.cg(n)
  local x, r, d = kp.view("f64", n), noise(1, n), noise(2, n)
  local z, p, q, rz = kp.view("f64", n), kp.view("f64", n), kp.view("f64", n), kp.cell(1)
  return function()
    z:assign(d * r)
    local new = (r * z):sum()
    p:assign(z + new / rz * p)
    kp.parallel_for(n, { p = p, q = q, n = n },
      "q(i) = 2 * p(i) - (i > 0 ? p(i - 1) : 0) - (i < n - 1 ? p(i + 1) : 0);")
    local alpha = new / (p * q):sum()
    x:assign(x + alpha * p)
    r:assign(r - alpha * q)
    rz:set(new)
  end, x
end

function steps.jacobi(n)
  local u, v, inside = noise(1, { n, n }), kp.view("f64", { n, n }), interior(n, 2)
  local sweep = "b(i, j) = 0.25 * (a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1));"
  return function()
    kp.parallel_for(inside, { a = u, b = v }, sweep)
    kp.parallel_for(inside, { a = v, b = u }, sweep)
  end, u
end

function steps.heat(n)
  local u, flux, inside, top = noise(1, { n, n, n }), kp.view("f64", { n, n, n }), interior(n, 3), kp.cell(0)
  return function()
    kp.parallel_for(inside, { u = u, f = flux }, [[f(i, j, k) = u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k)
      + u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1) - 6 * u(i, j, k);]])
    kp.parallel_for(inside, { u = u, f = flux }, "u(i, j, k) += 0.1 * f(i, j, k);")
    top:set(kp.parallel_reduce(inside, { f = flux }, "acc += f(i, j, k) * f(i, j, k);"))
  end, u
end

function steps.maxwell(n)
  local a = { ez = noise(1, { n, n }), hx = kp.view("f64", { n, n }), hy = kp.view("f64", { n, n }) }
  local along, across, inside = kp.mdrange { n, n - 1 }, kp.mdrange { n - 1, n }, interior(n, 2)
  return function()
    kp.parallel_for(along, a, "hx(i, j) -= 0.5 * (ez(i, j + 1) - ez(i, j));")
    kp.parallel_for(across, a, "hy(i, j) += 0.5 * (ez(i + 1, j) - ez(i, j));")
    kp.parallel_for(inside, a, "ez(i, j) += 0.5 * (hy(i, j) - hy(i - 1, j) - hx(i, j) + hx(i, j - 1));")
  end, a.ez
end

function steps.runge_kutta(n)
  local y, h = noise(1, n), 1e-3
  local k1, k2, k3, k4, trial = y:clone(), y:clone(), y:clone(), y:clone(), y:clone()
  local function slope(k, at) k:assign(at * (1 - at)) end
  return function()
    slope(k1, y)
    slope(k2, trial:assign(y + h / 2 * k1))
    slope(k3, trial:assign(y + h / 2 * k2))
    slope(k4, trial:assign(y + h * k3))
    y:assign(y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
  end, y
end

function steps.periodic_wave(n)
  local a = { u = noise(1, { n, n }), v = kp.view("f64", { n, n }), n = n }
  local all = kp.mdrange { n, n }
  return function()
    kp.parallel_for(all, a, [[v(i, j) += 0.1 * (u((i + 1) % n, j) + u((i + n - 1) % n, j) + u(i, (j + 1) % n)
      + u(i, (j + n - 1) % n) - 4 * u(i, j));]])
    kp.parallel_for(all, a, "u(i, j) += 0.1 * v(i, j);")
  end, a.u
end

function steps.walls(n)
  local u, v, inside = noise(1, { n, n }), kp.view("f64", { n, n }), interior(n, 2)
  return function()
    kp.parallel_for(n, { u = u, n = n }, "u(0, i) = u(1, i); u(n - 1, i) = u(n - 2, i);")
    kp.parallel_for(n, { u = u, n = n }, "u(i, 0) = u(i, 1); u(i, n - 1) = u(i, n - 2);")
    kp.parallel_for(inside, { u = u, v = v },
      "v(i, j) = 0.25 * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));")
    kp.deep_copy(u, v)
  end, u
end

function steps.power_method(n)
  local matrix, x, y = noise(1, { n, n }), noise(2, n), kp.view("f64", n)
  local product = "f64 s = 0; for (i64 j = 0; j < n; j++) s += a(i, j) * x(j); y(i) = s;"
  return function()
    kp.parallel_for(n, { a = matrix, x = x, y = y, n = n }, product)
    x:assign(y / kp.sqrt((y * y):sum()))
  end, x
end

function steps.particles(n)
  local a = { x = noise(1, n), v = noise(2, n), rho = kp.view("f64", 256), e = kp.view("f64", 256) }
  return function()
    a.rho:fill(0)
    kp.parallel_for(n, a, "atomic_add(&rho((i64)(x(i) * 128) & 255), 1);")
    kp.parallel_for(256, a, "e(i) = 1e-9 * (rho((i + 255) & 255) - rho((i + 1) & 255));")
    kp.parallel_for(n, a, "v(i) += e((i64)(x(i) * 128) & 255);")
    kp.parallel_for(n, a, "x(i) += 1e-3 * v(i);")
  end, a.x
end

local CASES = { { "cg", 1000 }, { "cg", 32768 }, { "cg", 1 << 22 }, { "jacobi", 100 }, { "jacobi", 4000 },
  { "heat", 32 }, { "heat", 200 }, { "maxwell", 2000 }, { "runge_kutta", 1000 }, { "runge_kutta", 1 << 21 },
  { "periodic_wave", 2000 }, { "walls", 100 }, { "walls", 2000 }, { "power_method", 1000 }, { "particles", 1 << 21 } }

local median = dofile(arg[0]:gsub("[^/]*$", "measure.lua", 1)).median

---@param run function
---@return number
local function seconds_of(run)
  local start = kp.time()
  run()
  kp.fence()
  return kp.time() - start
end

-- The two take turns of about 30 ms, within 8 to 80 steps: with more, conjugate gradients would end in 0 / 0.
---@param name string
---@param n integer
local function race(name, n)
  local step, called = steps[name](n)
  local recorded, replayed = steps[name](n)
  local graph, calls, replays, count = kp.graph(recorded), {}, {}, 1
  for turn = -3, 7 do
    local mine = seconds_of(function() for _ = 1, count do step() end end) / count
    local its = seconds_of(function() graph:run(count) end) / count
    if turn > 0 then
      calls[turn], replays[turn] = mine, its
    else
      count = math.min(math.max(math.ceil(0.03 / mine), 8), 80)
    end
  end
  assert(kp.abs(called - replayed):max() <= 1e-9 * kp.abs(called):max(), name .. " differs when it is replayed")
  print(("%s %d %.4g %.4g"):format(name, n, median(replays), median(calls)))
end

local wanted = {}
for _, name in ipairs(arg) do wanted[name] = assert(steps[name], "there is no such time step") end
for _, case in ipairs(CASES) do
  if #arg == 0 or wanted[case[1]] then race(case[1], case[2]) end
  collectgarbage()
end
