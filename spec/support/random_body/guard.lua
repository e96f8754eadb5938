-- Views that start or end at a page which may not be touched, for the CPU spaces.
local kp = require "kpar"
local scope = require "spec.support.random_body.scope"

local PAGE = 1 << 16 -- the largest that Linux uses
local MAPPED = 2 << 20 -- a view of this size has pages of its own, which go back to the system with their protection

local protect = kp.kernel { reduce = kp.sum("offset", "i64"), header = "#include <sys/mman.h>", [[
  char *start = (char *)&whole(0), *guard = start + (page - (uintptr_t)start % page);
  assert(mprotect(guard, page, PROT_NONE) == 0 && mprotect(guard + 2 * page, page, PROT_NONE) == 0);
  offset += guard + page - start;
]] }

local windows = {}

-- The elements between two guard pages, the same for each name and type.
local function window(name, type)
  local key, bytes = name .. type, scope.width(type) // 8
  if not windows[key] then
    local whole = kp.view(type, MAPPED // bytes)
    local first = kp.parallel_reduce(kp.range { 1, space = "serial" }, { whole = whole, page = PAGE }, protect) // bytes
    windows[key] = whole:sub { first, first + PAGE // bytes }
  end
  return windows[key]
end

-- A view of rank 1 whose `side`, "start" or "end", is guarded. It shares memory with the earlier ones of its name.
return function(name, type, count, side)
  local all = window(name, type)
  return all:sub(side == "start" and { 0, count } or { #all - count, #all })
end
