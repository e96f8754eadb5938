-- Control flow and names that macros hide, and pointers that go from one string to another.
local kp = require "kpar"
local nests = require "spec.support.nests"
local support = require "spec.support"

local same, list = assert.are.same, nests.list
local TEAM = kp.team { 1, team_size = 4 }

local MACROS = [[
  #define EACH(k) for (int k = 0; k < 3; k++)
  #define SUM(s) for (int k = 0; k < 3; k++) s += k;
  #define ONCE(code) do { code } while (0)
  #define BEGIN for (int k = 0; k < 3; k++) {
  #define END }
  #define SKIP_IF(c) if (c) continue
  #define LEAVE return
  #define STOP break
  #define JOIN(a, b) a##b
  #define IGNORE(...)
  #define LABEL(name) JOIN(at_, name)
  #ifndef __NO_SUCH_CHIP__
  #define UNSURE_EACH(k) EACH(k)
  #define UNSURE_SKIP_IF(c) SKIP_IF(c)
  #define UNSURE_STOP break
  #endif
]]

describe("control flow in macros", function()
  -- Each adds 3 for an even i and 1 for an odd one. Only those of `ends` may end their iteration.
  local stays = {
    "EACH(k) { if (k && i % 2) continue; acc += 1; }",
    "EACH(k) { acc += 1; if (i % 2) break; }",
    "BEGIN acc += 1; if (i % 2) STOP; END",
    "BEGIN SKIP_IF(k && i % 2); acc += 1; END",
    "acc += 1; ONCE(SKIP_IF(i % 2); acc += 2;);",
    "acc += 1; switch (i % 2) { case 1: STOP; default: acc += 2; }",
    "acc += i % 2 ? 1 : 3; IGNORE(return; break; continue;)",
    "acc += i % 2 ? 1 : 3;\n#if 0\nreturn; break; }\n#endif",
    "#if 1\nEACH(k) {\n#else\nif (1) {\n#endif\nacc += 1; if (i % 2) break; }",
    "acc += 1; if (i % 2) goto LABEL(end); acc += 2; LABEL(end):;",
    "acc += 1; if (i % 2) goto LABEL(end); acc += 2; at_end:;",
    "UNSURE_EACH(k) { if (k && i % 2) continue; acc += 1; }",
    "UNSURE_EACH(k) { acc += 1; if (i % 2) break; }",
    "EACH(k) { acc += 1; if (i % 2) UNSURE_STOP; }",
  }
  local ends = {
    "acc += 1; SKIP_IF(i % 2); acc += 2;",
    "acc += 1; if (i % 2) LEAVE; acc += 2;",
    "acc += 1; if (i % 2) JOIN(ret, urn); acc += 2;",
    "acc -= 2; SUM(acc) if (i % 2) continue; acc += 2;",
    "acc += 1; switch (i % 2) { case 1: SKIP_IF(1); } acc += 2;",
    "acc += 1;\n#if 0\nfor (;;)\n#endif\n{ if (i % 2) continue; } acc += 2;",
    "acc += 1; IGNORE(while (1)) { if (i % 2) continue; } acc += 2;",
    "EACH(k) { acc += 1; if (i % 2) LEAVE; }",
    "acc += 1; UNSURE_SKIP_IF(i % 2); acc += 2;",
    "acc += 1;\n#ifdef __NO_SUCH_CHIP__\nfor (;;)\n#endif\n{ if (i % 2) continue; } acc += 2;",
  }

  it("stays within its string, which others may follow", function()
    same(2000 * #stays, kp.parallel_reduce(1000, {}, { header = MACROS, stays, ";" }))
  end)

  it("ends the iteration and no more, in a flat loop, a scan and a team's loop", function()
    local chosen, loops = "", {}
    for e, code in ipairs(ends) do
      chosen = { kp.when("which == " .. e)(code), kp.otherwise { chosen } }
      loops[e] = kp.team_thread_range("i", 1000)(code)
    end
    for which, code in ipairs(ends) do
      same(2000, kp.parallel_reduce(1000, { which = which }, { header = MACROS, chosen }), code)
      same(2000, kp.parallel_scan(1000, { which = which }, { header = MACROS, chosen }), code)
    end
    same(2000 * #ends, kp.parallel_reduce(TEAM, {}, { header = MACROS, loops }))
  end)

  it("is refused where it would skip what follows", function()
    for _, code in ipairs { "SKIP_IF(i);", "LEAVE;", "JOIN(ret, urn);", "int s = 0; SUM(s) continue;",
      "EACH(k) LEAVE;" } do
      support.refused(function() kp.parallel_for(4, {}, { header = MACROS, code, ";" }) end, "ends the iteration")
    end
    for _, code in ipairs { "STOP;", "int s = 0; SUM(s) break;", "#if 0\nfor (;;)\n#endif\nbreak;" } do
      support.refused(function() kp.parallel_for(4, {}, { header = MACROS, code }) end, "'break' can leave only")
    end
  end)
end)

describe("a name in a macro", function()
  it("may be the index, the thread's rank, a private or a reducer, alone or pasted", function()
    same(10 + 100 + 6000, kp.parallel_reduce(TEAM, {}, {
      header = MACROS .. "#define RANK JOIN(team_, rank)\n#define MINE JOIN(mi, ne)\n#define ADD JOIN(a, cc) +=",
      kp.private("mine", "f64"), kp.per_thread "MINE = RANK + 1;", kp.per_thread "ADD MINE; ADD 10 * MINE;",
      kp.team_thread_range("k1", 4) "ADD 1000 * JOIN(k, 1);",
    }))
  end)

  it("that is dropped, quoted or skipped is not there", function()
    same(4, kp.parallel_reduce(TEAM, { x = kp.readonly(kp.view("f64", { 2, 2 })) }, {
      header = MACROS .. "#define QUOTE(x) #x",
      "IGNORE(team_rank, final, x(0) = 1) acc += sizeof QUOTE(x=1);\n#if 0\nx(0) = team_rank;\n#endif",
    }))
  end)

  it("hides the index from a store that looks like a plain fill", function()
    local y = kp.view("i64", 5000)
    kp.parallel_for(#y, { y = y, n = #y }, { header = "#define MIRROR const i64 old = i; const i64 i = n - 1 - old",
      "MIRROR; y(i) = old;" })
    same(list(#y, function(i) return #y - 1 - i end), y:totable())
  end)
end)

describe("a pointer that outlives its string", function()
  local header = [[
    typedef struct { f64 *p; } box;
    typedef struct { view1_f64 v; } field;
    static f64 *same(f64 *p) { return p; }
    static const f64 *constant(const f64 *p) { return p; }
    static box wrap(f64 *p) { box b = { p }; return b; }
    static field hold(view1_f64 v) { field f = { v }; return f; }
    static f64 *unknown(f64 *p) { asm volatile(""); return p; }
  ]]
  -- Statements that keep the address of the array's element 0 in `p`, and the C for its element k.
  local keepers = {
    { function(at) return kp.let("p", "&" .. at) end, "p[k]" },
    { function(at) return kp.let("p", "same(&" .. at .. ") + 1") end, "p[k - 1]" },
    { function(at) return kp.let("p", "constant(&" .. at .. ")") end, "((f64 *)p)[k]" },
    { function(at) return kp.let("p", "unknown(&" .. at .. ")") end, "p[k]" },
    { function(at) return kp.let("p", "(void *)&" .. at) end, "((f64 *)p)[k]" },
    { function(at) return kp.let("p", "wrap(&" .. at .. ")") end, "p.p[k]" },
    { function(at) return kp.let("p", "(u64)&" .. at) end, "((f64 *)p)[k]" },
    { function(at) return { kp.let("q", "&" .. at), kp.let("p", "yes ? q : 0") } end, "p[k]" },
    { function(at) return kp.var("p", "u64", "(u64)&" .. at) end, "((f64 *)p)[k]" },
    { function(at) return { kp.var("p", "u64", 0), "p = (u64)&" .. at .. ";" } end, "((f64 *)p)[k]" },
    { function(at) return kp.let("p", at:match "%w+") end, "element(p, k)", needs_view = true },
    { function(at) return kp.let("p", "hold(" .. at:match "%w+" .. ")") end, "element(p.v, k)", needs_view = true },
    { function(at) return { kp.scratch("p", "u64", 1), "*(f64 **)&p(0) = &" .. at .. ";" } end, "(*(f64 **)&p(0))[k]",
      needs_view = true },
  }

  -- Runs `part(keeper, name, seen)` for each keeper, in one team, and compares what each leaves in `seen`.
  local function check(wanted, part)
    local seen = kp.view("f64", { #keepers, 4 })
    local args, body = { seen = seen, yes = true }, { header = header }
    for k, keeper in ipairs(keepers) do
      args["a" .. k] = kp.view("f64", 4)
      body[k] = kp.when "yes" { part(keeper, "a" .. k, ("seen(%d, team_rank)"):format(k - 1)) }
    end
    kp.parallel_for(TEAM, args, body)
    same(list(#keepers, function() return wanted end), seen:totable())
    return args
  end

  local function through(keeper,
    code) return kp.per_thread("const i64 k = team_rank; " .. code:gsub("@", keeper[2])) end

  it("stores to a view", function()
    local args = check({ 4, 3, 2, 1 }, function(keeper, name, seen)
      return { keeper[1](name .. "(0)"), through(keeper, "@ = k + 1;"),
        kp.per_thread(("%s = %s(3 - team_rank);"):format(seen, name)) }
    end)
    for k = 1, #keepers do same({ 1, 2, 3, 4 }, args["a" .. k]:clone():totable(), keepers[k][2]) end
  end)

  it("stores to scratch", function()
    check({ 4, 3, 2, 1 }, function(keeper, _, seen)
      return { kp.scratch("tile", "f64", 4), keeper[1] "tile(0)", kp.barrier(), through(keeper, "@ = k + 1;"),
        kp.per_thread(seen .. " = tile(3 - team_rank);") }
    end)
  end)

  it("loads from scratch, after the stores before it and before those after", function()
    check({ 1, 2, 3, 4 }, function(keeper, _, seen)
      return { kp.scratch("tile", "f64", 4), keeper[1] "tile(0)", kp.barrier(),
        kp.per_thread "tile(3 - team_rank) = 4 - team_rank;", through(keeper, seen .. " = @;"),
        kp.per_thread "tile(3 - team_rank) = 0;" }
    end)
  end)

  it("stores to a private", function()
    check({ 1, 2, 3, 4 }, function(keeper, _, seen)
      if keeper.needs_view then return kp.per_thread(seen .. " = team_rank + 1;") end
      return { kp.private("mine", "f64", 4), kp.per_thread "mine[team_rank] = 0;",
        kp.per_thread { keeper[1] "mine[0]", through(keeper, "@ = k + 1;") },
          kp.per_thread(seen .. " = mine[team_rank];") }
    end)
  end)
end)
