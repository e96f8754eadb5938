local kp = require "kpar"
local nests = require "spec.support.nests"
local support = require "spec.support"

local same, refused_here = assert.are.same, nests.refused_here

describe("printf's format", function()
  it("prints an integer of any width whole", function()
    local output = support.kparlua { "-e", [==[
      kp.parallel_for(1, { n = 1 << 40, p = { w = 4 }, T = kp.type "f32" }, { [[
        printf("%d %i %u %ld %lld %zu %x|", -n, n, n, -1, (i8)-2, sizeof n, n);
        printf("%d %ld %" "d %x %hhx|", UINT64_MAX, UINT32_MAX, 4000000000u, -1, n + 257);
        printf("%*d %.*f %c %s 100%% \"??\t\\|", p.w, i, p.w, (T)0.5, i + 65, "é", "spare");
        if (sizeof(T) == 8) printf("%d", (T)1); else show(n);
      ]], header = 'static void show(i64 k) { printf("%+05d %d\\n", k - k, k); }' })
    ]==] }
    same("-1099511627776 1099511627776 1099511627776 -1 -2 8 10000000000|" ..
      "18446744073709551615 4294967295 4000000000 ffffffff 1|" ..
      '   0 0.5000 A é 100% "??\t\\|+0000 1099511627776\n', output)
  end)

  it("is refused if it cannot print its values", function()
    local args = { x = kp.view("f64", 1) }
    refused_here(1, args, { 'printf("%d", x(i));' }, "%d takes an integer", "'x(i)' is a float", "%g") -- here
    refused_here(1, args, { 'printf("%5.2f", i);' }, "%5.2f takes a float", "'i' is an integer", "%d") -- here
    refused_here(1, args, { 'printf("%s", i);' }, "%s takes a string") -- here
    refused_here(1, args, { 'printf("%g", x);' }, "'x' is no number") -- here
    refused_here(1, args, { 'printf("%*d", 1.0, 2);' }, "%*d takes an integer") -- here
    refused_here(1, args, { 'printf("%d %g", i);' }, "no value for its %g") -- here
    refused_here(1, args, { "", header = 'static void f(f32 v) { printf("%lu", v); }' }, "%lu") -- here
  end)
end)
