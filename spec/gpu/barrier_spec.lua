-- Where the planner puts a barrier off, a later one must stand in for it. cudasim reports any race in shared memory.
local kp = require "kpar"

local LEAGUE = 200 -- more than are resident, so that a block runs several teams

-- The body must leave the same in `out` as on a CPU.
local function agrees(policy, body)
  local results = {}
  for s, space in ipairs { "serial", "cudasim" } do
    local out = kp.view("i64", { LEAGUE, 64 })
    kp.parallel_for(policy:with { space = space }, { out = out }, body)
    results[s] = out:totable()
  end
  assert.same(results[1], results[2])
end

describe("on a GPU, work items wait", function()
  it("after the last round of a kp.seq, and for the team before them unless they just have", function()
    local each = kp.team_vector_range("i", 64)
    agrees(kp.team { LEAGUE, team_size = 64 }, {
      kp.scratch("s", "i64", 64),
      each "s(i) = i + league_rank;",
      kp.seq("k", "league_rank % 3") { each "out(league_rank, i) += s(63 - i);", each "s(i) = i * k;" },
      each "out(league_rank, i) += 3 * s((i + 33) % 64);",
      kp.when "league_rank % 2" { kp.barrier() },
    })
  end)

  it("for the vector loops in a nowait loop", function()
    local lanes = kp.thread_vector_range("j", 16)
    agrees(kp.team { LEAGUE, team_size = 4, vector_length = 16 }, {
      kp.scratch("s", "i64", { 4, 16 }),
      kp.team_thread_range("t", 4) { nowait = true, kp.seq("k", 2) { lanes "s(t, j) = t + j + k;" } },
      kp.team_thread_range("t", 4) { nowait = true, lanes "out(league_rank, 16 * t + j) = s(t, 15 - j);" },
      kp.team_thread_range("t", 4) { lanes "s(t, j) = 0;" },
    })
  end)

  it("for the local loops in a nowait loop, and between rounds that share by rank", function()
    local across = kp.loop("x", 16)
    local function row(code) return across { map = "local.x", direct = true, code } end
    agrees(kp.grid {}, { kp.loop("g", LEAGUE) { map = "group.x",
      kp.scratch("s", "i64", { 4, 16 }),
      kp.loop("y", 4) { map = "local.y", direct = true, nowait = true, row "s(y, x) = g + x * y;" },
      kp.loop("y", 4) { map = "local.y", direct = true, nowait = true, row "out(g, 16 * y + x) = s(y, 15 - x);" },
      kp.loop("y", 8) { map = "local.y", size = 4,
        row "s(team_rank / 16, x) = y - x;",
        row "out(g, team_rank) += s(team_rank / 16, 15 - x);",
      },
    } })
  end)
end)
