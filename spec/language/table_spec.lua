local kp = require "kpar"
local nests = require "spec.support.nests"

local same, refused_here = assert.are.same, nests.refused_here

local function matrix()
  return { rows = 3, ptr = kp.from("i64", { 0, 2, 3, 5 }), col = kp.from("i32", { 0, 2, 1, 0, 2 }),
    val = kp.readonly(kp.from("f64", { 1, 2, 3, 4, 5 })), title = "ignored", print, [true] = {} }
end

local function nested(depth, value)
  for _ = 1, depth do value = { t = value } end
  return value
end

describe("a table among the arguments", function()
  it("gives its fields to strings and bounds", function()
    local v = { x = kp.from("f64", { 1, 10, 100 }), y = kp.view("f64", 3) }
    kp.parallel_for(3, { A = matrix(), v = v }, {
      kp.seq("k", "A.ptr(i)", "A.ptr[i + 1]") { "v.y(i) += A.val(k) * v . x[A.col(k)];" } })
    same({ 201, 30, 504 }, v.y:clone():totable())
  end)

  it("is read anew at each launch, and compiles again only for another kind of field", function()
    local kernel, p = kp.kernel "acc += p.in.a / 2;", { ["in"] = { a = 3 } }
    same(1, kp.parallel_reduce(1, { p = p }, kernel))
    local compiles = kp.stats().compiles
    p["in"] = setmetatable({ a = 9, more = "text" }, { __index = error })
    same(4, kp.parallel_reduce(1, { p = p, ["p.in.a"] = 0 }, kernel))
    same(compiles, kp.stats().compiles)
    p["in"].a = 9.0
    same(4.5, kp.parallel_reduce(1, { p = p }, kernel))
    p["in"].a = nil
    assert.error_matches(function() kp.parallel_reduce(1, { p = p }, kernel) end, "'p.in' has no field 'a' of its own")
    p["in"] = 1
    assert.has_error(function() kp.parallel_reduce(1, { p = p }, kernel) end)
  end)

  it("gives constants and types to headers, and views to helpers and macros", function()
    local args = { A = matrix(), p = { N = kp.const(2), T = kp.type "f32", b_c = 100, i = 7 }, p_b = { c = 1000 },
      N = kp.const(50) }
    same(3 + 5 + 2 + 4 + 1100 + 7 + 4, kp.parallel_reduce(1, args, { reduce = kp.sum("s", "p.T"), header = [[
      static const p.T two[p.N] = {1, p.N};
      static f64 at(view1_f64 v, i64 k) { return element(v, k); }
      #define LENGTH(m) extent((m).val, 0)
      #ifdef __OPTIMIZE__
      #define FOURTH A.val(3)
      #else
      #define FOURTH A.val[3]
      #endif
    ]], "p.T t = (p.T)two[1]; s += at(A.val, 2) + LENGTH(A) + t + sizeof(p.T) + p.b_c + p_b.c + p.i;",
      "s += FOURTH;" }))
  end)

  it("gives its fields to sizes and tile statements", function()
    local io = { from = kp.from("f64", { 1, 2, 3, 4 }), to = kp.view("f64", 4), n = kp.const(2) }
    same(10, kp.parallel_reduce(kp.team { 1, team_size = 2 }, { io = io }, {
      kp.scratch("s", "f64", "extent(io.from, 0)"), kp.private("v", "f64", "io.n"),
      kp.scratch_load("s", "io.from"), kp.tile_load("v", "s"), kp.tile_store("io.to", "v"),
      kp.per_thread "acc += v[0] + v[1];" }))
    same({ 1, 2, 3, 4 }, io.to:totable())
  end)

  it("may hold a view that overlaps another argument, or hold itself", function()
    local t = { x = kp.from("f64", { 1, 2 }) }
    t.t = t
    kp.parallel_for(2, { t = t, x = t.x }, "t.t.t.t.t.t.t.t.x(i) += 1; x(i) *= 2; (((t).t).t.t).x[i] += 1;")
    same({ 5, 7 }, t.x:totable())
  end)

  it("is hidden by a declaration, and hides no macro and nothing in a header", function()
    same(1 + 2 + 3, kp.parallel_reduce(1, { p = { x = 9 }, N = {}, min = {} }, {
      header = "#define N 2\nstatic int three(void) { return min(3, 4); }",
      "struct { int x; } p = {1}; acc += p.x + N + three();" }))
  end)

  it("is refused where it is misused", function()
    local args = { A = matrix(), t = nested(9, 1), y = kp.view("f64", 1) }
    refused_here(1, args, { "y(0) = A.vals(0);" }, "the table 'A' has no field 'vals'") -- here
    refused_here(1, args, { "y(0) = A;" }, "'A' is a table") -- here
    refused_here(1, args, { "y(0) = t.t[0];" }, "'t.t' is a table") -- here
    refused_here(1, args, { "y(0) = A.title;" }, "'A.title' is a string") -- here
    refused_here(1, args, { "y(0) = t.t.t.t.t.t.t.t.t.t;" }, "at most 8 deep") -- here
    refused_here(1, args, { "A.val(0) = 1;" }, "'A.val' is read-only") -- here
    refused_here(1, args, { "y(0) = A.col(0, 0);" }, "'A.col' has rank 1") -- here
    refused_here(1, args, { "A.rows = 1;" }, "scalars, lets") -- here
    refused_here(1, args, { "", header = "static i64 f(void) { return A.rows; }" }, "'A.rows' is neither") -- here
    refused_here(kp.team { 1 }, args, { kp.scratch("s", "f64", "A.n") }, "'A' has no field 'n'") -- here
  end)

  it("has its fields named by the check", function()
    kp.set_check(true)
    finally(function() kp.set_check(false) end)
    local header = "static f64 at(view1_f64 v) { return element(v, 5); }"
    for _, body in ipairs { "acc += A.val(5);", "acc += at(A.val);" } do
      assert.error_matches(function() kp.parallel_reduce(1, { A = matrix() }, { body, header = header }) end, "A%.val")
    end
  end)
end)
