-- KPAR_TEST_BODIES chooses the seeds and how they run, as in "1-5000" or "1-200 alone plain". Its words are the options
-- of random_body.check, and "quick", which pools short bodies and compiles the kernels without optimisation.
local jit = require "spec.support.jit"
local random_body = require "spec.support.random_body"
local support = require "spec.support"

-- In a process of its own, since a touched guard page is a crash. Its report names the kernel, and so the seed.
local function agree(words)
  local fields, env = {}, {}
  for word in words:gmatch "%a[%w=]*" do fields[#fields + 1] = word:find "=" and word or word .. " = true" end
  if words:find "quick" then
    table.insert(fields, 1, "pooled = true, length = 1")
    env.KPAR_CC = jit.program(('exec %s "$@" -O0'):format(os.getenv "KPAR_CC" or "cc"))
    env.KPAR_CXX = jit.program(('exec %s "$@" -O0'):format(os.getenv "KPAR_CXX" or "c++"))
    env.KPAR_CACHE_DIR = support.temp_dir()
  end
  local script = ("require('spec.support.random_body').check(%d, %d, { %s })")
    :format(words:match "^(%d+)%-" or 1, words:match "^%d+%-(%d+)" or words:match "^%d+", table.concat(fields, ", "))
  local output, status = support.kparlua({ "-e", script }, { env = env, timeout = false })
  assert(status == 0, output)
end

describe("random C bodies", function()
  local chosen = os.getenv "KPAR_TEST_BODIES"
  for _, words in ipairs(chosen and { chosen } or { "1-48", "49-50 alone plain" }) do
    it("give the bits of the plain C on every space, with seeds " .. words, function() agree(words) end)
  end
  if chosen then return end

  it("are told from C that differs, and the error shows the seed and the body", function()
    local data = require "spec.support.random_body.data"
    local h = data.h
    finally(function() data.h = h end)
    data.h = h * (1 + 2 ^ -50) -- the reference already has the old one
    local message = support.refused(function() random_body.check(1, 48, { spaces = { "serial" } }) end, "on serial")
    support.contains(message,
      require("spec.support.random_body.nest").draw(tonumber(message:match "seed (%d+)"), {}).nest)
  end)

  it("have guard pages at either side of their views", function()
    for side, index in pairs { start = -1, ["end"] = 5 } do
      local output, status = support.kparlua { "--space", "serial", "-e", ([[
        local x = require "spec.support.random_body.guard" ("x", "u8", 5, %q)
        for _, k in ipairs { 0, 4, %d } do
          kp.parallel_reduce(1, { x = x, k = k }, { name = "probe", "acc += (&x(0))[k];" })
          io.stderr:write("read ", k, "\n")
        end]]):format(side, index) }
      assert.is_not.equal(0, status)
      support.contains(output, "read 4", "probe")
      assert.is_nil(output:find("read " .. index, 1, true))
    end
  end)
end)
