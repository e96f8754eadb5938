local kp = require "kpar"

describe("random_normal", function()
  it("is independent of the uniform number with the same seed and counter", function()
    local count, squares = kp.parallel_reduce(40000, {}, { reduce = { kp.sum("n", "f64", 4), kp.sum("s", "f64", 4) },
      "int slab = 4 * random_uniform(1, i); f64 z = random_normal(1, i); n[slab] += 1; s[slab] += z * z;" })
    for slab = 0, 3 do assert.near(1, squares[slab] / count[slab], 0.06) end
  end)
end)

describe("random_uniform", function()
  it("has Philox's bits in SIMD lanes and out of them, for any seed and counter", function()
    local args = { u = kp.view("f64", 1003), f = kp.view("f32", 1003) }
    local inputs = "u64 seed = i * 0x9E3779B97F4A7C15, n = ~seed * 0xD1342543DE82EF95;"
    kp.parallel_for(1003, args, inputs .. "u(i) = random_uniform(seed, n); f(i) = random_uniform_f32(seed, n);")
    assert.equal(0, kp.parallel_reduce(1003, args, inputs .. [[
      u32 out[4], counter[4] = { (u32)n, (u32)(n >> 32), 0, 0 }, key[2] = { (u32)seed, (u32)(seed >> 32) };
      philox4x32(out, counter, key);
      u64 bits = (u64)out[1] << 32 | out[0];
      assert(random_uniform(seed, n) == u(i));
      acc += u(i) != (bits >> 11) * 0x1p-53 || f(i) != (bits >> 40) * 0x1p-24;]]))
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
