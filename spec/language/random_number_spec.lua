local kp = require "kpar"

describe("random_normal", function()
  it("is independent of the uniform number with the same seed and counter", function()
    local count, squares = kp.parallel_reduce(40000, {}, { reduce = { kp.sum("n", "f64", 4), kp.sum("s", "f64", 4) },
      "int slab = 4 * random_uniform(1, i); f64 z = random_normal(1, i); n[slab] += 1; s[slab] += z * z;" })
    for slab = 0, 3 do assert.near(1, squares[slab] / count[slab], 0.06) end
  end)
end)

describe("random_uniform_f32", function()
  it("is the top 24 bits of random_uniform, even where that would round to 1", function()
    local wrong, rounded_up = kp.parallel_reduce(1000, {}, { reduce = { kp.sum "wrong", kp.sum "up" }, [[
      f64 u = random_uniform(1, 19351156 + i);
      wrong += random_uniform_f32(1, 19351156 + i) != floor(u * 0x1p24) / 0x1p24;
      wrong += sizeof(random_uniform_f32(1, i)) != 4;
      up += (f32)u == 1;
    ]] })
    assert.same({ 0, 1 }, { wrong, rounded_up })
  end)

  it("is hidden by a script's own use of the name", function()
    local call = "acc += random_uniform_f32(3);"
    local headers = { "static f32 random_uniform_f32(int k) { return k; }", "#define random_uniform_f32(k) k" }
    for _, header in ipairs(headers) do
      assert.equal(3, kp.parallel_reduce(1, {}, { header = header, call }))
    end
    assert.equal(3, kp.parallel_reduce(1, { random_uniform_f32 = kp.view("f32", 4):fill(3) }, call))
    assert.equal(3, kp.parallel_reduce(1, {}, "f32 random_uniform_f32 = 3; acc += random_uniform_f32;"))
  end)
end)
