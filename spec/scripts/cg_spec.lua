local kp = require "kpar"
local support = require "spec.support"
local mpi = require "spec.support.mpi"
local contains = support.contains

local function cg(...) return support.kparlua { "--space", kp.space(), "scripts/cg.lua", ... } end

local function matrix(symmetry, lines)
  return support.temp_file("a.mtx", "%%MatrixMarket matrix coordinate real " .. symmetry .. "\n" .. lines)
end

-- Returns the number of iterations, and the solution.
local function solved(...)
  local path = support.temp_file "x.npy"
  local output, status = cg("--out", path, ...)
  assert.equal(0, status, output)
  local iterations, residual = output:match "(%d+) iterations, true residual (%S+), %S+ s, %S+ GB/s\n$"
  assert.is_true(tonumber(residual) <= 1e-8, output)
  return tonumber(iterations), kp.load(path)
end

local function fails(arguments, ...)
  local output, status = cg(table.unpack(arguments))
  assert.equal(1, status, output)
  contains(output, ...)
end

describe("scripts/cg.lua", function()
  it("solves a Poisson problem whose rows do not fill the last team", function()
    local _, x = solved "--size=9"
    assert.equal(729, #x)
    for i = 0, #x - 1 do assert.near(1, x[i], 1e-7) end
  end)

  it("solves a file's matrix in as many iterations as it has rows", function()
    local iterations, x = solved(matrix("symmetric", "3 3 5\n1 1 4\n2 1 1\n2 2 30\n3 2 -2\n3 3 0.5\n"))
    assert.equal(3, iterations)
    for i = 0, 2 do assert.near(1, x[i], 1e-12) end
  end)

  it("says why a matrix cannot be solved", function()
    fails({ matrix("general", "2 3 1\n1 1 1\n") }, "not square", "2 rows and 3 columns")
    fails({ matrix("general", "0 0 0\n") }, "empty")
    fails({ matrix("symmetric", "3 3 2\n1 1 1\n3 2 1\n") }, "diagonal is zero in row 2")
    fails({ matrix("symmetric", "2 2 3\n1 1 1\n2 1 -1\n2 2 1\n") }, "singular")
    fails({ matrix("symmetric", "2 2 3\n1 1 1\n2 1 -3\n2 2 2\n") }, "broke down in iteration 1", "positive definite")
    fails({ matrix("general", "1 1 1\n1 1 inf\n") }, "not finite")
    fails({ "nowhere.mtx" }, "nowhere.mtx")
  end)

  it("fails, and saves nothing, if it does not converge", function()
    local path = support.temp_file "x.npy"
    fails({ "--size", "9", "--iterations", "2", "--out", path }, "2 iterations, true residual", "did not converge")
    assert.is_false(support.exists(path))
  end)

  local function on_three_ranks(space, ...)
    local path = support.temp_file "x.npy"
    local output, status = mpi.kparlua(3, { "--space", space, "scripts/cg.lua", "--out", path, ... })
    assert.equal(0, status, output)
    local x = kp.load(path)
    for i = 0, #x - 1 do assert.near(1, x[i], 1e-7) end
    return tonumber(contains(output, "3 ranks"):match "(%d+) iterations"), #x
  end

  it("converges on 3 ranks as it does on one", function()
    local iterations = solved "--size=10"
    assert.same({ iterations, 1000 }, { on_three_ranks("openmp", "--size=10") })
    assert.same({ iterations, 1000 }, { on_three_ranks("cudasim", "--size=10") })
  end)

  it("takes fewer rows than ranks", function()
    assert.same({ 2, 2 }, { on_three_ranks("openmp", matrix("symmetric", "2 2 3\n1 1 4\n2 1 1\n2 2 30\n")) })
  end)

  it("says once why the ranks fail", function()
    local output, status = mpi.kparlua(3, { "scripts/cg.lua", matrix("symmetric", "3 3 2\n1 1 1\n3 2 1\n") })
    assert.same({ 1, 1 }, { status, select(2, output:gsub("diagonal is zero in row 2", "")) })
  end)

  it("explains its options, and refuses others", function()
    contains(cg "--help", "usage:", "--out FILE")
    fails({ "--sise", "4" }, "unexpected --sise")
    fails({ "--size", "2.5" }, "whole number", "2.5")
    fails({ "--out" }, "--out needs a value")
  end)

  it("solves the public samples in about the iterations that NumPy takes", function()
    local data = os.getenv "KPAR_TEST_DATA"
    if not data then return pending "KPAR_TEST_DATA is not set" end
    for name, expected in pairs { ["1138_bus"] = 936, bcsstk03 = 129, bcsstk13 = 1357, gr_30_30 = 41 } do
      assert.near(expected, (solved(("%s/matrices/%s.mtx"):format(data, name))), 0.05 * expected)
    end
    fails({ data .. "/matrices/west0067.mtx" }, "diagonal is zero")
    fails({ data .. "/matrices/jagmesh7.mtx", "--iterations", "1" }, "did not converge")
  end)
end)
