-- A checked launch holds the access records against its real loads and stores, so each nest here tests the analysis.
local kp = require "kpar"
local support = require "spec.support"

describe("falsified access records", function()
  -- Gives the message of each string's launch, or "clean".
  local function outcomes(how, ...)
    local lines = { [[
      local kp = require "kpar"
      local function try(text) return select(2, pcall(kp.parallel_for, kp.team { 1, team_size = 2 },
        { x = kp.view("f64", 4), y = kp.view("f64", 4), k = 1 },
        { header = "static void set(f64 *p) { *p = 1; }", kp.scratch("s", "f64", 2), kp.private("p", "f64", 2),
          kp.per_thread { "if (team_rank) return; " .. text } })) or "clean" end]] }
    for _, text in ipairs { ... } do lines[#lines + 1] = ("print(try %q, '|')"):format(text) end
    local script = support.temp_file("wrong.lua", table.concat(lines, "\n"))
    local found = {}
    local output = support.kparlua({ "--space", "serial", "--check", script }, { env = { KPAR_TEST_RECORDS = how } })
    for message in output:gmatch "%s*(.-)\t|" do found[#found + 1] = message end
    assert.equal(select("#", ...), #found, output)
    return table.unpack(found)
  end
  local fault = "a fault in kparlua's analysis"

  it("are found by a load", function()
    local constant, written, clean = outcomes("unread", "y(0) = x(1);", "y(2) += 1;", "y(0) = sizeof x(1);")
    support.contains(constant, "wrong.lua:", "this reads 'x'", fault)
    support.contains(written, "this reads y(2)", fault)
    assert.equal("clean", clean)
  end)

  it("are found by a store", function()
    local view, scratch, private = outcomes("unwritten", "set(&y(3));", "s(1) = 1;", "p[1] = 1;")
    support.contains(view, "this writes y(3)", fault)
    support.contains(scratch, "this writes s(1)", fault)
    support.contains(private, "this writes p(1)", fault)
  end)

  it("are found by an access that is atomic, or is not", function()
    local atomic, plain = outcomes("atomic", "atomic_add(&y(1), 1);", "y(1) = 1;")
    support.contains(atomic, "this atomically", "y(1)", fault)
    support.contains(plain, "this writes y(1)", fault)
  end)

  it("are found by an index, and by a pointer where a subscript is recorded", function()
    local index, pointer = outcomes("shifted", "int j = 1; y(k % 2) = x(2 * k + j);", "set(&y(0) + 1);")
    support.contains(index, "an index of 'x' is 3, and its access record says 4", fault)
    support.contains(pointer, "this writes y(1)", fault)
  end)

  it("have a name", function() support.contains(outcomes("lost", "y(0) = 1;"), "KPAR_TEST_RECORDS", "'lost'") end)
end)

describe("access records", function()
  setup(function() kp.set_check(true) end)
  teardown(function() kp.set_check(false) end)

  -- The statements must leave 7 in x(1).
  local function follow(what, body)
    it("follow " .. what, function()
      local x = kp.view("f64", 4)
      kp.parallel_for(kp.team { 1, team_size = 2 }, { x = x, cell = kp.view("i64", 1), n = 1 }, body)
      assert.equal(7, x[1])
    end)
  end
  local keep, use = "cell(0) = (i64)&x(1);", "*(f64 *)cell(0) = 7;"

  follow("a pointer that is copied out of memory", { keep, "f64 *p; memcpy(&p, &cell(0), sizeof p); *p = 7;" })
  follow("a pointer that is a union's other member", { keep, "union { i64 u; f64 *p; } c = { cell(0) }; *c.p = 7;" })
  follow("a pointer that is set as an integer", { keep, "f64 *p; *(i64 *)&p = cell(0); *p = 7;" })
  follow("a pointer that a later statement of a loop lets go of",
    { kp.seq("k", 2) { "if (k) " .. use, keep } })
  follow("a let's pointer into an integer", { kp.let("p", "&x(1)"), "cell(0) = (i64)p;", use })
  follow("a let's array of pointers", { kp.let("rows", "(f64 *[]){ &x(0), &x(1) }"), "rows[1][0] = 7;" })
  follow("a pointer that opaque C lets go of", { "cell(0) = AT(x(1));", use,
    header = "#ifdef __GNUC__\n#define AT(element) (i64)&element\n#endif" })
  follow("a pointer in a nameless union",
    { "struct { union { f64 *p; i64 u; }; } c = { { &x(1) } }; cell(0) = c.u;", use })
  follow("what sizeof evaluates", { "f64 rows[2][n]; (void)sizeof rows[(int)(x(1) = 7) - 7];" })
  follow("a pointer without const that only reads", { "i64 *p = &cell(0); x(1) = *p + 7;" })
  follow("a pointer to scratch whose name is hidden", { kp.scratch("s", "f64", 1), "cell(0) = (i64)&s(0);",
    kp.seq("s", 1) { use }, "x(1) = s(0);" })
  follow("a pointer to a private", { kp.private("own", "f64"), kp.per_thread { kp.when "team_rank == 0" {
    "own = 0; cell(0) = (i64)&own;", use, "x(1) = own;" } } })
  follow("a pointer to a private that a later statement of a loop lets go of", { kp.private("own", "f64", 1),
    kp.per_thread { kp.when "team_rank == 0" {
      kp.seq("k", 2) { "if (k) " .. use, "cell(0) = (i64)&own[0];" }, "x(1) = own[0];" } } })
  follow("a pointer that a let's helper writes through", { keep, kp.let("done", "put(cell(0))"), "x(0) = done;",
    header = "static int put(i64 at) { *(f64 *)at = 7; return 1; }" })
  follow("a pointer that a helper in a table finds", { "kept = &x(1);", "table[0]();",
    header = "static f64 *kept; static void set(void) { *kept = 7; } static void (*const table[])(void) = { set };" })
  follow("the value of an assignment", { "f64 *p = &x(2); x(1) = x(0) = *p = 7;" })
  follow("a choice without a middle", { "f64 *p = &x(n), *q = p ?: NULL; *q = 7;" })
  follow("a store to a bit-field, which loads its neighbours",
    { "struct bits { u32 low : 3, high : 29; }; ((struct bits *)&cell(0))->low = 7;", "x(1) = cell(0);" })
  follow("an index whose name is hidden", { kp.let("at", "n + 0"), kp.seq("n", 5, 6) { "x(at) = 7;" },
    "int k = n; { int n = 3; x(k) += n - 3; }" })
  follow("an index that is narrowed, wraps or changes", { [[
    u8 small = n + 256; u32 wrapped = n; wrapped = wrapped + 0; i64 moved = n - 1; moved++;
    x(small) = 2; x((u32)n + UINT32_MAX + 1) += 2; x(moved) += 2; x((bool)(n + 1)) += wrapped;]] })
  follow("a subscript that many others come between", { "x(1) += 7 + total(x);", header = [[
    static f64 total(view1_f64 v) { f64 s = 0; for (int k = 0; k < 4000; k++) s += element(v, k % 4); return s; }]] })
end)

it("a static variable that is changed through a pointer keeps a kernel out of SIMD lanes", function()
  assert.equal("false false true ", (support.kparlua { "--space", "serial", "-e", [[
    for _, update in ipairs { "(*address())++", "pointer[0]++", "count" } do
      local source = kp.source(100, { y = kp.view("f64", 100) }, { "y(i) = " .. update .. ";",
        header = "static f64 count, *const pointer = &count; static f64 *address(void) { return &count; }" })
      io.write(tostring(source:find "omp simd" ~= nil), " ")
    end]] }))
end)
