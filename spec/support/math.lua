-- kparlua math.lua all|some [check] tries maths functions of both types, and prints each that goes wrong.
local kp = require "kpar"

local names = {}
for name in (arg[1] == "some" and "exp log cos pow sinh asinh log1p erfc" or [[
  exp exp2 exp10 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc
  pow atan2 hypot lgamma tgamma j0 y1]]):gmatch "%S+" do names[#names + 1] = name end
local is_binary = { pow = true, atan2 = true, hypot = true }
local is_unrated = { lgamma = true, tgamma = true, j0 = true, y1 = true } -- the C library states their accuracy

-- Neighbours in a vector are of every size, since those could send it down another path.
local xs = { 0.7, 2.3, 0, -0.0, 1, -1, 2, 1 / 0, -1 / 0, 0 / 0, 88.6, -89.3, 709.9, -710.4, 3e38, 1.7e308, 5e-324 }
local ys = {}
math.randomseed(1)
for k = #xs + 1, 1003 do
  xs[k] = (math.random() - 0.3) * (k % 4 == 0 and 10 ^ math.random(-40, 40) or 3 ^ (k % 4)) / 2
end
for k = 1, #xs do ys[k] = k <= 2 and 2 * k or k % 5 == 0 and 2 or xs[k * 7 % #xs + 1] end

local function each(line)
  local lines = {}
  for f, name in ipairs(names) do
    lines[f] = line:gsub("%$(%a+)", { f = f - 1, name = name, long = name .. "l",
      operands = is_binary[name] and "a, b" or "a",
      types = is_binary[name] and "long double, long double" or "long double" })
  end
  return table.concat(lines, "\n")
end

local function bits(value) return value ~= value and "nan" or ("%a"):format(value) end

for type, digits in pairs { f64 = 53, f32 = 24 } do
  local args = { x = kp.view(type, #xs), y = kp.view(type, #xs), T = kp.type(type), n = #xs }
  kp.parallel_for(#xs, { x = args.x, y = args.y, p = kp.from("f64", xs), q = kp.from("f64", ys) },
    "x(i) = p(i), y(i) = q(i);")
  local calls = each "out($f, i) = $name($operands);"
  local function results(space, count, body)
    args.out = kp.view(type, { #names, #xs })
    kp.parallel_for(count and kp.range { count, space = space } or kp.team { 1, space = space }, args, body)
    return args.out:totable()
  end
  local body = "T a = x(i), b = y(i);\n" .. calls
  local loops = {} -- one for each function, so that those without lanes do not hold back the rest
  for call in calls:gmatch "[^\n]+" do
    loops[#loops + 1] = kp.team_vector_range("i", "n") ("T a = x(i), b = y(i);" .. call)
  end
  local in_lanes = results("openmp", nil, loops)
  local in_lanes_view = args.out

  local function compare(how, count, got)
    for f, name in ipairs(names) do
      for k = 1, count do
        if bits(got[f][k]) ~= bits(in_lanes[f][k]) then
          print(("%s %s(%a, %a) is %a %s, and %a in lanes")
            :format(type, name, xs[k], ys[k], got[f][k], how, in_lanes[f][k]))
          break
        end
      end
    end
  end
  compare("alone", #xs, results("serial", 1,
    { index = "once", "for (volatile int i = 0; i < n; i++) {" .. body .. "}" }))
  compare("on constants", 2, results("serial", 1, { index = "once",
    "{ const int i = 0; const T a = 0.7, b = 2;" .. calls .. "}",
    "{ const int i = 1; const T a = 2.3, b = 4;" .. calls .. "}" }))
  args.A, args.B = kp.const(kp[type](0.7)), kp.const(kp[type](2))
  compare("on lets", 1, results("serial", 1, { kp.let("a", "A"), kp.let("b", "(T)2"), calls }))
  local unlike = kp.parallel_reduce(#xs, { x = args.x, got = in_lanes_view },
    { reduce = kp.sum("count", "i32"), "count += exp(x(i)) != got(0, i) && x(i) == x(i);" })
  if unlike > 0 then print(type .. " exp differs in the lanes of a reduction") end
  if arg[2] then
    kp.set_check(true)
    compare("when checked", #xs, results("openmp", #xs, body))
    kp.set_check(false)
  end

  -- Errors in units of the last place, against the C library's long double.
  args.got = in_lanes_view
  local errors = results("serial", #xs, { header = each "long double $long($types);" .. ([[
    static f64 ulps(T got, long double want) {
      if (got == (T)want || (got != got && want != want)) return 0;
      int exponent;
      __builtin_frexpl(want, &exponent);
      return __builtin_fabsl(got - want) / __builtin_ldexpl(1, (exponent < %d ? %d : exponent) - %d);
    }]]):format(digits == 53 and -1021 or -125, digits == 53 and -1021 or -125, digits),
    "T a = x(i), b = y(i);\n" .. each "out($f, i) = ulps(got($f, i), $long($operands));" })
  for f, name in ipairs(names) do
    for k = 1, is_unrated[name] and 0 or #xs do
      if errors[f][k] > 4 or errors[f][k] ~= errors[f][k] then
        print(("%s %s(%a, %a) is out by %g ulp"):format(type, name, xs[k], ys[k], errors[f][k]))
        break
      end
    end
  end
end

local function normals(policy, body)
  local out = kp.view("f64", 999)
  kp.parallel_for(policy, { out = out }, body)
  return string.pack(("d"):rep(999), table.unpack(out:totable()))
end
local wanted = normals(999, "out(i) = random_normal(1, i);")
if wanted ~= normals(1, "for (volatile int k = 0; k < 999; k++) out(k) = random_normal(1, k);") then
  print "random_normal depends on the position"
end
if wanted ~= normals(999, { "out(i) = random_normal(1, i) * (log(i + cos) - i);",
  header = "static const f64 cos = 2; static f64 log(f64 x) { return x - 1; }" }) then
  print "random_normal depends on the header's names"
end

local inexact = kp.parallel_reduce(11, {}, [[
  f64 ten = 1, two = 1 << i;
  for (int k = 0; k < i; k++) ten *= 10;
  acc += log10(ten) != i || log10f(ten) != i || exp10(i) != ten || pow(10, i) != ten || powf(10, i) != ten;
  acc += log2(two) != i || log2f(two) != i || exp2(i) != two || pow(2, i) != two || powf(2, i) != two;
  acc += cbrt(i * i * i) != i || cbrtf(i * i * i) != i || hypot(3 * i, 4 * i) != 5 * i || pow(i * i, 0.5) != i;
  acc += exp(0) != 1 || log(M_E) != 1 || cos(0) != 1 || 4 * atan(1) != M_PI || acos(-1) != M_PI;
]])
if inexact ~= 0 then print "a case that should be exact is not" end
