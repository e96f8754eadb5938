-- However a store or a load is spelt, the planner sees it. Each is tried where missing it would give a wrong answer.
local kp = require "kpar"
local nests = require "spec.support.nests"
local spellings = require "spec.support.spellings"
local support = require "spec.support"

local same, list = assert.are.same, nests.list
local TEAM = kp.team { 1, team_size = 4 }

local function arguments() return { yes = kp.i32(1), ONE = kp.const(1) } end

local function needs_view(family) return family[1][1]:find "VIEW" end

-- Fails with every spelling for which `fault(s, spelling)` returns something.
local function none_fails(family, fault)
  local faults = {}
  for s, spelling in ipairs(family) do
    local why = fault(s, spelling)
    faults[#faults + 1] = why and ("%s\n  %s\n  %s"):format(why, spelling[1], spelling[2] or "") or nil
  end
  assert(#faults == 0, table.concat(faults, "\n"))
end

local function differs(what, view, wanted)
  local got = table.concat(view:totable(), " ")
  return got ~= table.concat(kp.from("f64", wanted):totable(), " ") and what .. " gives " .. got or nil
end

-- One kernel, with the statements of `part(spell, s, args)` for each spelling. Returns the arguments and the body.
local function gather(family, part)
  local args, writer, body = arguments(), spellings.writer(family), {}
  for s, spelling in ipairs(family) do
    body[s] = part(function(object, value) return writer.spell(spelling, object, value) end, s, args)
  end
  body.header = writer.headers
  return args, body
end

local function each(families, what, check, suits)
  for _, family in ipairs(families) do
    if not (family.needs_cpu and nests.on_gpu) and (not suits or suits(family)) then
      it(("%s, by %s"):format(what, family.name), function() check(family) end)
    end
  end
end

describe("a store", function()
  each(spellings.stores, "reaches a view's clone, and is undone by a fill", function(family)
    local args, body = gather(family, function(spell, s, given)
      given["a" .. s] = kp.view("f64", 3)
      return spell(("a%d(i)"):format(s), "(i + 1.0)")
    end)
    kp.parallel_for(3, args, body)
    same(family.is_opaque or false, kp.source(3, args, body):find "C is opaque" ~= nil)
    none_fails(family, function(s)
      local a = args["a" .. s]
      return differs("a clone", a:clone(), { 1, 2, 3 }) or differs("a fill", a:fill(0), { 0, 0, 0 })
    end)
  end)

  each(spellings.stores, "is seen by the team, in scratch, a private and a variable", function(family)
    local seen = kp.view("f64", { #family, 3, 4 })
    local args, body = gather(family, function(spell, s)
      local function show(row, what)
        return kp.per_thread(("seen(%d, %d, team_rank) = %s;"):format(s - 1, row, what))
      end
      return kp.when "yes" {
        kp.scratch("tile" .. s, "f64", 4), kp.per_thread(("tile%d(team_rank) = 0;"):format(s)), kp.barrier(),
        kp.per_thread(spell(("tile%d(team_rank)"):format(s), "(team_rank + 1.0)")),
        show(0, ("tile%d(3 - team_rank)"):format(s)),
        not needs_view(family) and {
          kp.private("mine", "f64"), kp.per_thread "mine = 0;", kp.per_thread(spell("mine", "(team_rank + 1.0)")),
          show(1, "mine"),
          kp.var("ours", "f64", 0), spell("ours", "5.0"), show(2, "ours"),
        },
      }
    end)
    args.seen = seen
    kp.parallel_for(TEAM, args, body)
    none_fails(family, function(s)
      return differs("scratch", seen:sub(s - 1, 0, kp.all), { 4, 3, 2, 1 }) or not needs_view(family)
        and (differs("a private", seen:sub(s - 1, 1, kp.all), { 1, 2, 3, 4 })
          or differs("a variable", seen:sub(s - 1, 2, kp.all), { 5, 5, 5, 5 }))
    end)
  end)

  each(spellings.stores, "updates a scan", function(family)
    local scans, seen = {}, kp.view("f64", { #family, 70 })
    local args, body = gather(family, function(spell, s)
      scans[s] = kp.sum("sum" .. s)
      return ("if (final) seen(%d, i) = sum%d; const f64 more = sum%d + 1;\n"):format(s - 1, s, s)
        .. spell("sum" .. s, "more")
    end)
    args.seen, body.scan = seen, scans
    kp.parallel_scan(70, args, body)
    none_fails(family, function(s) return differs("a scan", seen:sub(s - 1, kp.all), list(70, tonumber)) end)
  end, function(family) return not needs_view(family) end)

  each(spellings.stores, "is refused by a read-only view", function(family)
    none_fails(family, function(_, spelling)
      if spelling.evades then return nil end
      local args, body = gather({ spelling, header = family.header },
        function(spell) return spell("a(i)", "(i + 1.0)") end)
      args.a = kp.readonly(kp.view("f64", 3))
      local compiles, why = pcall(kp.compile, 3, args, body)
      if compiles then return "it is accepted" end
      return not (why:find "read%-only" or why:find "const" or why:find "modifiable") and why
    end)
  end)
end)

it("a store through a pointer that a later statement of a loop lets go of reaches every thread", function()
  same(12, kp.parallel_reduce(TEAM, { cell = kp.view("u64", 1) }, { kp.var("v", "f64", 0), kp.seq("k", 3) {
    "if (k) *(f64 *)cell(0) += 1;", kp.team_thread_range("t", 4) "acc += v;", "cell(0) = (u64)&v;" } }))
end)

it("a pointer to a private outlasts its block", function()
  for own, length in pairs { own = false, ["own[0]"] = 1 } do
    same(3 * 12, kp.parallel_reduce(kp.team { 1, team_size = 3 }, {}, { kp.private("own", "f64", length or nil),
      kp.private("at", "u64"), kp.per_thread(("for (int k = 0; k < 2; k++) %s = 5; at = (u64)&%s;"):format(own, own)),
      kp.per_thread "*(f64 *)at += 7;", kp.per_thread(("acc += %s;"):format(own)) }))
  end
end)

it("a let's helper that may change a variable does so for every thread, or is refused on a GPU", function()
  local ran, result = pcall(kp.parallel_reduce, TEAM, { cell = kp.view("u64", 1) }, { kp.var("v", "f64", 0),
    "cell(0) = (u64)&v;", kp.let("done", "put(cell(0))"), kp.team_thread_range("t", 4) "acc += v * done;",
    header = "static int put(u64 at) { *(f64 *)at = 7; return 1; }" })
  if ran then return same(28, result) end
  assert.matches("^cuda", kp.space())
  assert.matches("'v' has let go of its address", result)
end)

describe("a load", function()
  local function fetch(spell, object, s, at)
    return ("f64 got; {\n%s} seen(%d, %s) = got;"):format(spell(object), s - 1, at)
  end

  for _, readonly in ipairs { false, true } do
    each(spellings.loads, readonly and "is accepted by a read-only view" or "finds what Lua wrote", function(family)
      local views, seen = {}, kp.view("f64", { #family, 3 })
      local args, body = gather(family, function(spell, s, given)
        views[s] = kp.view("f64", 3):to()
        given["a" .. s] = readonly and kp.readonly(views[s]) or views[s]
        for e = 0, 2 do views[s][e] = e + 1 end
        return fetch(spell, ("a%d(i)"):format(s), s, "i")
      end)
      args.seen = seen
      kp.parallel_for(3, args, body)
      none_fails(family, function(s, spelling)
        local fault, moved = differs("it", seen:sub(s - 1, kp.all), { 1, 2, 3 }), kp.stats().bytes_moved
        same(1, views[s][0])
        return fault or kp.stats().bytes_moved > moved and not (family.is_opaque or spelling.is_doubted)
          and "it is taken for a store"
      end)
    end)
  end

  each(spellings.loads, "sees the team's scratch, a private and a variable, and is waited for", function(family)
    local seen = kp.view("f64", { #family, 9 })
    local args, body = gather(family, function(spell, s)
      return kp.when "yes" {
        kp.scratch("tile" .. s, "f64", 4), kp.per_thread(("tile%d(team_rank) = team_rank + 1;"):format(s)),
        kp.per_thread(fetch(spell, ("tile%d(3 - team_rank)"):format(s), s, "team_rank")),
        kp.per_thread(("tile%d(team_rank) = -1;"):format(s)),
        not needs_view(family) and {
          kp.private("mine", "f64"), kp.per_thread "mine = team_rank + 1;",
          kp.per_thread(fetch(spell, "mine", s, "4 + team_rank")),
          -- A deeper loop may not lend a variable's address to an unknown function.
          kp.var("ours", "f64", 0), "ours = 5;", family.is_opaque and fetch(spell, "ours", s, "8")
            or kp.team_thread_range("t", 3, 4)(fetch(spell, "ours", s, "8")),
        },
      }
    end)
    args.seen = seen
    kp.parallel_for(TEAM, args, body)
    local wanted = needs_view(family) and { 4, 3, 2, 1 } or { 4, 3, 2, 1, 1, 2, 3, 4, 5 }
    none_fails(family, function(s) return differs("it", seen:sub(s - 1, { 0, #wanted }), wanted) end)
  end)
end)

-- A view that is only filled is written through a small array, which a missed access would bypass.
describe("a streamed fill", function()
  if kp.space() ~= "openmp" or not require("spec.support.jit").on_x86 then return end

  for kind, code in pairs { stores = "@ = 9;\n%s", loads = "f64 got; {\n%s} @ = got + i;" } do
    it("leaves alone the views that other " .. kind .. " reach", function()
      local script = ("local kind, code = %q, %q"):format(kind, code) .. [[
        local spellings = require "spec.support.spellings"
        for _, family in ipairs(spellings[kind]) do
          local args = { yes = kp.i32(1), ONE = kp.const(1), filled = kp.view("f64", 300) }
          local writer, body = spellings.writer(family), {}
          for s, spelling in ipairs(family) do
            local at = ("a%d(i)"):format(s)
            args["a" .. s] = kp.view("f64", 300):fill(1)
            body[s] = code:gsub("@", at):format(writer.spell(spelling, at, "(i + 1.0)"))
          end
          kp.parallel_for(300, args, { header = writer.headers, body, "filled(i) = 1;" })
          assert(kp.stats().version == "streamed" or not family.is_light, family.name .. " are not streamed")
          for s, spelling in ipairs(family) do
            for e = 0, 299 do assert(args["a" .. s][e] == e + 1, spelling[1]) end
          end
        end]]
      local output, status = support.kparlua({ "-e", script }, { env = { KPAR_TEST_VERSION = "streamed" } })
      assert(status == 0, output)
    end)
  end
end)
