local formulas = require "spec.support.random_formula"

local first, last = (os.getenv "KPAR_TEST_FORMULAS" or "1-20"):match "^(%d+)-(%d+)$"

describe("random formulas", function()
  it("have NumPy's types, shapes, values and refusals", function()
    local cases = {}
    for seed = tonumber(first), tonumber(last) do cases[#cases + 1] = formulas.draw(seed) end
    assert.equal("", formulas.judge(cases))
  end)

  it("are judged wrong when they are", function()
    local case = formulas.draw(1)
    case.result.python = "np.zeros(9999)"
    assert.matches("seed 1: .* and not float64 %(9999,%)", formulas.judge { case })
  end)
end)
