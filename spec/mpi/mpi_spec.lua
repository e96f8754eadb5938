local kp = require "kpar"
local support = require "spec.support"
local mpi = require "spec.support.mpi"

local function script(code)
  return support.temp_file("job.lua", 'local kp, mpi = require "kpar", require "kpar.mpi"\n' .. code)
end

local STOCK = { LUA_CPATH = support.build .. "/?.so" }

describe("kpar.mpi", function()
  for _, space in ipairs { "openmp", "cudasim" } do
    it("passes its cases on 3 ranks on " .. space, function()
      local output, status = mpi.kparlua(3, { "--space", space, "spec/mpi/calls.lua" })
      assert.are.equal(0, status, output)
      support.contains(output, "ranks that disagree\n")
    end)
  end

  it("gives each rank its own trace and profile", function()
    local folder = support.temp_dir()
    local output, status = mpi.kparlua(2, { "--trace", folder .. "/run.json", "--profile",
      script 'kp.parallel_for(3, {}, { name = "of" .. mpi.rank, ";" })' })
    assert.are.equal(0, status, output)
    support.contains(support.read(folder .. "/run.json"), '"of0"')
    support.contains(support.read(folder .. "/run.1.json"), '"of1"')
    assert.matches("rank 1\n[^\n]* kernel\n[^\n]* of1\n", output)
  end)

  it("fills the corners of blocks that are split both ways", function()
    local output, status = mpi.kparlua(4, { script [[
      local domain = mpi.cartesian { 4, 4, periodic = true }
      local u = kp.view("i32", domain.shape):fill(mpi.rank)
      domain:exchange(u)
      if mpi.rank == 0 then for _, row in ipairs(u:totable()) do print(table.concat(row)) end end]] })
    assert.are.same({ "3223\n1001\n1001\n3223\n", 0 }, { output, status })
  end)

  it("leaves revoked memory alone, with requests in flight, and keeps to a host's lock", function()
    local job = support.temp_file("job.lua", ([[package.cpath = %q .. package.cpath
      local host = require "embed_api"
      host.set("lock", "1")
      local mpi, address = require "kpar.mpi", host.heap(1 << 16)
      local x = host.wrap { data = address, type = "f64", extent = { 1 << 16 } }
      local y = x:clone():fill(0)
      local receive, send = mpi.irecv(x, 0, 1), mpi.isend(x, 0, 2)
      host.revoke(address)
      host.discard(address)
      mpi.recv(y, 0, 2)
      mpi.send(y, 0, 1)
      send:wait()
      print(y[#y - 1], pcall(receive.wait, receive))]]):format(support.build .. "/?.so;"))
    local output, status = support.kparlua({ job }, { env = mpi.env() })
    assert.are.equal(0, status, output)
    assert.matches("^65535.0\tfalse\t.*revoked by the host\n$", output)
  end)

  it("is one rank without mpirun", function()
    local job = script "print(mpi.rank, mpi.size, mpi.allreduce(5))"
    assert.are.same({ "0\t1\t5\n", 0 }, { support.kparlua({ job }, { env = mpi.env() }) })
  end)

  it("is not needed by the rest", function()
    for _, file in ipairs { "kparlua", "kpar.so" } do
      assert.is_nil(support.contains(support.run { "ldd", support.build .. "/" .. file }, "libc.so"):find "libmpi")
    end
  end)

  it("has exactly the functions of its definitions", function()
    local present = support.kparlua({ script [[
      for name, value in pairs(mpi) do if type(value) == "function" then print("mpi." .. name) end end
      for name in pairs(getmetatable(mpi.cartesian { 1 }).__index) do print("domain:" .. name) end
      for name in pairs(getmetatable(mpi.irecv(kp.view("f64", 1), 0)).__index) do print("request:" .. name) end]] },
      { env = mpi.env() })
    local function set_of(text, pattern)
      local set = {}
      for name in text:gmatch(pattern) do set[name] = true end
      return set
    end
    assert.are.same(set_of(support.read "lua/api/mpi.lua", "\nfunction ([%a.:]+)"), set_of(present, "%S+"))
  end)

  describe("ends the job", function()
    local waiting = script [[
      local big = mpi.isend(kp.view("f64", 100000), 0, 1)
      if mpi.rank == 1 then error "the pump is dry" end
      mpi.recv(kp.view("f64", 1), 1)]]

    for name, interpreter in pairs { kparlua = support.kparlua_path, ["stock Lua"] = "lua5.4" } do
      it("with the message of the one rank that fails, under " .. name, function()
        if support.sanitized and interpreter == "lua5.4" then return pending "needs a build without sanitizers" end
        local output, status = mpi.run(3, { interpreter, waiting }, STOCK)
        assert.are.equal(1, status, output)
        support.contains(output, "job.lua:3: the pump is dry")
      end)
    end

    it("when a rank has left before a collective call", function()
      local output, status = mpi.kparlua(2, { script "if mpi.rank == 1 then mpi.barrier() end" })
      assert.are.equal(1, status, output)
      support.contains(output, "job.lua:2: the ranks disagree: one is at barrier and another at the script's end")
    end)

    it("without an abort when all ranks fail", function()
      local output, status = mpi.kparlua(2, { script "mpi.barrier() io.write('no luck ', mpi.rank) os.exit(3)" })
      assert.are.equal(3, status, output)
      assert.is_nil(support.contains(output, "no luck 0", "no luck 1"):find "MPI_ABORT")
    end)
  end)

  it("uses a host's communicator, and leaves errors and the end to the host", function()
    local output, status = mpi.run(3, { support.build .. "/mpi_host", [[
      local mpi = require "kpar.mpi"
      local ranks = mpi.allreduce(1)
      mpi.irecv(require "kpar".view("f64", 1), 0)
      assert(ranks == 2, "alone")]] }, STOCK)
    assert.are.equal(0, status, output)
    support.contains(output, "alone", "the host goes on after 2 failures")
  end)

  describe("gives a rank", function()
    local report = script [[
      local threads = mpi.gather(kp.concurrency "openmp")
      if threads then print(table.concat(threads, " ")) end]]

    it("its share of the cores", function()
      local cores = tonumber((support.run({ "nproc" }, { env = { OMP_NUM_THREADS = false } })))
      local share = math.max(1, cores // 2)
      assert.are.equal(share .. " " .. share .. "\n", (mpi.kparlua(2, { report }, { OMP_NUM_THREADS = false })))
    end)

    it("the threads that the user asks for", function()
      assert.are.equal("6 6\n", (mpi.kparlua(2, { "--threads", 6, report })))
      assert.are.equal("6 6\n", (mpi.kparlua(2, { report }, { OMP_NUM_THREADS = 6 })))
    end)

    it("a GPU in turn", function()
      local output = mpi.kparlua(3, { script 'io.write(("rank %d on %s\\n"):format(mpi.rank, kp.space()))' },
        { LD_LIBRARY_PATH = support.build .. "/mock_cuda", KPAR_SPACE = false, KPAR_PACK = support.temp_dir() })
      support.contains(output, "rank 0 on cuda\n", "rank 1 on cuda:1\n", "rank 2 on cuda\n")
    end)
  end)

  it("calls a CUDA-aware MPI in the GPU's context, and leaves the host's", function()
    if support.sanitized then return pending "needs a build without sanitizers" end
    if not require "spec.support.gpu".ptx("", "sm_80") then return pending "needs NVRTC" end
    local output, status = support.kparlua({ "--space", "cuda", script [[
      local request = mpi.irecv(kp.view("f64", 4):to "cuda", 0)
      assert(not request:test())
      mpi.allreduce(kp.view("i32", 3))
      mpi.send(kp.view("f64", 4):to "cuda", 0)
      print("from rank " .. request:wait())]] }, { env = mpi.env { LD_LIBRARY_PATH = support.build .. "/mock_cuda",
      LD_PRELOAD = support.build .. "/libmock_cuda_aware.so" } })
    assert.are.equal(0, status, output)
    support.contains(output, "MPI is CUDA-aware", "from rank 0", "released with 0 contexts pushed")
  end)

  it("lets ranks fill one empty cache", function()
    local output, status = mpi.kparlua(3, { script [[
      mpi.barrier()
      assert(kp.parallel_reduce(10, {}, "acc += i;") == 45)]] },
      { KPAR_CACHE_DIR = support.temp_dir(), KPAR_SPACE = kp.space() })
    assert.are.equal(0, status, output)
  end)
end)
