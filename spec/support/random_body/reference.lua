-- What bodies must give: their strings in plain loops, compiled by the C compiler with no optimisation.
local data = require "spec.support.random_body.data"
local scope = require "spec.support.random_body.scope"
local support = require "spec.support"

local fill = scope.fill

local PRELUDE = [[
#include <stdint.h>
#include <stdio.h>
#include <string.h>
typedef int8_t i8; typedef int16_t i16; typedef int32_t i32; typedef int64_t i64; typedef float f32;
typedef uint8_t u8; typedef uint16_t u16; typedef uint32_t u32; typedef uint64_t u64; typedef double f64;
#define MATH(name, x) _Generic(x, f32: name##f, default: name)
f64 sqrt(f64), fabs(f64), floor(f64), trunc(f64), fma(f64, f64, f64);
f32 sqrtf(f32), fabsf(f32), floorf(f32), truncf(f32), fmaf(f32, f32, f32);
#define sqrt(x) MATH(sqrt, x)(x)
#define fabs(x) MATH(fabs, x)(x)
#define floor(x) MATH(floor, x)(x)
#define trunc(x) MATH(trunc, x)(x)
#define fma(x, y, z) MATH(fma, x)(x, y, z)
#define abs(x) ((x) < 0 ? -(x) : (x))
#define min(x, y) ((x) < (y) ? (x) : (y))
#define max(x, y) ((x) > (y) ? (x) : (y))
#define atomic_add(p, x) (*(p) += (x))
#define atomic_or(p, x) (*(p) |= (x))
#define atomic_max(p, x) (*(p) = max(*(p), x))
#define element(v, k) (v)[k]
#define extent(v, d) n
#define shared(j) shared[j]
static i64 n, m, at;
static u64 sum;
static f64 total, lo;
static i32 top;
static void start(i64 rows, i64 columns) {
  n = rows, m = columns, sum = total = 0, top = INT32_MIN, lo = __builtin_inf(), at = -1;
}
static void put(const void *from, size_t bytes) { fwrite(from, 1, bytes, stdout); }
static void put_results(void) { put(&sum, 8), put(&total, 8), put(&top, 4), put(&lo, 8), put(&at, 8); }
]]

local LOOPS = {
  flat = "for (i64 i = 0; i < n; i++) $f(i, 0);",
  box = "for (i64 i = 0; i < n; i++) for (i64 j = 0; j < m; j++) $f(i, j);",
}
LOOPS.team = LOOPS.flat

local function indexing(view)
  return fill(view.rank == 1 and "#define $name(i) $name[i]" or "#define $name(i, j) $name[(i) * m + (j)]", view)
end

-- The declarations that all bodies share, the statements that read the elements, and their bytes.
local function shared()
  local lines, reads, bytes = { PRELUDE }, {}, {}
  lines[2] = fill("static const f64 h = $h;\nstatic const i8 small = $small;\n#define K ((i64)$K)", data)
  for _, name in ipairs { "earlier", table.unpack(scope.types) } do
    local fields = { name = name, T = data.formats[name] and name or "i32", count = #data.elements[name] }
    lines[#lines + 1] = fill("typedef const $T *view1_$name;\nstatic $T first_$name[$count];", fields)
    reads[#reads + 1] = fill("if (!fread(first_$name, sizeof first_$name, 1, stdin)) return 1;", fields)
    bytes[#bytes + 1] = string.pack(data.formats[fields.T]:rep(fields.count), table.unpack(data.elements[name]))
  end
  for _, view in ipairs(data.inputs) do
    lines[#lines + 1] = fill("static const $type *const $name = first_$elements;\n", view) .. indexing(view)
  end
  return table.concat(lines, "\n"), table.concat(reads, "\n"), table.concat(bytes)
end

local SHARED, READS, INPUT = shared()

local function declaration(view)
  return fill("static $type $name[sizeof first_$elements / sizeof *first_$elements];\n", view) .. indexing(view)
end

-- Bodies of one kind share all outputs but their own.
local function shared_outputs(body)
  local lines, resets, puts = {}, {}, {}
  for _, view in ipairs { table.unpack(data.outputs(body), 2) } do
    local fields = { name = view.name, T = view.type, from = view.elements, count = view.rank == 1 and "n" or "n * m" }
    lines[#lines + 1] = declaration(view)
    resets[#resets + 1] = fill("memcpy($name, first_$from, $count * sizeof($T));", fields)
    puts[#puts + 1] = fill("put($name, $count * sizeof($T));", fields)
  end
  return fill([[
$lines
static void run(void (*f)(i64, i64), i64 rows, i64 columns, void *own, const void *first, size_t bytes) {
  start(rows, columns);
  memcpy(own, first, bytes); $resets
  $loop
  put(own, bytes); $puts put_results();
}]], { lines = table.concat(lines, "\n"), resets = table.concat(resets), puts = table.concat(puts),
    loop = fill(LOOPS[body.kind], { f = "f" }) })
end

local function program(bodies)
  local parts, calls, declared = { SHARED, shared_outputs(bodies[1]) }, {}, {}
  for _, body in ipairs(bodies) do
    local own = data.outputs(body)[1]
    local fields = setmetatable({ count = select(2, data.shape(body, own)),
      indices = body.kind == "team" and "i64 league_rank, i64 unused" or "i64 i, i64 j" }, { __index = body })
    if not declared[own.name] then parts[#parts + 1] = declaration(own) end
    declared[own.name] = true
    parts[#parts + 1] = fill("$header\nstatic void body$seed($indices) { do {\n$c\n} while (0); }", fields)
    calls[#calls + 1] = fill("run(body$seed, $n, $m, $output, first_$type, $count * sizeof($type));", fields)
  end
  return ("%s\nint main(void) {\n%s\n%s\n}\n"):format(table.concat(parts, "\n"), READS, table.concat(calls, "\n"))
end

local function output_of(bodies, flags)
  local folder = support.temp_dir()
  local source, path = support.write(folder .. "/bodies.c", program(bodies)), folder .. "/bodies"
  local complaint, status = support.run { "cc", "-O0", "-ffp-contract=off", "-w", "-pipe", source, "-o", path, "-lm",
    table.unpack(flags) }
  assert(status == 0, complaint)
  local output, ending = support.run({ path }, { stdin = INPUT, stderr = folder .. "/errors" })
  assert(ending == 0, support.read(folder .. "/errors"))
  os.remove(source)
  os.remove(path)
  return output
end

-- Gives each of the bodies, which are of one kind, the field `wanted`: a list of elements for each output and result.
-- `flags` go to the compiler.
return function(bodies, flags)
  local output, at = output_of(bodies, flags), 1
  local function take(type, count)
    local elements = { string.unpack(data.formats[type]:rep(count), output, at) }
    at = table.remove(elements)
    return elements
  end
  for _, body in ipairs(bodies) do
    body.wanted = {}
    for _, view in ipairs(data.outputs(body)) do
      body.wanted[view.name] = take(view.type, select(2, data.shape(body, view)))
    end
    for _, result in ipairs(data.results) do body.wanted[result.name] = take(result.type, 1) end
  end
  assert(at == #output + 1, "the reference printed too much")
end
