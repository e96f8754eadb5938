-- Where the fuzzer starts from: some inputs for each harness. Run with a harness and a folder, it writes them there.
local function npy(version, header, data)
  return "\x93NUMPY" .. string.char(version, 0) .. string.pack(version == 1 and "<s2" or "<s4", header .. "\n") .. data
end

local seeds = {
  npy = {
    npy(1, "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 1), }", string.pack("<dd", 1, 2)),
    npy(2, "{'descr': '>i2', 'fortran_order': True, 'shape': (1, 3, 1)}", "abcdef"),
    npy(3, "{'shape': (), 'descr': '|b1', 'fortran_order': False}", "\1"),
  },
  mtx = {
    "%%MatrixMarket matrix coordinate real general\n% note\n3 4 3\n1 1 2.5\n3 4 -1e-3\n1 1 0.125D+2\n",
    "%%MatrixMarket matrix coordinate pattern symmetric\r\n99 99 2\r\n2 1\r\n99 99\r\n",
    "%%MatrixMarket matrix array integer skew-symmetric\n3 3\n1\n0\n-7\n",
    "%%MatrixMarket matrix coordinate pattern general\n1 70000 60\n" .. ("1 69000\n1 3\n1 300\n"):rep(20),
  },
  size = { "(n + 63) / 64 * N", "extent(a, 1) % -m", "team_size * vector_length", "9223372036854775807 - 0x1fUL" },
  code = {
    "@acc += x(i) * y[i]; /* sum */ // it\n@n + 1",
    "#define AT(v, ...) v(__VA_ARGS__)\n#define EACH(k) for (int k = 0; k < N; k++)\n"
      .. "@EACH(j) { AT(a, i, j) = 1; continue; }",
    "static f64 trace(view2_f32 m, const f64 *q) { return element(m, 0, 0) + *q; }\nenum e { A, B };"
      .. "@y(i) = trace(a, &x(0));",
    "#include <math.h>\n#if N > 2\ntypedef struct { T re; } z;\n#endif"
      .. "@assert(r(0) == 'a'); printf(\"%d\\n\", c(i));@extent(x, 0)",
    "@switch (n) { case 1: break; } do { p[0] = s(i) + v; } while (0); if (e) goto out; else return; out:;@x(0) > h",
    "@atomic_add(&x(c(0)), f(2)); ((f64 *)team_scratch(0))[team_rank] = 1;"
      .. "@@#pragma once\nstatic int f(int N) {\\\n return N; }",
    "typedef struct n { struct n *next; union { f64 d[2]; u32 b : 3; }; } n_t; enum { E = sizeof(n_t) << 1 };"
      .. "@n_t t[] = { [1].d = { h, 'a' }, { &t[0] } }; y(i) = (n_t){ .next = t }.next->d[E % 2];@(f64[]){ 1 }[0]",
    "#define P(a, ...) a##__VA_ARGS__ #a\n#define Q(x) P(x, 1)\n#ifdef __AVX__\n#define R y\n#elif defined(Q) > 1u\n"
      .. "#endif"
      .. '@_Pragma("unroll") R(i) = sizeof Q(L);@_Generic(h, f64: n, default: m)',
    "static f64 *(*g(int k, ...))(f64 a[static 2]); static const f64 k = 1 / sqrt(3.0), t[2] = { -k };"
      .. '@typeof(&y(0)) q = ({ void *w = &y(i); w; }); *q += n ?: k; asm("" : "+r"(q)); acc = max(acc, *q);@&s(0)',
  },
  nest = { "\0\0\0\0\0\2\2\0\0\0\0\0\0\0\1\0\1", "\1\0\0\0\0\1\20\0\0\0\0\0\0\1\0\1", "\2\0\0\0\0\1\0\1" },
}

-- Too many for the spec of the harnesses, which changes each seed a hundred times.
local function add_spellings(inputs)
  local spellings = require "spec.support.spellings"
  for _, families in ipairs { spellings.stores, spellings.loads } do
    for _, family in ipairs(families) do
      for _, spelling in ipairs(family) do
        local writer = spellings.writer {}
        local code = writer.spell(spelling, "y(i)", "h")
        table.insert(inputs, ("%s@f64 got; int yes = n;\n%s"):format(writer.headers[1], code))
      end
    end
  end
end

local harness, folder = ...
if harness == "code" then add_spellings(seeds.code) end
for s, seed in ipairs(seeds[harness] or {}) do
  local file <close> = assert(io.open(("%s/seed-%d"):format(folder, s), "wb"))
  assert(file:write(seed))
end
return seeds
