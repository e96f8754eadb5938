-- Runs the programs beside this file, which reach a device and NVRTC without the emitter.
local support = require "spec.support"

local gpu = {}

-- A file of CUDA source in the generated form, from kernels' bodies by name. They see `out` (ints on the device),
-- `host`, `mapped`, `shared` (all pointers to int) and `t`, the thread.
function gpu.source(kernels)
  local names, parts = {}, { [[
#define KP_WORDS 3
namespace kp_user {
#ifndef KP_SIMULATED
extern __shared__ __align__(16) unsigned char kp_shared[];
#endif
union kp_word { int *pointer; double number; };
struct kp_params { kp_word word[KP_WORDS]; };
]] }
  for name in pairs(kernels) do names[#names + 1] = name end
  table.sort(names)
  for _, name in ipairs(names) do
    parts[#parts + 1] = ([[
extern "C" __global__ void __launch_bounds__(512) %s(const kp_params kp_in) {
  int *out = kp_in.word[0].pointer, *host = kp_in.word[1].pointer, *mapped = kp_in.word[2].pointer;
  int *shared = (int *)kp_shared, t = threadIdx.x;
#line 1 "%s"
%s
}
]]):format(name, name, kernels[name])
  end
  return support.temp_file("kernels.cu", table.concat(parts) .. "}\n")
end

-- The output of probe.c's steps, which are words in a string, after compiling `file` if there is one.
function gpu.probe(space, file, steps, env)
  local words = { support.build .. "/gpu_probe", space, file and "compile", file }
  for word in steps:gmatch "%S+" do words[#words + 1] = word end
  env = env or {}
  env.KPAR_GPU_ARCHS = env.KPAR_GPU_ARCHS or false
  local output, status = support.run(words, { env = env })
  assert(status == 0, output)
  return output
end

-- ptxas's report on CUDA source, followed by the PTX; nil where there is no NVRTC.
function gpu.ptx(source, architecture, fma)
  local output, status = support.run { support.build .. "/gpu_ptx", architecture, support.temp_file("k.cu", source),
    fma and "fma" or nil }
  if status == 2 then return nil end
  assert(status == 0, output)
  return output
end

return gpu
