// The kernel that ends each round of a conditional node, and decides whether another follows.

// An earlier NVRTC cannot make the call. The module then has no kernel, and the host reads the flag.
#if defined KP_SIMULATED || __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204

#ifndef KP_SIMULATED // the driver provides it
extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(unsigned long long, unsigned);
#endif

struct kp_params {
  u64 *record; // its fourth word is set after a failure, and its fifth counts the rounds down
  const bool *flag;
  u64 handle;
};

extern "C" __global__ void __launch_bounds__(1) kp_main(const kp_params kp_in) {
  cudaGraphSetConditional(kp_in.handle, --kp_in.record[4] && *kp_in.flag && !kp_in.record[3]);
}

#endif
