local support = require "spec.support"

-- Runs `./dev lint-includes` in a checkout that holds these files alone.
local function lint(files)
  local checkout = support.temp_dir()
  support.write(checkout .. "/dev", support.read "dev")
  support.run({ "mkdir", "core", "backends", "lua" }, { cwd = checkout })
  for path, text in pairs(files) do
    support.run({ "mkdir", "-p", path:match "(.*)/" }, { cwd = checkout })
    support.write(checkout .. "/" .. path, text)
  end
  return { support.run({ "bash", "dev", "lint-includes" }, { cwd = checkout }) }
end

describe("the order of includes", function()
  it("holds in this checkout", function()
    assert.same({ "", 0 }, { support.run { "bash", "dev", "lint-includes" } })
  end)

  it("allows a file's own folder, earlier ones and the system's headers", function()
    local text = '#include "core/plan/a.h"\n#include "core/base/b.h"\n#include <sys/mman.h>\n#include <lua.h>\n'
    assert.same({ "", 0 }, lint { ["core/plan/a.c"] = text })
  end)

  it("refuses a later folder, however the directive is written", function()
    local expected = "core/nest/a.h:2: core/nest may not include core/plan/b.h, since core/plan comes after it\n"
    for _, line in ipairs { '#include "core/plan/b.h"', ' # include"core/plan/b.h"', "#include <core/plan/b.h>" } do
      assert.same({ expected, 1 }, lint { ["core/nest/a.h"] = "\n" .. line })
    end
  end)

  it("refuses a path that hides its folder", function()
    for _, path in ipairs { "b.h", "../plan/b.h", "core/nest/../plan/b.h" } do
      assert.same({ "core/nest/a.c:1: " .. path .. " is not a path from the root into a layer\n", 1 },
        lint { ["core/nest/a.c"] = '#include "' .. path .. '"\n' })
    end
  end)

  it("refuses a folder that has no position in it", function()
    assert.same({ "core/new/a.c:1: core/new is not among the layers in ./dev\n", 1 }, lint { ["core/new/a.c"] = "\n" })
  end)
end)
