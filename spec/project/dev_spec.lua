local support = require "spec.support"

-- Runs `./dev build` in an empty checkout, on a machine that has the shell's tools and the given stand-ins alone.
local function build_with(stand_ins)
  local checkout, bin = support.temp_dir(), support.temp_dir()
  local tools = "for tool in bash env cat dirname nproc mkdir flock touch; do ln -s $(command -v $tool) .; done"
  assert.same({ "", 0 }, { support.run({ "sh", "-c", tools }, { cwd = bin }) })
  for name, code in pairs(stand_ins) do
    support.run { "chmod", "+x", support.write(bin .. "/" .. name, "#!/bin/sh\n" .. code) }
  end
  support.write(checkout .. "/dev", support.read "dev")
  local output, status = support.run({ "bash", "dev", "build" }, { cwd = checkout, env = { PATH = bin } })
  return output, status, checkout
end

describe("./dev", function()
  it("names the missing packages where it cannot install them", function()
    local output, status = build_with { cc = "", make = "" }
    assert.same({ "dev: please install what Debian calls: g++ cmake\n", 1 }, { output, status })
  end)

  it("installs those that are missing, says which, and goes on", function()
    local output, status, checkout = build_with { cc = "", make = "", cmake = "echo cmake >>calls",
      sudo = 'exec "$@"', ["apt-get"] = 'echo "$@" >>calls' }
    assert.same({ "dev: installing g++\ndev: building\n", 0 }, { output, status })
    assert.equal("update\ninstall -y --no-install-recommends g++\ncmake\ncmake\n", support.read(checkout .. "/calls"))
  end)

  it("looks once for an MPI that was installed after the first build", function()
    local checkout, bin = support.temp_dir(), support.temp_dir()
    local function program(name, code)
      support.run { "chmod", "+x", support.write(bin .. "/" .. name, "#!/bin/sh\n" .. code) }
    end
    local function configurations()
      support.write(checkout .. "/calls", "")
      local output, status = support.run({ "bash", "dev", "build" },
        { cwd = checkout, env = { PATH = bin .. ":" .. os.getenv "PATH" } })
      assert.equal(0, status, output)
      return select(2, support.read(checkout .. "/calls"):gsub("%-S ", ""))
    end
    support.write(checkout .. "/dev", support.read "dev")
    program("cmake", 'echo "$@" >>calls; cd build; touch compile_commands.json kparlua; chmod +x kparlua')
    program("mpicc", "exit 1") -- as without its headers
    assert.same({ 1, 0 }, { configurations(), configurations() })
    program("mpicc", "")
    assert.same({ 1, 0 }, { configurations(), configurations() })
  end)

  it("shows why a build failed", function()
    local output, status = build_with { cc = "", ["c++"] = "", make = "", cmake = "echo no Lua; exit 3" }
    assert.same({ "dev: building\nno Lua\n", 1 }, { output, status })
  end)
end)
