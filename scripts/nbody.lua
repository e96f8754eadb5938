-- All three levels: teams of bodies, a thread for each, and lanes over the bodies that pull it.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local kp, gallery = require "kpar", require "gallery"

local options = gallery.options [[
Follows a collapsing cloud of equal masses under softened gravity, summing over all pairs.
  --bodies N  how many (8192)
  --steps N   of the leapfrog (10)]]

local n, dt, softening = options.bodies, 0.002, 0.01
local args = { p = kp.view("f64", { 3, n }), v = kp.view("f64", { 3, n }), a = kp.view("f64", { 3, n }),
  n = n, dt = dt, softening = softening, GROUP = kp.const(32) }
local components, teams = kp.mdrange { 3, n }, kp.team { (n + 31) // 32 }
kp.parallel_for(components, args, "p(i, j) = 0.5 * random_normal(i, j);")

-- Sets the accelerations, and returns the potential energy.
local pull = kp.kernel { name = "pull", fma = true,
  kp.team_thread_range("i", "league_rank * GROUP", "min(n, (league_rank + 1) * GROUP)") {
    kp.thread_vector_range("j", "n") { reduce = { kp.sum "ax", kp.sum "ay", kp.sum "az", kp.sum "depth" }, [[
      f64 dx = p(0, j) - p(0, i), dy = p(1, j) - p(1, i), dz = p(2, j) - p(2, i);
      f64 inverse = 1 / sqrt(dx * dx + dy * dy + dz * dz + softening), cube = inverse * inverse * inverse;
      ax += dx * cube, ay += dy * cube, az += dz * cube, depth += inverse;
    ]] },
    "a(0, i) = ax / n, a(1, i) = ay / n, a(2, i) = az / n; acc -= (depth - 1 / sqrt(softening)) / (2.0 * n * n);",
  },
}

local energy = kp.parallel_reduce(teams, args, pull) -- all are at rest
local potential, kinetic, seconds = energy, 0, 0
local progress = kp.progress("nbody", options.steps)
for step = 1, options.steps do
  kp.parallel_for(components, args, "v(i, j) += dt / 2 * a(i, j); p(i, j) += dt * v(i, j);")
  local start = kp.time()
  potential = kp.parallel_reduce(teams, args, pull)
  seconds = seconds + kp.time() - start
  kinetic = kp.parallel_reduce(components, args, "v(i, j) += dt / 2 * a(i, j); acc += v(i, j) * v(i, j) / (2 * n);")
  progress:update(step, "kinetic energy %.3g", kinetic)
end
progress:close()
print(("%.3f billion pairs a second"):format(n * n * options.steps / seconds / 1e9))
print(("energy: %.9f at the start, %.9f at the end"):format(energy, potential + kinetic))

local x, y, z = table.unpack(args.p:totable())
local worst = 0
for i = 1, n, math.max(1, n // 20) do
  local want = { 0, 0, 0 }
  for j = 1, n do
    local apart = { x[j] - x[i], y[j] - y[i], z[j] - z[i] }
    local strength = (apart[1] ^ 2 + apart[2] ^ 2 + apart[3] ^ 2 + softening) ^ -1.5 / n
    for d = 1, 3 do want[d] = want[d] + strength * apart[d] end
  end
  for d = 1, 3 do worst = gallery.worse(worst, math.abs(args.a:get(d - 1, i - 1) - want[d])) end
end
gallery.check("accelerations summed in Lua", worst, 1e-11)
