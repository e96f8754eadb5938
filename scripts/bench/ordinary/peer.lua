-- Writes the ordinary kernels as a program in C with OpenMP, or in Kokkos, that does what kernels.lua does.
--   lua5.4 peer.lua c|kokkos FILE
-- Extents and scalars reach the kernels at run time, as in an application.
local here = arg[0]:match "(.*)/" or "."
local lines = {}

---@param format string
local function say(format, ...) lines[#lines + 1] = format:format(...) end

local INDICES = { "i", "j", "k" }

---@class bench.Peer
---@field opening string
---@field start string of `main`
---@field view fun(name: string, element: string, extents: string[]) declares it, and NAME_data
---@field launch fun(case: bench.Case) a search leaves its checksum in `result`

---@type bench.Peer
local c = {
  opening = [[
#include "scripts/bench/arrays.h"
#define atomic_add(to, value) do { _Pragma("omp atomic") *(to) += (value); } while (0)]],
  start = "",
  view = function(name, element, extents)
    local offset = "(i64)(i)"
    for d = 2, #extents do offset = ("(%s) * %s + (%s)"):format(offset, extents[d], INDICES[d]) end
    say("%s *restrict %s_data = allocate(%s_size, sizeof(%s));", element, name, name, element)
    say("#undef %s\n#define %s(%s) %s_data[%s]", name, name, table.concat(INDICES, ", ", 1, #extents), name, offset)
  end,
  launch = function(case)
    if not case.out then say "f64 best = INFINITY;" end
    say "#pragma omp parallel\n{"
    if not case.out then say "f64 least = INFINITY;\ni64 where = 0;" end
    say "#pragma omp for nowait"
    for d, range in ipairs(case.box) do
      say("for (i64 %s = %d; %s < end%d; %s++)", INDICES[d], range[1], INDICES[d], d, INDICES[d])
    end
    say("{\n%s\n}", case.body)
    if not case.out then say "#pragma omp critical\nif (least < best) best = least, result = least + where;" end
    say "}"
  end,
}

---@type bench.Peer
local kokkos = {
  opening = "#include <Kokkos_Core.hpp>\nusing Kokkos::atomic_add;",
  start = "Kokkos::ScopeGuard guard(count, names);",
  view = function(name, element, extents)
    say('Kokkos::View<%s %s> %s("%s", %s);', element, ("*"):rep(#extents), name, name, table.concat(extents, ", "))
    say("%s *%s_data = %s.data();", element, name, name)
  end,
  launch = function(case)
    local starts, ends, indices = {}, {}, {}
    for d, range in ipairs(case.box) do starts[d], ends[d], indices[d] = range[1], "end" .. d, "i64 " .. INDICES[d] end
    local from, to, parameters = table.concat(starts, ", "), table.concat(ends, ", "), table.concat(indices, ", ")
    local policy = #starts == 1 and ("Kokkos::RangePolicy<Kokkos::IndexType<i64>>(%s, %s)"):format(from, to)
      or ("Kokkos::MDRangePolicy<Kokkos::Rank<%d>, Kokkos::IndexType<i64>>({%s}, {%s})"):format(#starts, from, to)
    if case.out then return say("Kokkos::parallel_for(%s, [=](%s) {\n%s\n});", policy, parameters, case.body) end
    say "Kokkos::ValLocScalar<f64, i64> best;"
    say("Kokkos::parallel_reduce(%s, [=](%s, Kokkos::ValLocScalar<f64, i64> &found) {", policy, parameters)
    say("f64 &least = found.val;\ni64 &where = found.loc;\n%s\n}, Kokkos::MinLoc<f64, i64>(best));", case.body)
    say "result = best.val + best.loc;"
  end,
}

local peer = assert(({ c = c, kokkos = kokkos })[arg[1]], "the peer is c or kokkos")

---@param case bench.Case
local function declare(case)
  for d, range in ipairs(case.box) do say("const i64 end%d = whole(%d);", d, range[2]) end
  for name, value in pairs(case.scalars) do
    say(math.type(value) == "integer" and "const i64 %s = whole(%d);" or "const f64 %s = real(%.17g);", name, value)
  end
  for name, view in pairs(case.views) do
    local extents = {}
    for d = 1, #view - 1 do
      extents[d] = ("%s_extent%d"):format(name, d)
      say("const i64 %s = whole(%d);", extents[d], view[d + 1])
    end
    say("const i64 %s_size = %s;", name, table.concat(extents, " * "))
    peer.view(name, view[1], extents)
    say("#pragma omp parallel for\nfor (i64 i = 0; i < %s_size; i++) %s_data[i] = %s;", name, name, case.values[name])
  end
end

---@param case bench.Case
local function define(case)
  say("static void %s(void) {\nf64 result = 0, times[7];", case.name)
  declare(case)
  say "for (int timing = -1; timing < 7; timing++) {\nf64 began = omp_get_wtime();"
  say("for (int call = 0; call < (timing < 0 ? 10 : %d); call++) {", case.calls)
  peer.launch(case)
  say("}\nif (timing >= 0) times[timing] = (omp_get_wtime() - began) / %d;\n}", case.calls)
  if case.out then
    say("for (i64 i = 0; i < %s_size; i++) result += (f64)%s_data[i] * (1 + i %% 3);", case.out, case.out)
  end
  say('qsort(times, 7, sizeof *times, ascending);\nprintf("%s %%.6e %%.12e\\n", times[3], result);\n}', case.name)
end

say("%s", peer.opening)
for _, header in ipairs { "math", "omp", "stdint", "stdio", "stdlib", "string" } do say("#include <%s.h>", header) end
say [[
typedef double f64;
typedef float f32;
typedef int64_t i64;
typedef int32_t i32;
typedef uint8_t u8;
static i64 whole(i64 value) { volatile i64 hidden = value; return hidden; }
static f64 real(f64 value) { volatile f64 hidden = value; return hidden; }
static int ascending(const void *a, const void *b) { return (*(f64 *)a > *(f64 *)b) - (*(f64 *)a < *(f64 *)b); }]]
local cases = dofile(here .. "/cases.lua")
for _, case in ipairs(cases) do define(case) end
say("int main(int count, char **names) {\n%s\nfor (int n = 1; n < count; n++) {", peer.start)
for _, case in ipairs(cases) do say('if (strcmp(names[n], "%s") == 0) %s();', case.name, case.name) end
say "}\n}"

local file <close> = assert(io.open(arg[2], "w"))
assert(file:write(table.concat(lines, "\n"), "\n"))
