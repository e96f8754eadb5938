// CUDA C++, as NVRTC compiles it.
#include "backends/cuda/backend.h"

extern const char kpar_prelude_cuda[], kpar_prelude_cuda_team[], kpar_prelude_cuda_scratch[], kpar_prelude_cuda_grid[],
    kpar_prelude_cuda_stream[], kpar_prelude_cuda_bins[], kpar_prelude_cuda_dialect[];

static const char *const preludes[] = {
    kpar_prelude_cuda,        kpar_prelude_cuda_team, kpar_prelude_cuda_scratch, kpar_prelude_cuda_grid,
    kpar_prelude_cuda_stream, kpar_prelude_cuda_bins, kpar_prelude_cuda_dialect, NULL};

const kpar_gpu_target kpar_cuda_target = {
    .preludes = preludes,
    .kernel = "extern \"C\" __global__ void",
    .launch_bounds = "__launch_bounds__",
    .block_barrier = "__syncthreads();",
    .lanes_barrier = "__syncwarp(kp_lanes_mask());",
    .unroll = "#pragma unroll",
    .warp = KPAR_CUDA_WARP,
};

void kpar_cuda_emit(const kpar_plan *plan, kpar_text *source) { kpar_gpu_emit(&kpar_cuda_target, plan, source); }
