local kp = require "kpar"
local support = require "spec.support"
local mpi = require "spec.support.mpi"

-- Sizes that leave ragged tiles, and a slip in the program that its check must notice.
local PROGRAMS = {
  { "stream", "--size 1001 --rounds 1", slip = { "a%(i%) %+ b%(i%)", "a(i) + a(i)" } },
  { "heat", "--size 21 --steps 30", slip = { "u%(i, j %+ 1%)", "u(i, j)" } },
  { "gemm", "--size=131 --rounds 1", slip = { "k < BK;", "k < BK - 1;" } },
  { "transpose", "--rows 70 --columns 33 --rounds 1", slip = { "= tile%(x, y%)", "= tile(0, 0)" } },
  { "least_squares", "--clouds 5 --samples 37", slip = { "= %-length", "= length" } },
  { "nbody", "--bodies 70 --steps 2", slip = { "az %+= dz", "az += dy" } },
  { "compact", "--size 2500", slip = { "pad = 0", "pad = 1" } },
  { "plasma", "--cells 32 --particles 8 --steps 60", slip = { "charge %* part", "charge" } },
  { "spectral", "--size 192 --steps 8", slip = { "%-3 %* dt", "-2 * dt" } },
}

local function run(path, options, how)
  local words, folder = { how or "--space=openmp", path }, support.temp_dir()
  for word in options:gmatch "%S+" do words[#words + 1] = word end
  local output, status = support.kparlua(words, { cwd = folder, env = { LUA_PATH = support.root .. "/scripts/?.lua" } })
  return output, status, folder
end

local function script(name) return support.root .. "/scripts/" .. name .. ".lua" end

describe("the gallery", function()
  for _, program in ipairs(PROGRAMS) do
    local name, options = table.unpack(program)
    for _, how in ipairs { "--space=openmp", "--space=cudasim", "--check" } do
      it(("runs %s with %s"):format(name, how), function()
        local output, status = run(script(name), options, how)
        assert.are.equal(0, status, output)
        support.contains(output, "check passed")
      end)
    end

    it("has help for " .. name .. ", and a check that can fail", function()
      support.contains(run(script(name), "--help"), "usage: kparlua " .. name .. ".lua", options:match "^%-%-%l+")
      local source, changes = support.read(script(name)):gsub(table.unpack(program.slip))
      assert.are.equal(1, changes)
      local output, status = run(support.temp_file(name .. ".lua", source), options)
      assert.are.equal(1, status, output)
      support.contains(output, "check FAILED")
    end)
  end

  it("writes heat's picture", function()
    local _, _, folder = run(script "heat", "--size 21 --steps 1")
    assert.are.equal("\137PNG", support.read(folder .. "/heat.png"):sub(1, 4))
  end)

  it("refuses bad options", function()
    for options, problem in pairs { ["--sise 3"] = "unknown option --sise", ["--size"] = "--size needs a value",
      ["--size 2.5"] = "--size takes a whole number from 1, not 2.5", ["--steps=0"] = "--steps takes" } do
      local output, status = run(script "heat", options)
      assert.are.equal(2, status)
      support.contains(output, "heat.lua: " .. problem)
    end
  end)

  describe("across ranks", function()
    local function heat(ranks, space)
      local out = support.temp_file "u.npy"
      local output, status = mpi.kparlua(ranks,
        { "--space", space, script "heat_mpi", "--size", 101, "--steps", 40, "--out", out })
      assert.are.equal(0, status, output)
      support.contains(output, "check passed")
      assert.are.same({ 101, 101 }, kp.load(out).shape)
      return support.read(out)
    end

    it("heat_mpi writes the same bytes on 1, 2 and 3 ranks, and on the simulated GPU", function()
      local alone = heat(1, "openmp")
      assert.is_true(heat(2, "openmp") == alone)
      assert.is_true(heat(3, "openmp") == alone)
      assert.is_true(heat(3, "cudasim") == alone)
    end)
  end)
end)
