-- Macros and conditionals mean to the front end what they mean to `cc -E`.
local kp = require "kpar"
local support = require "spec.support"

local QUOTE = "#define QUOTED(...) #__VA_ARGS__\n#define QUOTE(...) QUOTED(__VA_ARGS__)\n"
local WIDTH = 2000

-- A case is { directives, text }, in which `$` makes a name unique.
local function numbered(cases)
  local copies = {}
  for c, case in ipairs(cases) do copies[c] = { (case[1]:gsub("%$", "_" .. c)), (case[2]:gsub("%$", "_" .. c)) } end
  return copies
end

-- The string literal that each case's text becomes, unless the compiler finds fault with the case.
local function by_compiler(cases)
  local parts, errors = { QUOTE }, support.temp_file "errors"
  for c, case in ipairs(cases) do
    parts[c + 1] = ('#line 1 "case%d"\n%s\n@%d QUOTE(%s)\n'):format(c, case[1], c, case[2])
  end
  local output = support.run({ "cc", "-std=gnu11", "-E", "-P", "-x", "c", "-" },
    { stdin = table.concat(parts), stderr = errors })
  local literals = {}
  for c, literal in output:gmatch '@(%d+) +("[^\n]*")' do
    literals[tonumber(c)] = #literal < WIDTH and literal or nil
  end
  for c in support.read(errors):gmatch "case(%d+):%d+:%d+: error" do literals[tonumber(c)] = nil end
  return literals
end

local function unquoted(literal) return (literal:sub(2, -2):gsub("\\(.)", "%1")) end

local function by_kernel(cases)
  local body = { header = { QUOTE, "static void copy(u8 *to, const char *from) { while ((*to++ = *from++)); }" } }
  local texts = kp.view("u8", { #cases, WIDTH })
  for c, case in ipairs(cases) do
    body.header[3] = (body.header[3] or "") .. case[1] .. "\n"
    body[c] = ("copy(&texts(%d, 0), QUOTE(%s));"):format(c - 1, case[2])
  end
  kp.parallel_for(1, { texts = texts }, body)
  local results = texts:totable()
  for c, bytes in ipairs(results) do results[c] = string.char(table.unpack(bytes)):match "^[^\0]*" end
  return results
end

-- Compilers differ in the spaces between the tokens of an expansion, so those count only if `is_exact`.
local function agree(cases, literals, is_exact)
  for c, got in ipairs(by_kernel(cases)) do
    local wanted, shown = unquoted(assert(literals[c], cases[c][2])), cases[c][1] .. "\n" .. cases[c][2]
    assert.equal(is_exact and wanted or wanted:gsub(" ", ""), is_exact and got or (got:gsub(" ", "")), shown)
  end
end

local function check(cases)
  cases = numbered(cases)
  agree(cases, by_compiler(cases), true)
end

local function pick(list) return list[math.random(#list)] end

-- Balanced text over the case's macros and `leaves`.
local function random_text(leaves, depth)
  local parts = {}
  for p = 1, math.random(0, 3) do
    local kind = math.random(depth > 0 and 9 or 5)
    parts[p] = kind <= 3 and pick(leaves) or kind <= 5 and pick { "A$", "B$", "F$", "G$", "V$" }
      or (pick { "F$(%s)", "G$(%s, %s)", "V$(%s, %s)", "(%s)", "(%s, %s)" })
        :format(random_text(leaves, depth - 1), random_text(leaves, depth - 1))
  end
  return table.concat(parts, " ")
end

local function random_macros()
  local plain, one = { "1", "z", "+", "A", "$" }, { "x", "x", "#x", "x ## $", "A ## x", "2" }
  return { table.concat({
    "#define A$ " .. random_text(plain, 1), "#define B$ " .. random_text(plain, 1),
    "#define F$(x) " .. random_text(one, 1),
    "#define G$(x, y) " .. random_text({ "y", "x ## y", "y ## x ## y", "#y", table.unpack(one) }, 1),
    "#define V$(x, ...) " .. random_text({ "__VA_ARGS__", "#__VA_ARGS__", "(x, ## __VA_ARGS__)", "x", "F$(x)" }, 1),
  }, "\n"), "[ " .. random_text(plain, 2) .. " " .. random_text(plain, 2) .. " ]" }
end

local function random_condition(depth)
  if depth == 0 then
    return pick { "0", "1", "2", "63", "-1", "1u", "0x7fffffff", "0xffffffff", "0xffffffffffffffff", "010", "'a'",
      "'\\n'",
      "3L", "NOTHING", "defined NOTHING", "defined(QUOTE)", "QUOTED" }
  end
  local a, b, c = random_condition(depth - 1), random_condition(math.random(0, depth - 1)), random_condition(0)
  local form = math.random(8)
  if form == 1 then return ("(%s ? %s : %s)"):format(c, a, b) end
  if form == 2 then return pick { "!", "~", "- " } .. a end
  if form == 3 then return ("(%s %s (%s & 15))"):format(a, pick { "<<", ">>" }, b) end
  if form == 4 then return ("(%s && %s %s %s)"):format(c, a, pick { "/", "%" }, c) end
  return ("(%s %s %s)"):format(a, pick { "+", "-", "*", "<", ">=", "==", "&", "|", "^", "&&", "||" }, b)
end

-- Those of 300 drawn cases that the compiler accepts.
local function check_random(draw)
  math.randomseed(tonumber(os.getenv "KPAR_TEST_MACROS" or 1))
  local cases, kept, literals = {}, {}, {}
  for c = 1, 300 do cases[c] = draw() end
  cases = numbered(cases)
  local all = by_compiler(cases)
  for c, case in ipairs(cases) do
    if all[c] then kept[#kept + 1], literals[#literals + 1] = case, all[c] end
  end
  assert(#kept > 100, #kept)
  agree(kept, literals, false)
end

describe("the preprocessor", function()
  it("rescans, and never expands a macro within itself", function()
    check {
      { "#define A$ A$ + 1", "A$" },
      { "#define A$ B$\n#define B$ A$", "A$ B$" },
      { "#define F$(x) x F$", "F$(1)(2)" },
      { "#define F$(x) F$(x + 1)", "F$(F$(0))" },
      { "#define F$(x) x * G$\n#define G$(x) F$(x)", "F$(2)(9)" },
      { "#define F$(x) [x]\n#define N$ F$", "N$(1) N$ (2) N$ + F$" },
      { "#define F$(x) [x]\n#define OPEN$ (\n#define ID$(x) x", "ID$(F$)(3) ID$(ID$)(4)" },
      { "#define NIL$\n#define F$() 1\n#define ID$(...) __VA_ARGS__", "(F$ NIL$()) ID$(F$ NIL$())" },
      { "#define A$ 1\n#define B$ A$\n#undef A$\n#define A$ 2", "B$" },
      { "#define F$ (x) x", "F$(1)" },
      { "#define e$ 7", "1e+e$ 0x1p-e$ 1.e$ 1+e$" }, -- within a number it is no name
    }
  end)

  it("splits arguments at the commas outside parentheses", function()
    check {
      { "#define F$(a, b) b|a", "F$((1, 2), [3]) F$(,) F$(\",\", ',')" },
      { "#define F$(a, b) b|a\n#define PAIR$ 1, 2\n#define G$(p) F$(p)", "G$(PAIR$)" },
      { "#define F$(...) <__VA_ARGS__>", "F$() F$(1) F$(1, 2,3)" },
      { "#define F$(a, ...) a<__VA_ARGS__>", "F$(1) F$(1,) F$(1, (2, 3), 4)" },
      { "#define F$(a, rest...) rest|a", "F$(1, 2, 3)" },
      { "#define F$(a, ...) f(a, ##__VA_ARGS__)", "F$(1) F$(1,2)" },
      { "#define F$(a, ...) f(a __VA_OPT__(,) __VA_ARGS__)", "F$(1,2)" },
      { "#define NTH$(a, b, c, n, ...) n\n#define COUNT$(...) NTH$(__VA_ARGS__, 3, 2, 1, 0)",
        "COUNT$(x) COUNT$(x, y, z)" },
      { "#define F$(a) a", "F$\n(\n1 /* , */\n+ 2\n)" },
    }
  end)

  it("quotes and pastes before it expands", function()
    check {
      { "#define S$(x) #x\n#define N$ 4", "S$(N$) S$(  a  +\tb ) S$(a/**/b) S$()" },
      { "#define S$(x) #x", [[S$("a\n" '\'' "\\") S$(L"x")]] },
      { "#define S$(...) #__VA_ARGS__", "S$(a,b , c)" },
      { "#define P$(a, b) a ## b\n#define N$ 4",
        "P$(N$, 1) P$(N, $) P$(, N$) P$(x,) P$(1, e3) P$(<<, =) P$(a b, c d)" },
      { "#define P$(a, b, c) a ## b ## c", "P$(1, 2, 3) P$(, 4, 5) P$(6, , 7) P$(8, , ) P$(L, , 'a')" },
      { "#define P$ x ## 1 ## y", "P$" },
      { "#define H$ # ## #\n#define S$(x) #x\n#define T$(x) S$(x)", "T$(a H$ b)" },
      { "#define F$(x) x ## $ #x x\n#define N$ 4", "F$(N)" },
    }
  end)

  it("joins lines and drops comments first", function()
    check {
      { "#define A$ 1 \\\n + 2", "A$" },
      { "#def\\\nine A$ lo\\\nng", "A$" },
      { "/* a */ # /* b\n */ define A$ 1 /* c\n */ + 2 // d \\\n + 3", "A$" },
      { "#define A$ 1 \\\r\n + 2\r", "A$" },
      { '#define A$ "/* x */ // y"', "A$" },
      { "#\n%:define A$ <: 1 :>", "A$" },
    }
  end)

  it("takes one branch, and reads only the directives of the others", function()
    local function branch(condition) return { condition .. "\n#define R$ yes\n#else\n#define R$ no\n#endif", "R$" } end
    check {
      branch "#if 0\n#if 1\n#error it's\n#else\n#include <absent.h>\n#endif\n#nonsense\n#elif 1",
      branch "#if 1\n#define R$ first\n#elif 1 / 0",
      branch "#define E$\n#ifdef E$",
      branch "#define E$\n#undef E$\n#ifndef E$",
      branch "#define E$\n#if E$ + 0",
      branch "#define F$(x) (x > 1)\n#if F$(2) && !F$(1) && !F$",
      branch "#define D$ defined(QUOTE)\n#if D$",
      branch "#if -1 > 0u && (0 ? 1u : -1) > 0 && 0xffffffff + 1 > 0",
      branch "#if 0 && 1 / 0 || 1 || 1 % 0",
      branch "#if 'A' == 65 && '\\x41' == '\\101' && 0b11 == 3",
      branch "#if __STDC_VERSION__ >= 201112L && defined __GNUC__",
      branch "#if __has_include(<stddef.h>) && !__has_include(<absent.h>)",
      { '#define A$ 1\n#pragma push_macro("A$")\n#undef A$\n#define A$ 2\n#pragma pop_macro("A$")', "A$" },
    }
  end)

  it("expands random macros", function() check_random(random_macros) end)

  it("evaluates random conditions", function()
    check_random(function()
      return { ("#if %s\n#define R$ yes\n#else\n#define R$ no\n#endif"):format(random_condition(3)), "R$" }
    end)
  end)
end)
