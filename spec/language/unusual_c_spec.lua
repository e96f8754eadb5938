-- Unusual C runs, whether or not the front end understands it.
local kp = require "kpar"
local nests = require "spec.support.nests"

-- Each case is { statements, header }, and sets `r` to 7 given that `one` is 1 and `x` holds 1, 2, 3, 4.
local everywhere = {
  { "int (*p)[2][2], t[2][2] = { { 1, 2 }, { 3, 7 } }; p = &t; r = (*p)[one][one];" },
  { "r = (*pick(one))(6);",
    "static int up(int k) { return k + 1; } static int (*pick(int k))(int) { return k ? up : 0; }" },
  { "typedef int T; { T T = 3; r = T * T - 2; }" },
  { "struct tag { int tag; } tag = { 7 }; goto tag; tag: r = tag.tag;" },
  { "bits b = { 3, -1, 1 }; b.a += 12; r = b.a + b.b + b.c;",
    "typedef struct { u32 a : 3; int b : 2, : 0; u8 c : 1; } bits;" },
  { "struct { union { int a; u32 b; }; struct { int c; }; } s; s.b = 3; s.c = 4; r = s.a + s.c;" },
  { "r = sizeof(packed) - 2;", "typedef struct __attribute__((packed)) { char c; f64 d; } packed;" },
  { "char t[sizeof(tight) == 10 ? 7 : 1]; r = sizeof t;",
    "#pragma pack(push, 2)\ntypedef struct { char c; f64 d; } tight;\n#pragma pack(pop)" },
  { "r = sizeof(wide) - 25;", "typedef struct { char c __attribute__((aligned(32))); } wide;" },
  { "r = BIG >> 40;", "enum { SMALL = -1, BIG = 7L << 40, };" },
  { "int k = 7; r = 0; switch (k % 4) { case 0: do { r++; case 3: r++; case 2: r++; case 1: r++; "
    .. "} while ((k -= 4) > 0); }" },
  { "r = 0; for (int k = 0; k < 7; k++) r++; goto after; after:;" },
  { "r = 0; if (one) if (!one) r = 1; else r = 7;" },
  { "int a = 3, b = 4; r = a+++b; r -= - -a - 4;" },
  { "r = sizeof \"a\" \"b\\0\\x41\\101\\n\" + '\\0' + 0 * 'ab';" },
  { "r = sizeof(L\"a\") - 1 + 0 * L'a' + 0 * sizeof u8\"\\u00e9\";" },
  { "r = 0x1.cp2f + 0b0 + 00 + 0e0 + 0ULL + 0llu;" },
  { "int t<:2:> = <% 1, 7 %>; r = t<:1:>;" },
  { "static const f64 t[] = { 1, 7 }; r = t[one];" },
  { "volatile int k = 3; register int m = 4; r = k + m;" },
  { "long unsigned long int const k = 3; short signed m = 4; r = k + m;" },
  { "r = (__int128)7 << 70 >> 70;" },
  { "r = __builtin_popcount(127 * one) + __builtin_expect(0, 0);" },
  { "r = seven();", "static inline __attribute__((always_inline, const)) int seven(void) { return 7; };;" },
  { "r = 0;\n#pragma unroll\nfor (int k = 0; k < 7; k++) r++;" },
  { "r = 0; _Pragma(\"unroll 2\") for (int k = 0; k < 7; k++) r++;" },
  { "r = 7 + __LINE__ - __LINE__ + 0 * sizeof __FILE__ + 0 * sizeof __func__;" },
  { "r = __COUNTER__; r = __COUNTER__ - r + 6;" },
  { "#ifdef KPAR_GPU\nr = __popc(127 * one);\n#else\nr = __builtin_popcount(127 * one);\n#endif" },
  { "r = SHARED(7);", "#ifdef __CUDACC__\n#define BOTH __host__ __device__\n#else\n#define BOTH\n#endif\n"
    .. "BOTH static inline int SHARED(int k) { return k; }" },
  { "r = guarded();", '#ifdef __cplusplus\nextern "C" {\n#endif\nstatic int guarded(void) { return 7; }\n'
    .. "#ifdef __cplusplus\n}\n#endif" },
  { "r = 0;\n#ifdef __NO_SUCH_CHIP__\nif (one) {\n#else\nwhile (r < 7) {\n#endif\nr++; }" },
  { "r = 3\n#ifndef __NO_SUCH_CHIP__\n+ x(3)\n#endif\n;" },
  { "r = 7; (void)sizeof x(9); (void)(0 && x(1) / 0.0);" },
  { "const f64 h = -0.5 * one; int k = h, m = 0; m += h; "
    .. "r = 7 + signbit((f64)(i64)h) + signbit(1.0 * k) + signbit(1.0 * m);" },
  { "r = sizeof(int) == 4 ? x(2) + x(3) : x(0);" },
}

local on_cpu = {
  { "f64 t[one + 6]; r = sizeof t / sizeof *t;" },
  { "f64 (*rows)[one + 1] = (f64 (*)[one + 1])&x(0); r = rows[1][0] + rows[1][1];" },
  { "r = corner(2, (const f64 (*)[2])&x(0)) + 3;",
    "static f64 corner(int n, const f64 m[static n][n]) { return m[n - 1][n - 1]; }" },
  { "r = sizeof(open_ended) - 1;", "typedef struct { i64 n; f64 rest[]; } open_ended;" },
  { "f64 h\u{e9} = 3, a$b = 4; r = h\u{e9} + a$b; // \u{3c0}" },
  { "r = old(3, 4.0);", "static f64 old(a, b) int a; f64 b; { return a + b; }" },
  { "r = 0; switch (one) { case 0 ... 5: r = 7; }" },
  { "int t[9] = { [0 ... 8] = 7 }; r = t[one];" },
  { "__label__ done; void *to = &&done; r = 7; goto *to; r = 0; done:;" },
  { "r = one - 1 ?: 7;" },
  { "_Alignas(64) char t[1]; _Static_assert(_Alignof(f64) == 8, \"f64\"); r = 7 + (uintptr_t)t % 64;" },
  { "_Atomic int k = 6; k++; r = k;" },
  { "static _Thread_local int k; k = 7; r = k;" },
  { "counter = 6; r = ++counter;", "int counter; extern int counter;" },
  { "long double k = 7.0L * one; r = k;" },
  { "_Complex double z = 7 + 2.0i; r = __real__ z;" },
  { "pair v = { x(2), x(3) }; v += v; r = (v[0] + v[1]) / 2;", "typedef f64 pair __attribute__((vector_size(16)));" },
  { "r = __builtin_choose_expr(__builtin_types_compatible_p(typeof(x(0)), f64), 7, 0);" },
  { "int k; r = __builtin_add_overflow(INT_MAX, one, &k) + __builtin_offsetof(struct { short a[3], b; }, b);" },
  { "f64 *t = __builtin_alloca(8); *t = 7; __builtin_prefetch(&x(0)); r = *t;" },
  { "r = 0;\n#pragma omp simd reduction(+ : r)\nfor (int k = 2; k < 4; k++) r += x(k);" },
  { "r = 0;\n#pragma GCC unroll STEPS\nfor (int k = 0; k < 7; k++) r++;", "enum { STEPS = 2 };" },
  { "extern int atoi(const char *); r = atoi(\"7\");" },
  { "r = length(\"seven..\");", 'extern size_t length(const char *) __asm__("strlen");' },
  { "r = __extension__ ({ __typeof__(one) k = 7; k; }); switch (one) { case 1: __attribute__((fallthrough)); "
    .. "default:; }" },
  { "void *p = (void *)&x(0); r = *(f64 *)(p + 24) + 3;" },
  { "struct {} none; int zero[0]; r = 7 + sizeof none + sizeof zero;" },
  { "r = ((union number)7.0).real;", "union number { f64 real; int whole; };" },
}

local with_headers = {
  { "r = sqrt(49.0f) + fabs(0 * x(0)) + (fpclassify(x(0)) != FP_NORMAL);", "#include <math.h>\n#include <float.h>" },
  { "r = sqrt(49 * x(0));", "#include <tgmath.h>" },
  { "div_t d = div(23, 5); int *p = malloc(sizeof *p); *p = abs(-d.quot); r = *p + d.rem; free(p);",
    "#include <stdlib.h>" },
  { "f64 t[] = { 9, 7, 8 }; qsort(t, 3, sizeof *t, order); r = *t;",
    "#include <stdlib.h>\nstatic int order(const void *a, const void *b) { return *(const f64 *)a - *(const f64 *)b; "
      .. "}" },
  { "char t[32]; FILE *to = stderr; r = snprintf(t, sizeof t, \"%\" PRId64 \"%s\", one, \"second\") + !to;",
    "#include <stdio.h>\n#include <inttypes.h>" },
  { "bool b = true; uint_fast8_t k = UINT8_C(2); r = b + k + offsetof(struct { int a; int b; "
    .. "}, b) + (SHRT_MAX != 32767);",
    "#include <stdbool.h>\n#include <stdint.h>\n#include <stddef.h>\n#include <limits.h>" },
  { "double complex z = 3 + 4 * I; r = cabs(z) + cimag(conj(z)) + 6;", "#include <complex.h>" },
  { "errno = 0; struct timespec t; r = 6 + !!isdigit('1') + clock_gettime(CLOCK_MONOTONIC, &t) + errno;",
    "#include <errno.h>\n#include <ctype.h>\n#include <time.h>" },
  { "atomic_int k = 3; atomic_fetch_add(&k, 4); alignas(16) int m = k; r = one and m ? m : 0;",
    "#include <stdatomic.h>\n#include <stdalign.h>\n#include <iso646.h>" },
  { "static_assert(sizeof(int) == 4, \"int\"); assert(one); r = strlen(\"seven..\");",
    "#include <assert.h>\n#include <string.h>" },
  { "r = MAX(x(0), 7);", "#define _GNU_SOURCE\n#include <sys/param.h>" },
  { "#ifdef __SSE2__\n__m128d v = _mm_loadu_pd(&x(2)); r = _mm_cvtsd_f64(_mm_add_sd(v, _mm_unpackhi_pd(v, v)));\n"
    .. "#else\nr = 7;\n#endif", "#ifdef __SSE2__\n#include <emmintrin.h>\n#endif" },
}

local function check(cases)
  local results, body = kp.view("f64", #cases), { header = {} }
  for c, case in ipairs(cases) do
    body[c] = ("f64 r; {\n%s\n} results(%d) = r;"):format(case[1], c - 1)
    body.header[#body.header + 1] = case[2]
  end
  kp.parallel_for(1, { results = results, one = 1, x = kp.from("f64", { 1, 2, 3, 4 }) }, body)
  for c, case in ipairs(cases) do assert.equal(7, results[c - 1], case[1]) end
end

describe("unusual C", function()
  it("runs on every space", function() check(everywhere) end)
  if nests.on_gpu then return end

  it("runs on a CPU with the compiler's extensions", function() check(on_cpu) end)

  for _, case in ipairs(with_headers) do
    it("runs on a CPU with " .. case[2]:match "<.->", function() check { case } end)
  end
end)
