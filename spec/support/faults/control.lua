-- Work for fault_host that plays the host: definitions, limits, versioned tensors, revocation and interruption.
local space, _, _, build = ...
package.cpath = build .. "/?.so;" .. package.cpath
local host, defining = require "embed_api", require "embed_define"
local address, keeper = host.allocate(3)

local function fails(cause, ...)
  local ran, message = pcall(...)
  assert(not ran, "wrong answer")
  if not message:find(cause) then error(message, 0) end
end

local function job()
  local kp = require "kpar"
  host.take_interrupt()
  for name, value in pairs { space = space, memory = "1k", lock = "1" } do host.set(name, value) end
  defining.define("const int N", string.pack("i", 2))
  defining.define("const int N", string.pack("i", 3))
  defining.define("double twice(double)", defining.twice)
  local x = host.wrap { data = address, type = "f64", extent = { 3 } }
  kp.parallel_for(#x, { x = x }, "#ifdef KPAR_CPU\nx(i) = twice(N);\n#else\nx(i) = 2 * N;\n#endif")
  local shared = host.round_trip(kp.readonly(x))
  fails("cap of 1024", kp.view, "u8", 2000)
  host.interrupt()
  fails("interrupted", kp.parallel_reduce, 1, {}, "acc += 1;")
  host.revoke(address)
  fails("revoked", shared.clone, shared)
  assert(host.peek(address, 2) == 6 and keeper, "wrong answer")
end

local function judge(message, raised)
  if raised then pcall(host.sync) end -- a wait for a GPU that failed meanwhile is reported by the next
  require "spec.support.faults.judge" (job)(message, raised)
end

return job, judge, true
