-- Launches that outgrow the cache, where the CPU spaces store past it. Each must give what a small launch would.
local kp = require "kpar"

describe("a launch larger than any cache", function()
  local n = 26000003 -- 208 MB of f64
  local function range(...) return kp.range { space = "openmp", ... } end
  local function count(policy, args, condition)
    return kp.parallel_reduce(policy, args, { reduce = kp.sum("wrong", "i64"), "wrong += " .. condition .. ";" })
  end

  it("fills views of different types and alignments, and nothing beside them", function()
    local a, b = kp.view("f64", n + 5):fill(-1), kp.view("i16", n + 9):fill(-1)
    local args = { a = a:sub { 3, n + 3 }, b = b:sub { 7, n + 7 } }
    kp.parallel_for(kp.range { 1, n, space = "openmp", index_type = "i32" }, args, "a(i) = i; b[i] = i % 999;")
    assert.equal(0, count(range(1, n), args, "a(i) != i || b(i) != i % 999"))
    assert.same({ -1, -1, -1, -1 }, { a[3], a[n + 3], b[7], b[n + 7] })
  end)

  it("keeps the elements that an iteration skips", function()
    local a <close> = kp.view("f64", n)
    for _, body in ipairs { "if (i % 3) a(i) = 1;", "if (i % 3 == 0) return; a(i) = 1;",
      { kp.when "i % 3" "a(i) = 1;" }, "if (i % 3 == 0) {} else a(i) = 1;" } do
      kp.parallel_for(range(n), { a = a:fill(7) }, body)
      assert.equal(0, count(range(n), { a = a }, "a(i) != (i % 3 ? 1 : 7)"))
    end
  end)

  it("fills the inside of a box in either layout", function()
    for _, layout in ipairs { "right", "left" } do
      local a <close> = kp.view("f64", { 5003, 5101 }, { layout = layout })
      kp.parallel_for(kp.mdrange { { 1, 5002 }, { 2, 5100 }, space = "openmp" }, { a = a }, "a(i, j) = 9999 * i + j;")
      assert.equal(0, count(kp.mdrange { 5003, 5101, space = "openmp" }, { a = a },
        "a(i, j) != (i % 5002 && j > 1 && j < 5100 ? 9999 * i + j : 0)"))
    end
  end)

  it("scans", function()
    local a <close> = kp.view("f64", n)
    assert.equal(2 * n, kp.parallel_scan(range(n), { a = a }, "if (final) a(i) = acc; acc += 2;"))
    assert.equal(0, count(range(n), { a = a }, "a(i) != 2 * i"))
  end)
end)
