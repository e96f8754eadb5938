"""The kernels of program.py, for kparlua."""

import kparlua

heat, black_scholes, mandelbrot, gravity, spmv = kparlua.Runtime().run("""
local function heat(u, v)
  return kp.parallel_reduce(kp.mdrange { { 1, u:extent(0) - 1 }, { 1, u:extent(1) - 1 } }, { u = u, v = v }, [[
    f64 mean = 0.25 * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1)), change = mean - u(i, j);
    v(i, j) = mean;
    acc += change * change;
  ]])
end

local function black_scholes(spot, strike, years, call)
  kp.parallel_for(#call, { spot = spot, strike = strike, years = years, call = call }, [[
    f64 spread = 0.3 * sqrt(years(i)), d = (log(spot(i) / strike(i)) + 0.065 * years(i)) / spread;
    call(i) = 0.5 * (spot(i) * (1 + erf(d * 0.7071067811865476)) -
                     strike(i) * exp(-0.02 * years(i)) * (1 + erf((d - spread) * 0.7071067811865476)));
  ]])
end

local function mandelbrot(counts, limit)
  kp.parallel_for(kp.mdrange { counts:extent(0), counts:extent(1) }, { counts = counts, limit = limit }, [[
    f64 a = -2 + 2.5 * j / extent(counts, 1), b = -1.25 + 2.5 * i / extent(counts, 0), x = 0, y = 0;
    i32 n = 0;
    for (; n < limit && x * x + y * y <= 4; n++) {
      f64 next = x * x - y * y + a;
      y = 2 * x * y + b;
      x = next;
    }
    counts(i, j) = n;
  ]])
end

local function gravity(x, y, z, mass, pull)
  kp.parallel_for(#x, { x = x, y = y, z = z, mass = mass, pull = pull }, [[
    f64 ax = 0, ay = 0, az = 0;
    for (i64 k = 0; k < extent(x, 0); k++) {
      f64 dx = x(k) - x(i), dy = y(k) - y(i), dz = z(k) - z(i), r2 = dx * dx + dy * dy + dz * dz + 1e-4;
      f64 weight = mass(k) / (r2 * sqrt(r2));
      ax += weight * dx, ay += weight * dy, az += weight * dz;
    }
    pull(0, i) = ax, pull(1, i) = ay, pull(2, i) = az;
  ]])
end

local function spmv(ptr, col, val, x, y)
  kp.parallel_for(#y, { ptr = ptr, col = col, val = val, x = x, y = y }, [[
    f64 s = 0;
    for (i64 k = ptr(i); k < ptr(i + 1); k++) s += val(k) * x(col(k));
    y(i) = s;
  ]])
end

return heat, black_scholes, mandelbrot, gravity, spmv
""")
