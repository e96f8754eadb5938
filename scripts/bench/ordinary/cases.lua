-- Kernels as people first write them: one string on a range, with no constant, team or option.
-- peer.lua gives the same strings to C and to Kokkos, so each must be valid there too.

---@class bench.Case
---@field name string
---@field views table<string, any[]> the type and the extents
---@field values table<string, string>? a view's element at the flat index `i`, if not the usual one
---@field scalars table<string, number>?
---@field box integer[][] the bounds of `i`, `j` and `k`
---@field body string
---@field out string? the view that gives the checksum. Without one, the body finds `least` and `where`
---@field calls integer? in one timing
---@field tolerance number? between checksums, since the peers fuse products and have other maths functions

local N = 1 << 20

---@type bench.Case[]
local cases = {
  { name = "equation_of_state", calls = 20, box = { { 0, N // 8 } }, out = "p", scalars = { gamma = 1.4, cold = 0.05 },
    views = { p = { "f64", N // 8 }, rho = { "f64", N // 8 }, e = { "f64", N // 8 + 1 } },
    body = "p(i) = cold + (gamma - 1) * rho(i) * 0.5 * (e(i) + e(i + 1));" },

  { name = "periodic_diffusion", calls = 3, box = { { 0, 960 }, { 0, 960 } }, out = "v",
    views = { u = { "f64", 960, 960 }, v = { "f64", 960, 960 } }, scalars = { n = 960, rate = 0.2 }, body = [[
      f64 around = u((i - 1 + n) % n, j) + u((i + 1) % n, j) + u(i, (j - 1 + n) % n) + u(i, (j + 1) % n);
      v(i, j) = u(i, j) + rate * (around - 4 * u(i, j));]] },

  { name = "lattice_boltzmann", calls = 2, box = { { 1, 499 }, { 1, 499 } }, out = "to",
    views = { from = { "f64", 9, 500, 500 }, to = { "f64", 9, 500, 500 } }, scalars = { tau = 0.8 }, body = [[
      const int ex[9] = {-1, -1, -1, 0, 0, 0, 1, 1, 1}, ey[9] = {-1, 0, 1, -1, 0, 1, -1, 0, 1};
      const f64 share[9] = {1, 4, 1, 4, 16, 4, 1, 4, 1};
      f64 f[9], mass = 0, px = 0, py = 0;
      for (int d = 0; d < 9; d++) {
        f[d] = from(d, i - ex[d], j - ey[d]);
        mass += f[d]; px += ex[d] * f[d]; py += ey[d] * f[d];
      }
      f64 vx = px / mass, vy = py / mass, omega = 1 / tau;
      for (int d = 0; d < 9; d++) {
        f64 along = ex[d] * vx + ey[d] * vy;
        f64 rest = share[d] / 36 * mass * (1 + 3 * along + 4.5 * along * along - 1.5 * (vx * vx + vy * vy));
        to(d, i, j) = f[d] - omega * (f[d] - rest);
      }]] },

  { name = "matrix_product", box = { { 0, 360 }, { 0, 360 } }, out = "c", scalars = { n = 360 },
    views = { a = { "f64", 360, 360 }, b = { "f64", 360, 360 }, c = { "f64", 360, 360 } },
    body = "f64 sum = 0; for (int k = 0; k < n; k++) sum += a(i, k) * b(k, j); c(i, j) = sum;" },

  { name = "least_element", calls = 5, box = { { 0, N } }, views = { x = { "f64", N } },
    values = { x = "0.5 + (i * 7919 + 12345) % 2000003 / 2000003.0" },
    body = "if (x(i) < least) { least = x(i); where = i; }" },

  { name = "julia_set", box = { { 0, 400 }, { 0, 400 } }, out = "image", tolerance = 5e-3,
    views = { image = { "i32", 400, 400 } }, scalars = { limit = 256 }, body = [[
      f32 re = j * 0.0075f - 1.5f, im = i * 0.005f - 1;
      int count = 0;
      for (; count < limit && re * re + im * im <= 4; count++) {
        f32 next = re * re - im * im - 0.8f;
        im = 2 * re * im + 0.156f;
        re = next;
      }
      image(i, j) = count;]] },

  { name = "lennard_jones", box = { { 0, 30000 } }, out = "force", tolerance = 1e-7,
    views = { at = { "f64", 30000, 3 }, force = { "f64", 30000, 3 }, list = { "i32", 30000, 40 } },
    values = { list = "(i / 40 + 1 + i % 40 * (i % 40) * 5) % 30000" }, scalars = { count = 40, cutoff = 1.4 },
    body = [[
      f64 sum[3] = {100, 100, 100};
      for (int n = 0; n < count; n++) {
        f64 d[3], r2 = 0.6;
        for (int c = 0; c < 3; c++) { d[c] = at(i, c) - at(list(i, n), c); r2 += d[c] * d[c]; }
        if (r2 > cutoff) continue;
        f64 inverse = 1 / r2, sixth = inverse * inverse * inverse;
        for (int c = 0; c < 3; c++) sum[c] += 24 * inverse * sixth * (2 * sixth - 1) * d[c];
      }
      for (int c = 0; c < 3; c++) force(i, c) = sum[c];]] },

  { name = "cloud_in_cell", box = { { 0, N } }, out = "grid", scalars = { cells = 16000 },
    views = { x = { "f64", N }, grid = { "f64", 16001 } }, body = [[
      f64 place = (x(i) - 0.5) * cells;
      i64 cell = (i64)place;
      atomic_add(&grid(cell), cell + 1 - place);
      atomic_add(&grid(cell + 1), place - cell);]] },

  { name = "box_blur", box = { { 2, 1022 }, { 2, 1598 } }, out = "soft", scalars = { radius = 2 },
    views = { sharp = { "u8", 1024, 1600 }, soft = { "u8", 1024, 1600 } }, body = [[
      int sum = 0, side = 2 * radius + 1;
      for (int di = -radius; di <= radius; di++)
        for (int dj = -radius; dj <= radius; dj++) sum += sharp(i + di, j + dj);
      soft(i, j) = sum / (side * side);]] },

  { name = "thomas_solver", calls = 2, box = { { 0, 4000 } }, out = "u", scalars = { n = 120 },
    views = { diagonal = { "f64", 120, 4000 }, rhs = { "f64", 120, 4000 }, pivot = { "f64", 120, 4000 },
      u = { "f64", 120, 4000 } }, body = [[
      pivot(0, i) = 2 + diagonal(0, i);
      u(0, i) = rhs(0, i);
      for (int row = 1; row < n; row++) {
        f64 factor = 1 / pivot(row - 1, i);
        pivot(row, i) = 2 + diagonal(row, i) - factor;
        u(row, i) = rhs(row, i) + factor * u(row - 1, i);
      }
      u(n - 1, i) /= pivot(n - 1, i);
      for (int row = n - 2; row >= 0; row--) u(row, i) = (u(row, i) + u(row + 1, i)) / pivot(row, i);]] },

  { name = "kepler_newton", box = { { 0, 100000 } }, out = "anomaly",
    views = { mean = { "f64", 100000 }, e = { "f64", 100000 }, anomaly = { "f64", 100000 } },
    values = { e = "i * 613 % 1000 * 0.0009" }, body = [[
      f64 guess = mean(i);
      for (int tries = 0; tries < 40; tries++) {
        f64 miss = guess - e(i) * sin(guess) - mean(i);
        if (fabs(miss) < 1e-12) break;
        guess -= miss / (1 - e(i) * cos(guess));
      }
      anomaly(i) = guess;]] },

  { name = "interpolation", box = { { 0, N // 4 } }, out = "y", scalars = { n = 3000 },
    views = { knot = { "f64", 3000 }, height = { "f64", 3000 }, x = { "f64", N // 4 }, y = { "f64", N // 4 } },
    values = { knot = "0.45 + i * 1e-4 + i * i * 1e-7" }, body = [[
      int left = 0, right = n - 1;
      while (left + 1 < right) {
        int middle = left + (right - left) / 2;
        if (knot(middle) <= x(i)) left = middle; else right = middle;
      }
      f64 t = (x(i) - knot(left)) / (knot(right) - knot(left));
      y(i) = (1 - t) * height(left) + t * height(right);]] },

  { name = "multigrid_refine", box = { { 0, 95 }, { 0, 95 }, { 0, 95 } }, out = "fine",
    views = { fine = { "f64", 95, 95, 95 }, coarse = { "f64", 48, 48, 48 } }, body = [[
      f64 sum = 0;
      for (int di = 0; di <= 1; di++)
        for (int dj = 0; dj <= 1; dj++)
          for (int dk = 0; dk <= 1; dk++) sum += coarse((i + di) / 2, (j + dj) / 2, (k + dk) / 2);
      fine(i, j, k) = 0.125 * sum;]] },

  { name = "fir_filter", box = { { 0, N // 4 } }, out = "y", tolerance = 1e-5, scalars = { taps = 64 },
    views = { x = { "f32", N // 4 + 64 }, h = { "f32", 64 }, y = { "f32", N // 4 } },
    body = "f32 s = 0; for (int k = 0; k < taps; k++) s += h(k) * x(i + k); y(i) = s;" },

  { name = "game_of_life", box = { { 0, 1024 }, { 0, 1024 } }, out = "b", scalars = { n = 1024 },
    views = { a = { "u8", 1024, 1024 }, b = { "u8", 1024, 1024 } }, values = { a = "i * 7919 % 1009 % 2" }, body = [[
      int live = 0;
      for (int di = -1; di <= 1; di++)
        for (int dj = -1; dj <= 1; dj++)
          if (di || dj) live += a((i + di + n) % n, (j + dj + n) % n);
      b(i, j) = live == 3 || (live == 2 && a(i, j));]] },

  { name = "kmeans_assign", box = { { 0, 65536 } }, out = "label", scalars = { m = 16, d = 4 },
    views = { x = { "f64", 65536, 4 }, c = { "f64", 16, 4 }, label = { "i32", 65536 } }, body = [[
      f64 best = 1e300;
      int which = 0;
      for (int k = 0; k < m; k++) {
        f64 s = 0;
        for (int e = 0; e < d; e++) { f64 t = x(i, e) - c(k, e); s += t * t; }
        if (s < best) { best = s; which = k; }
      }
      label(i) = which;]] },

  { name = "lorenz_midpoint", box = { { 0, 4096 } }, out = "o", scalars = { steps = 200, h = 0.001 },
    views = { x = { "f64", 4096 }, y = { "f64", 4096 }, z = { "f64", 4096 }, o = { "f64", 4096 } }, body = [[
      f64 u[3] = {x(i), y(i), z(i)};
      for (i64 s = 0; s < steps; s++) {
        f64 k[3] = {10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8. / 3 * u[2]}, m[3];
        for (int d = 0; d < 3; d++) m[d] = u[d] + 0.5 * h * k[d];
        u[0] += h * 10 * (m[1] - m[0]);
        u[1] += h * (m[0] * (28 - m[2]) - m[1]);
        u[2] += h * (m[0] * m[1] - 8. / 3 * m[2]);
      }
      o(i) = u[0] + u[1] + u[2];]] },

  { name = "gravity", box = { { 0, 2048 } }, out = "a", tolerance = 1e-5, scalars = { n = 2048 },
    views = { p = { "f32", 2048, 3 }, m = { "f32", 2048 }, a = { "f32", 2048, 3 } }, body = [[
      f32 ax = 0, ay = 0, az = 0;
      for (i64 k = 0; k < n; k++) {
        if (k == i) continue;
        f32 dx = p(k, 0) - p(i, 0), dy = p(k, 1) - p(i, 1), dz = p(k, 2) - p(i, 2);
        f32 r2 = dx * dx + dy * dy + dz * dz + 0.01f, w = m(k) / (r2 * sqrtf(r2));
        ax += w * dx; ay += w * dy; az += w * dz;
      }
      a(i, 0) = ax + 5000; a(i, 1) = ay; a(i, 2) = az;]] },

  { name = "matrix_vector", calls = 2, box = { { 0, 1000 } }, out = "y", scalars = { n = 1000 },
    views = { a = { "f64", 1000, 1000 }, x = { "f64", 1000 }, y = { "f64", 1000 } },
    body = "f64 s = 0; for (i64 k = 0; k < n; k++) s += a(i, k) * x(k); y(i) = s;" },

  { name = "upwind", calls = 2, box = { { 0, 700 }, { 0, 700 } }, out = "w", scalars = { n = 700, dt = 0.1 },
    views = { u = { "f64", 700, 700 }, v = { "f64", 700, 700 }, w = { "f64", 700, 700 } }, body = [[
      i64 l = j == 0 ? 0 : j - 1, r = j == n - 1 ? j : j + 1, up = i > 0 ? i - 1 : n - 1;
      f64 speed = v(i, j) - 1;
      if (speed > 0) w(i, j) = u(i, j) - dt * speed * (u(i, j) - u(i, l)) + u(up, j);
      else w(i, j) = u(i, j) - dt * speed * (u(i, r) - u(i, j));]] },

  { name = "collatz", box = { { 1, 30000 } }, out = "s", views = { s = { "i32", 30000 } }, body = [[
      i64 v = i;
      int steps = 0;
      while (v != 1) { v = v % 2 == 0 ? v / 2 : 3 * v + 1; steps++; }
      s(i) = steps;]] },

  { name = "binomial_option", box = { { 0, 2048 } }, out = "o", tolerance = 1e-4,
    views = { s = { "f32", 2048 }, o = { "f32", 2048 } }, body = [[
      f32 v[65];
      for (int k = 0; k <= 64; k++) { f32 t = s(i) * expf(0.02f * (2 * k - 64)) - 1; v[k] = t > 0 ? t : 0; }
      for (int t = 63; t >= 0; t--)
        for (int k = 0; k <= t; k++) v[k] = 0.49f * v[k] + 0.509f * v[k + 1];
      o(i) = v[0];]] },

  { name = "bilinear", calls = 2, box = { { 0, 800 }, { 0, 800 } }, out = "b", tolerance = 1e-5,
    views = { a = { "f32", 512, 512 }, b = { "f32", 800, 800 } }, body = [[
      f32 y = i * 0.63f, x = j * 0.63f;
      int p = (int)y, q = (int)x;
      f32 fy = y - p, fx = x - q;
      b(i, j) = (1 - fy) * ((1 - fx) * a(p, q) + fx * a(p, q + 1))
              + fy * ((1 - fx) * a(p + 1, q) + fx * a(p + 1, q + 1));]] },
}

for _, case in ipairs(cases) do
  case.calls, case.scalars, case.values = case.calls or 1, case.scalars or {}, case.values or {}
  for name, view in pairs(case.views) do
    local usual = view[1]:find "^f" and "0.5 + i * 7919 % 100003 / 100003.0" or "i * 7919 % 1009 % 256"
    case.values[name] = case.values[name] or usual
  end
end

return cases
