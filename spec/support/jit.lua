-- Child processes that compile kernels, each set with a cache of its own.
local luassert = require "luassert"
local support = require "spec.support"

local jit = {}

-- Lua that checks the result of one distinct kernel for each number, and prints the counters.
function jit.script(...)
  return ([[
    for _, k in ipairs { %s } do
      assert(kp.parallel_reduce(10, {}, "acc += i * " .. k .. ";") == 45 * k)
    end
    print(("compiles %%d, hits %%d"):format(kp.stats().compiles, kp.stats().disk_hits))
  ]]):format(table.concat({ ... }, ", "))
end

-- An environment with an empty cache and none of the user's settings. `changes` go on top.
function jit.environment(changes)
  local env = { KPAR_SPACE = "serial", KPAR_CACHE_DIR = support.temp_dir(), KPAR_CACHE_SIZE = false, KPAR_CC = false,
    KPAR_CPU_LEVEL = false, KPAR_PACK = false, KPAR_GPU_ARCHS = false }
  for name, value in pairs(changes or {}) do env[name] = value end
  return env
end

-- Asserts that a run of the kernels `numbers` succeeds with these counters. Further arguments are kparlua's options.
function jit.counts(compiles, hits, env, numbers, ...)
  local arguments = { ... }
  table.move({ "-e", jit.script(table.unpack(numbers)) }, 1, 2, #arguments + 1, arguments)
  local output, status = support.kparlua(arguments, { env = env })
  luassert.same({ ("compiles %d, hits %d\n"):format(compiles, hits), 0 }, { output, status })
end

-- Asserts that a run of kernel 1 fails with each of the plain strings.
function jit.fails(env, ...)
  local output, status = support.kparlua({ "-e", jit.script(1) }, { env = env })
  luassert.equal(1, status, output)
  return support.contains(output, ...)
end

-- Runs a line of shell in which $1 is kparlua and $2 is `script`, and asserts that it succeeds.
function jit.shell(line, env, script)
  return support.succeeded(support.run({ "sh", "-ec", line, "sh", support.kparlua_path, script or jit.script(1) },
    { env = env, cwd = support.temp_dir() }))
end

-- Writes an executable shell script, and returns its path.
function jit.program(text, path)
  path = support.write(path or support.temp_file "compiler", "#!/bin/sh\n" .. text .. "\n")
  assert(os.execute("chmod +x " .. support.quote(path)))
  return path
end

-- A compiler that also adds to the file `listing` what objdump, with `options`, says of each module.
function jit.dumping_compiler(compiler, options, listing)
  return jit.program(([[%s "$@" || exit
    while [ $# -gt 0 ] && [ "$1" != -o ]; do shift; done
    [ $# = 0 ] || objdump %s "$2" >> %s]]):format(compiler, options, support.quote(listing)))
end

-- Whether the command runs here. If not, the spec is left pending.
function jit.works(pending, ...)
  local output, status = support.run { ... }
  if status ~= 0 then pending(("needs a working %s: %s"):format(..., output)) end
  return status == 0
end

jit.on_x86 = support.run { "uname", "-m" } == "x86_64\n"
jit.lowest_level = jit.on_x86 and "x86-64" or "armv8-a"

return jit
