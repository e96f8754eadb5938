-- What a compiler's vectoriser must leave as the text says.
local kp = require "kpar"
local nests = require "spec.support.nests"

describe("each iteration has its own", function()
  local n = 1000
  local header = [[
    typedef struct { f64 v[4]; } four;
    static inline f64 pick(i64 i, i64 k) { f64 t[4] = { i, 2 * i, 3 * i, 4 * i }; return t[k]; }
  ]]
  local function want(i) return (i % 4 + 1) * i end

  for what, body in pairs {
    ["local array"] = "f64 t[4] = { i, 2 * i, 3 * i, 4 * i }; f64 v = t[x(i)];",
    ["array in a helper"] = "f64 v = pick(i, x(i));",
    ["struct"] = "four t = { { i, 2 * i, 3 * i, 4 * i } }; f64 v = t.v[x(i)];",
    ["variables whose addresses are taken"] =
      "f64 a = i, b = 2 * i, c = 3 * i, d = 4 * i, *p[4] = { &a, &b, &c, &d }; f64 v = *p[x(i)];",
  } do
    it(what, function()
      local args = { x = kp.from("i64", nests.list(n, function(i) return i % 4 end)), y = kp.view("f64", n) }
      kp.parallel_for(n, args, { header = header, body .. "y(i) = v;" })
      assert.same(nests.list(n, want), args.y:totable())
      local total = 0
      for i = 0, n - 1 do total = total + want(i) end
      assert.equal(total, kp.parallel_reduce(n, args, { header = header, body .. "acc += v;" }))
    end)
  end
end)

describe("a conversion to f32 and back rounds", function()
  for what, statement in pairs {
    ["by a cast"] = "b(i, k) = (f32)a(i, k);",
    ["by an assignment"] = "{ float t = a(i, k); b(i, k) = t; }",
    ["by a parameter"] = "b(i, k) = same(a(i, k));",
    ["by a function of floats"] = "b(i, k) = fminf(a(i, k), a(i, k));",
  } do
    it(what, function()
      local a, b = kp.view("f64", { 3, 2 }):fill(2 ^ 24 + 1), kp.view("f64", { 3, 2 })
      kp.parallel_for(3, { a = a, b = b }, { "for (int k = 0; k < 2; k++) " .. statement,
        header = statement:find "same" and "static f64 same(f32 x) { return x; }" or nil })
      assert.same(nests.list(6, 2 ^ 24), b:reshape { 6 }:totable())
    end)
  end
end)
