-- What kp.sort promises on a GPU, beyond spec/language/sort_spec.lua. KPAR_TEST_SORTS=all tries every type of key.
local kp = require "kpar"

local device = (os.getenv "KPAR_SPACE" or ""):match "^cuda.*" or "cudasim"
local usable = table.concat(kp.spaces(), " "):find(device:match "%a+")

local TYPES = { { "f32", "i32" } }
if os.getenv "KPAR_TEST_SORTS" == "all" then
  for key, value in ("bool i32 i8 i64 u8 f32 i16 c128 u16 u32 f16 i32 bf16 c64 i32 f64 u32 u32 i64 i32 u64 u64 f64 i64")
    :gmatch "(%S+) (%S+)" do
    TYPES[#TYPES + 1] = { key, value }
  end
end

-- Keys of a C expression in `r`, a random number, and `bits`, a random u64. The values are their places.
local function columns(types, n, key)
  local args = { keys = kp.view(types[1], n), origins = kp.view(types[2], n), n = n }
  kp.parallel_for(kp.range { n, space = "serial" }, args, [[
    f64 r = random_normal(n, i);
    u64 bits = (u64)(random_uniform(n, i) * 0x1p53) * 0x9e3779b97f4a7c15;
    origins(i) = i, keys(i) = ]] .. key .. ";")
  args.given = args.keys:clone()
  return args
end

local function any_key(types) return types[1]:find "f" and "r" or types[1] == "bool" and "r > 0" or "bits" end

local function check(args)
  assert.equal(0, kp.parallel_reduce(kp.range { args.n, space = "serial" }, args, [[
    i64 origin = creal(origins(i)), before = i ? creal(origins(i - 1)) : -1;
    acc += keys(i) != given(origin) ||
      (i && (keys(i - 1) > keys(i) || (keys(i - 1) == keys(i) && before >= origin)));]]))
end

describe("kp.sort on a GPU", function()
  if not usable then return pending("sorts, given the space " .. device, function() end) end
  local before = kp.space()
  setup(function() kp.set_space(device) end)
  teardown(function() kp.set_space(before) end)

  it("makes the same launches whatever the keys, and brings nothing to the host", function()
    local counts = {}
    for k, key in ipairs { "r", "7", "bits >> 63" } do
      local args = columns(TYPES[1], 100 * k, key)
      args.keys:to(device)
      args.origins:to(device)
      local start = kp.stats()
      kp.sort(args.keys, args.origins)
      assert.equal(start.bytes_moved, kp.stats().bytes_moved)
      counts[k] = kp.stats().launches - start.launches
      check(args)
    end
    assert.same({ counts[1], counts[1], counts[1] }, counts)
  end)

  for _, types in ipairs(TYPES) do
    -- Teams take two tiles once one for each would overfill the GPU. `items` is no less than a thread's keys.
    it(("carries places from tile to tile, for %s and %s"):format(types[1], types[2]), function()
      local items = types == TYPES[1] and 18 or 30
      local key = types[1]:find "f" and "8 + (bits >> 61)" or "bits >> 61"
      local args = columns(types, items * kp.concurrency() + 77, key)
      kp.sort(args.keys, args.origins)
      check(args)
    end)
  end

  for _, types in ipairs(device == "cudasim" and TYPES or {}) do
    it(("uses 80%% of the bytes that it fetches, for %s and %s"):format(types[1], types[2]), function()
      local function totals()
        local used, fetched = 0, 0
        for _, row in ipairs(kp.profile()) do
          if row.name:find "^sort" then used, fetched = used + row.bytes_used, fetched + row.bytes_fetched end
          assert.equal(0, row.spilled_bytes or 0)
        end
        return used, fetched
      end
      local args, used, fetched = columns(types, 5000, any_key(types)), totals()
      kp.sort(args.keys, args.origins)
      local more_used, more_fetched = totals()
      assert.is_true(more_used - used > 2 * args.n)
      assert.is_true(more_used - used >= 0.8 * (more_fetched - fetched))
      check(args)
    end)
  end
end)
