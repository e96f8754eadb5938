local kp, fft = require "kpar", require "kpar.fft"
local support = require "spec.support"

local function bytes(view)
  local path = support.temp_file "v.npy"
  view:save(path)
  return support.read(path)
end

-- gpu-check runs those that are not tagged on a real GPU.
describe("kpar.fft", function()
  it("gives the definition's values, and inverts them", function() assert.equal(8, dofile "spec/fft/compare.lua") end)

  it("does the same through cuFFT's calls, reports their failure, and destroys its plans #cpu", function()
    local output, status = support.kparlua({ "--space", "cudasim", "-e", [[
      package.loaded["kpar.fftw"] = require "kpar.cufft"
      print(dofile "spec/fft/compare.lua", pcall(require("kpar.fft").fft, kp.view("c128", 1009)))]] },
      { env = { LD_LIBRARY_PATH = support.build .. "/mock_cufft" } })
    assert.equal(0, status, output)
    support.contains(output, "8\tfalse", "cuFFT cannot plan the transform: out of memory", "cuFFT: 0 plans left")
  end)

  it("scales as norm says, and gives frequencies", function()
    local ones = kp.view("f64", 4):fill(1)
    for norm, first in pairs { backward = 4, ortho = 2, forward = 1 } do
      assert.equal(first, fft.rfft(ones, { norm = norm })[0].re)
      assert.same({ 1, 1, 1, 1 }, fft.irfft(fft.rfft(ones, { norm = norm }), { norm = norm }):totable())
    end
    assert.same({ 0, 0.5, -1, -0.5 }, fft.fftfreq(4, { d = 0.5 }):totable())
    assert.same({ 0, 0.2, 0.4 }, fft.rfftfreq(5):totable())
  end)

  it("writes to an out that has gaps, or is the input", function()
    local z = fft.fft(kp.uniform(1, 8))
    local want, column = bytes(fft.fft(z)), kp.view("c128", { 8, 2 }):sub(kp.all, 1)
    assert.equal(want, bytes(fft.fft(z, { out = column })))
    assert.equal(want, bytes(fft.fft(z, { out = z })))
  end)

  it("follows a change of input or options between calls with one out", function()
    local z, out = kp.view("c128", 4):fill(1), kp.view("c128", 4)
    local function first(transform, x, norm) return transform(x, { out = out, norm = norm })[0].re end
    assert.same({ 4, 8, 4, 4, 8, 2, 2, 12 }, { first(fft.fft, z), first(fft.fft, z:fill(2)), first(fft.fft, z, "ortho"),
      first(fft.fft, z, "ortho"), first(fft.fft, z), first(fft.ifft, z), first(fft.ifft, z),
      first(fft.ifft, z:clone():fill(12)) })
  end)

  it("is replayed as it is called, with any input and out", function()
    local function program()
      local x, z, d = kp.uniform(3, 8), kp.view("c128", 8), kp.cell(0.5)
      local column, k = kp.view("c128", { 8, 2 }):sub(kp.all, 1), kp.view("f64", 8)
      local function step()
        fft.fft(x, { out = z })
        fft.fft(z, { out = column })
        fft.fft(z, { out = z })
        fft.irfftn(column:sub { 0, 3 }, { s = { 8 }, out = x })
        kp.deep_copy(k, fft.fftfreq(8, { d = d }))
        d:set(d * 2)
        fft.fft(fft.fft(z), { out = z })
      end
      step() -- so that there are calls to repeat
      return step, function() return { bytes(x), bytes(z), bytes(column), k:totable() } end
    end
    local step, expected = program()
    local recorded, results = program()
    local graph = kp.graph(recorded)
    assert.same(expected(), results())
    for _ = 1, 2 do step() end
    graph:run(2)
    assert.same(expected(), results())
    local fixed = kp.readonly(kp.view("c128", 2))
    local function overwrite() fft.fft(fixed, { out = fixed }) end
    support.refused(function() kp.graph(overwrite) end, "fft_spec.lua:", "read-only")
  end)

  it("gives the same bits on any number of threads #cpu", function()
    local x, threads = kp.uniform(2, 3 << 16), kp.concurrency "openmp"
    finally(function() kp.set_threads(threads) end)
    kp.set_threads(1)
    local want = bytes(fft.rfft(x))
    kp.set_threads(3)
    assert.is_true(want == bytes(fft.rfft(x)))
  end)

  it("refuses what does not fit, at the script's line", function()
    local x = kp.view("f64", { 2, 3 })
    support.refused(function() fft.fft(x, { axis = 2 }) end, "fft_spec.lua:", "{2, 3} has no axis 2")
    support.refused(function() fft.fftn(x, { axes = { 0, -2 } }) end, "axis 0 is given twice")
    support.refused(function() fft.fft(x, { n = 0 }) end, "at least 1 point")
    support.refused(function() fft.fft(x, { s = 1 }) end, 'unknown option "s"')
    support.refused(function() fft.rfft(fft.fft(x)) end, "real values, not c128")
    support.refused(function() fft.rfft(x, { out = x }) end, "c128 {2, 2}", "f64 {2, 3}")
    support.refused(function() fft.fft(x, { out = kp.readonly(fft.fft(x)) }) end, "read-only")
  end)

  it("names the package of a missing library #cpu", function()
    for module, use in pairs { fftw = "require('kpar.fft').fft(v)", npz = "kp.save('none/a.npz', {})",
      hdf5 = "kp.save('none/a.h5', {})" } do
      local code = ("package.preload['kpar.%s'] = error; v = kp.view('f64', 1); %s"):format(module, use)
      assert.matches("is missing: .* the package lib%w+%-dev", (support.kparlua { "-e", code }))
    end
  end)
end)
