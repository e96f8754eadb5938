-- Bodies at the edges of what the vectoriser takes apart. Each must give the bits of a copy of itself that an assertion
-- keeps in order. `x` holds reals from -1 to 1, `c` counts from 0 to 4, and `y` takes the result.
local guard = require "spec.support.random_body.guard"
local kp = require "kpar"

local N = 1100 -- so that a block has whole rounds, and the last a tail
local LOOP = "f64 s = 0; for (int k = 0; k < c(i); k++) s += x(k); "

local cases = {}

cases.variables = {
  "for (int j = i, last = j + 3; j < last && j < n; j++) y(i) += x(j);",
  "for (int a = 0, b = i + a; a < m; a++) y(i) += b + (b < 40);",
  "int *p = (int[]){ i, c(i) }; " .. LOOP .. "y(i) = s + p[0] + p[1];",
  "const i64 *p = &i; " .. LOOP .. "y(i) = s + *p;",
  "i64 a = i * c(i); uintptr_t p = (uintptr_t)&a; " .. LOOP .. "y(i) = s + *(i64 *)p;",
  "int a = i; typeof(a) b = i + 1; " .. LOOP .. "y(i) = s + b;",
  "const f64 (*row)[m] = (const void *)&x(0); if (c(i) > 2) return; int w = m; const f64 (*p)[w] = (const void *)row; "
    .. LOOP .. "y(i) = s + p[1][1];",
  "f64 t[2] = { x(i), 0 }; " .. LOOP .. "int whole = t[0]; y(i) = whole;",
  "y(i) = 1; if (c(i) > 1) { int whole = x(i); y(i) = whole; } y(i) *= (i + 1) % n;",
  "if (c(i) > 1) { c128 z = x(i); f16 h = x(i); y(i) = creal(z * z) + h; } y(i) *= (i + 1) % n;",
  "c64 z = i; f16 h = i; bool odd = c(i) & 1; " .. LOOP .. "y(i) = s + creal(z) + h + odd;",
  { kp.let("w", "m + 1"), "const i64 *p = &w; " .. LOOP .. "y(i) = s + *p;" },
  { kp.seq("q", "c(i)") { reduce = kp.sum("bins", "f64", 2), "bins[q & 1] += x(q);" },
    LOOP .. "y(i) = s + bins[0] - bins(1);" },
}

cases.splits = {
  "int k = i; again: if (k < 500) { k += 100; goto again; } y(i) = k + (i + 1) % n;",
  "enum { EDGE = 40 }; typedef int whole; y(i) = (i < EDGE) + ((whole)i + 1) % n;",
  "view1_f64 v = x; y(i) = x((i + 1) % extent(v, 0));",
  "y(i) = (i + 1) % n; if (c(i) > 4) y(i) = i < (1 << K);",
  "if (c(i) > 9) { for (int k = 0; k < m; k++) y(i) += k; int far = m; y(i) += x(far); } y(i) += x((i + 1) % n);",
  "y(i) = x(i) * ({ f64 s = 0; for (int k = 0; k < 3; k++) s += x((i + k) % n); s; }) * max(x(i), "
    .. "({ f64 s = 0; for (int k = 0; k < 3; k++) s += k; s; }));",
  "y(i) = (i - 500) % (m + 13) + (i - 500) / (m + 13) + ((i - 500) & (m + 28)) + (c(i) > 4 ? i % (m - 3) : 0) + "
    .. "(i + 9) % (m - 23) + i / (m - 4) + (i + 2147483000) % (m + 2147483100) + (int)(i + 2147483000);",
  "y(i) = (c(i) ? (i + 7 < n ? x(i + 7) : 0) + (i >= 40 ? x(i - 40) : 0) : c(i) > 4 ? x(n) + x(-1) : 1) + i % n;",
  "if (c(i) > 4) { int q = n / (m - 3); for (int k = 0; k < q; k++) y(i) += x(n + k); } "
    .. "else y(i) = c(i) ? 9 / c(i) : 0;",
}

local function elements(view)
  return string.pack(("d"):rep(#view), table.unpack(view:totable()))
end

local function run(args, ...)
  args.y:fill(0)
  kp.parallel_for(N, args, { ... })
  return elements(args.y)
end

-- Raises an error unless each case of the group agrees. `x` ends at a guard page.
local function check(group, only)
  local args = { x = guard("x", "f64", N, "end"), c = kp.view("i32", N), y = kp.view("f64", N), n = N, m = 3,
    K = kp.const(40) }
  math.randomseed(1)
  for e = 0, N - 1 do args.x[e], args.c[e] = 2 * math.random() - 1, math.random(0, 4) end
  for number, body in ipairs(cases[group]) do
    if not only or only == number then
      assert(run(args, body) == run(args, "assert(n);", body), ("case %d of the %s differs"):format(number, group))
    end
  end
end

return check
