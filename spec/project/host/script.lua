-- What host.cpp runs: errors from the library and from a module, and a launch after them.
local kp, guarded = _G.kp, _G.guarded

local function fails(expected, f)
  local succeeded, message = pcall(guarded, f)
  assert(not succeeded and message:find(expected, 1, true), message)
end

local x = kp.view("f64", { 4, 4 })
fails("f65", function() kp.view("f65", 1) end)
fails("undeclared", function() kp.parallel_for(4, { x = x }, "x(i, 0) = nothing;") end)
fails("built without libpng", function() x:save("x.png") end)
assert(not io.open("x.png"))
fails("missing", function() kp.save("missing/x.vti", { x = x }) end)
kp.save("x.vti", { x = x })
assert(kp.parallel_reduce(100, {}, "acc += i;") == 4950)
