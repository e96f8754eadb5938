-- kpar_set_stream. The simulator fails work that reaches two streams with no wait between, and the mock driver refuses
-- work in any stream but MOCK_STREAM.
local support = require "spec.support"
local contains = support.contains

local function run(space, env, code)
  env.LD_LIBRARY_PATH = ("%s/mock_cuda:%s/mock_cufft"):format(support.build, support.build)
  local prologue = ("package.cpath = %q .. package.cpath; local host = require 'embed_api'; "):format(
    support.build .. "/?.so;")
  return support.succeeded(support.kparlua({ "--space", space, "-e", prologue .. code }, { env = env }))
end

describe("the host's stream", function()
  it("orders a script's launches, copies and transforms, from one stream to the next", function()
    local output = run("cudasim", {}, [[
      package.loaded["kpar.fftw"] = require "kpar.cufft"
      local x, z = kp.from("f64", { 1, 2, 3 }), kp.view("c128", 4):to "cudasim":fill(1)
      for _, stream in ipairs { 0x40, 0x80, 0 } do
        kp.parallel_for(3, { x = x }, "x(i) += 10;")
        host.set_stream(nil, stream)
        local copy <close> = x:clone()
        copy:sub { 0, 1 }:fill(0.5)
        kp.parallel_for(3, { x = copy }, "x(i) += 10;")
        x[1] = copy[0]
        print(x[1], x[2], require("kpar.fft").fft(z)[0].re)
      end]])
    assert.equal("cuFFT: in the stream 0x40\n10.5\t13.0\t4.0\ncuFFT: in the stream 0x80\n10.5\t23.0\t4.0\n" ..
      "10.5\t33.0\t4.0\ncuFFT: 0 plans left\n", output)
  end)

  it("belongs to one GPU, and is refused with the cause", function()
    local output = run("serial", { KPAR_PACK = ".", MOCK_STREAM = 64 }, [[
      host.set_stream("cuda:1", 64)
      print(pcall(host.set_stream, "cuda:1", 128))
      print(#kp.from("u8", { 1, 2 }):to "cuda:1":fill(3):clone():totable())
      print(pcall(function() return kp.from("u8", { 1, 2 }):to "cuda" end))
      print(pcall(host.set_stream, nil, 64))
      print(pcall(host.set_stream, "cuda:2", 64))]])
    contains(output, "not in the primary context of 'cuda:1'\n2\nfalse", "cannot copy GPU memory",
      "the space 'serial' is no GPU", "the space 'cuda:2' is not available")
  end)

  it("is not used after lua_close, when a tensor's deleter frees the GPU's memory", function()
    local output, status = support.run({ support.build .. "/embed_host", "stream", "cuda",
      "return require('kpar').view('f64', 9):to 'cuda':fill(0)" },
      { env = { LD_LIBRARY_PATH = support.build .. "/mock_cuda", KPAR_PACK = ".", MOCK_STREAM = 64,
        MOCK_WAITS = 1 } })
    assert.equal(0, status, output)
    assert.matches("waited for the host's stream\nclosed\nwaited for the context\nreleased with 0 [^\n]*\n$",
      output)
  end)
end)

describe("a GPU's pool", function()
  it("reuses an exported tensor's memory only after its deleter, and a wait for the borrower's streams", function()
    local output = run("cuda", { KPAR_PACK = "." }, [[
      local function new() return kp.view("f64", 50):to "cuda":fill(0) end
      local x = new()
      local tensor, fields = host.get_dlpack(x, 2)
      x:free()
      local other = new()
      print(host.get(other, 2).data == fields.data)
      host.delete(tensor)
      host.sync()
      print(host.get(new(), 2).data == fields.data)]])
    contains(output, "false\nwaited for the context\ntrue\n")
  end)

  it("has its size from the host", function()
    local output = run("cuda", { KPAR_PACK = "." }, [[
      print(pcall(host.set, "gpu_pool", "much"))
      host.set("gpu_pool", "0")
      for _ = 1, 3 do kp.view("f64", 50):to "cuda":free() end
      print(kp.stats().device_allocations)]])
    contains(output, "gpu_pool must be a size such as 500M, not 'much'\n3\n")
  end)
end)
