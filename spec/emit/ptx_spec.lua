-- What the real NVRTC makes of the generated CUDA. These need no GPU, and are pending without NVRTC.
local kp = require "kpar"
local gpu = require "spec.support.gpu"
local support = require "spec.support"

local args = { x = kp.view("f64", 4096), y = kp.view("f64", 4096), z = kp.view("f64", 4096) }

-- `check` gets ptxas's report followed by the PTX, and the architecture.
local function with_ptx(policy, body, check)
  local source = kp.source(policy:with { space = "cudasim" }, args, body)
  for _, architecture in ipairs { "sm_75", "sm_90" } do
    local ptx = gpu.ptx(source, architecture)
    if not ptx then return pending "needs NVRTC" end
    check(ptx, architecture)
  end
end

local function has(ptx, instruction) return ptx:find("%s" .. instruction:gsub("%.", "%%.")) ~= nil end
local function has_barrier(ptx) return has(ptx, "bar.sync") or has(ptx, "barrier.sync") end
local function has_local_memory(ptx) return has(ptx, ".local") or not ptx:find " 0 bytes stack frame" end

describe("the PTX", function()
  it("of a flat parallel_for has no barrier, shuffle or local memory", function()
    for _, policy in ipairs { kp.range { 4096 }, kp.mdrange { 64, 64 } } do
      with_ptx(policy, "y(i) = 2 * x(i);", function(ptx)
        assert.same({ true, false, false, false },
          { has(ptx, "st.global"), has_barrier(ptx), has(ptx, "shfl"), has_local_memory(ptx) })
      end)
    end
  end)

  it("of a triad makes several loads of 16 bytes for each view before its stores, which are as wide", function()
    for _, type in ipairs { "f32", "u8" } do
      local views = { x = kp.view(type, 64), y = kp.view(type, 64), z = kp.view(type, 64) }
      local ptx = gpu.ptx(kp.source(kp.range { 64, space = "cudasim" }, views, "x(i) = y(i) + 3 * z(i);"), "sm_90")
      if not ptx then return pending "needs NVRTC" end
      local order = ""
      for use in ptx:gmatch "%s([ls])[dt]%.global[.%a]*%.v4%.[ubf]32" do order = order .. use end
      assert.equal(type == "f32" and "llllllllssss" or "llllss", order)
    end
  end)

  it("of a stencil neither multiplies nor divides from one cell to the next", function()
    local views = { u = kp.view("f64", { 8, 8 }), v = kp.view("f64", { 8, 8 }) }
    local ptx = gpu.ptx(kp.source(kp.mdrange { { 1, 7 }, 8, space = "cudasim" }, views,
      "v(i, j) = u(i - 1, j) + u(i + 1, j);"), "sm_90")
    if not ptx then return pending "needs NVRTC" end
    local between = ptx:match "st%.global(.-)st%.global"
    assert.same({ true, false, false, false },
      { has(between, "ld.global"), has(between, "mul"), has(between, "mad"), has(between, "div") })
  end)

  it("of a periodic stencil spills nothing around its divisions", function()
    local views = { u = kp.view("f64", { 8, 8 }), v = kp.view("f64", { 8, 8 }), n = 8, rate = 0.5 }
    local ptx = gpu.ptx(kp.source(kp.mdrange { 8, 8, space = "cudasim" }, views, [[
      f64 around = u((i - 1 + n) % n, j) + u((i + 1) % n, j) + u(i, (j - 1 + n) % n) + u(i, (j + 1) % n);
      v(i, j) = u(i, j) + rate * (around - 4 * u(i, j));
    ]]), "sm_90")
    if not ptx then return pending "needs NVRTC" end
    assert.is_false(has_local_memory(ptx))
  end)

  it("of a reduction and a scan over lanes has shuffles, and neither a barrier nor an atomic", function()
    for _, use in ipairs { "reduce", "scan" } do
      with_ptx(kp.team { 4, team_size = 8, vector_length = 16 }, {
        kp.team_thread_range("i", 64) {
          kp.thread_vector_range("j", 64) { [use] = kp.sum "s", "s += x(64 * i + j);" },
          "y(64 * league_rank + i) = s;",
        },
      }, function(ptx)
        assert.same({ true, false, false }, { has(ptx, "shfl.sync"), has_barrier(ptx), has(ptx, "atom") })
      end)
    end
  end)

  it("has a barrier between a team's loops only if one needs the other", function()
    for second, is_needed in pairs { ["z(i) = y(99 - i);"] = true, ["z(i) = x(99 - i);"] = false } do
      with_ptx(kp.team { 1, team_size = 128 }, {
        kp.team_thread_range("i", 100) "y(i) = x(i);",
        kp.team_thread_range("i", 50) (second),
      }, function(ptx) assert.equal(is_needed, has_barrier(ptx)) end)
    end
  end)

  it("of an asynchronous copy has cp.async, on the GPUs that have it", function()
    with_ptx(kp.team { 4, team_size = 64 }, {
      kp.scratch("tile", "f64", 256),
      kp.copy_async("tile", "x", { offset = "256 * league_rank", count = 256 }),
      kp.commit "copied",
      kp.wait "copied",
      kp.team_thread_range("i", 256) "y(256 * league_rank + i) = tile(255 - i);",
    }, function(ptx, architecture)
      support.contains(ptx, "ld.shared")
      for _, instruction in ipairs { "cp.async.ca.shared.global", "cp.async.cg.shared.global", "cp.async.commit_group",
        "cp.async.wait_group" } do
        assert.equal(architecture == "sm_90", has(ptx, instruction))
      end
    end)
  end)

  it("reads neighbouring elements of scratch 16 bytes at a time", function()
    with_ptx(kp.team { 4, team_size = 64 }, {
      kp.scratch("tile", "f32", 256),
      kp.scratch_load("tile", "x"),
      kp.team_thread_range("i", 64) "y(i) = tile(4 * i) * tile(4 * i + 1) + tile(4 * i + 2) * tile(4 * i + 3);",
    }, function(ptx) assert.is_true(has(ptx, "ld.shared.v4")) end)
  end)

  it("keeps privates in registers, unless they are indexed by data", function()
    for index, is_local in pairs { ["7 - k"] = false, ["(int)x(k)"] = true } do
      with_ptx(kp.team { 4, team_size = 128, vector_length = 1 }, {
        kp.private("v", "f64", 8),
        kp.private("mine", "f64"),
        kp.tile_load("v", "x", { offset = "1024 * league_rank", valid = 1000, order = "striped" }),
        kp.per_thread("mine = 0; for (int k = 0; k < 8; k++) mine += k * v[" .. index .. "];"),
        kp.team_scan(kp.sum "before", "mine"),
        kp.per_thread "for (int k = 0; k < 8; k++) v[k] += before;",
        kp.tile_store("y", "v", { offset = "1024 * league_rank" }),
      }, function(ptx) assert.equal(is_local, has_local_memory(ptx)) end)
    end
  end)
end)
