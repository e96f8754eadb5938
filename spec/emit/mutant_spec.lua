-- cudasim notices when the generator leaves out what the one rule needs. The C++ compiler is wrapped in a script that
-- edits the kernels, but not the prelude before them.
local jit = require "spec.support.jit"
local support = require "spec.support"

-- Each nest needs one kind of barrier or guard, and prints its name if it goes wrong.
local script = [[
  local function check(name, want, body)
    local args = { n = kp.view("i64", 1), a = kp.view("i64", { 4, 64 }) }
    local policy = kp.team { 1, team_size = 4, vector_length = 16 }
    kp.compile(policy, args, body)
    local ran, got = pcall(function() kp.parallel_for(policy, args, body); return args.n[0] end)
    if not ran or got ~= want then print(name) end
  end
  check("team barrier", 2016, {
    kp.team_vector_range("i", 64) "a(0, i) = i;",
    kp.team_vector_range("i", 64) "atomic_add(&n(0), a(0, 63 - i));",
  })
  check("lane barrier", 4 * 2016, { kp.team_thread_range("t", 4) {
    kp.thread_vector_range("i", 64) "a(t, i) = i;",
    kp.thread_vector_range("i", 64) "atomic_add(&n(0), a(t, 63 - i));",
  } })
  check("team guard", 1, "atomic_add(&n(0), 1);")
  check("lane guard", 4, { kp.team_thread_range("t", 4) "atomic_add(&n(0), 1);" })
]]

local function failures(edit)
  local compiler = jit.program(("sed %s | c++ \"$@\""):format(support.quote("/^struct kp_params/,$ " .. edit)))
  return support.succeeded(support.kparlua({ "-e", script },
    { env = jit.environment { KPAR_SPACE = "cudasim", KPAR_CXX = compiler, KPAR_GPU_ARCHS = false } }))
end

describe("on cudasim", function()
  it("nests fail without the generator's barriers", function()
    assert.equal("team barrier\nlane barrier\n", failures [[s/__sync\(threads\|warp\)(.*);//]])
  end)

  it("nests fail without its run-once guards", function()
    assert.equal("team guard\nlane guard\n", failures [[s/if (kp_\(thread\|lane\) == 0)//]])
  end)
end)
