// `gpu_ptx ARCHITECTURE FILE [fma]` prints ptxas's report on CUDA source, and then its PTX. Exits with 2 without NVRTC.
#include "backends/cuda/nvrtc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef kpar_cu_result measure_output(kpar_nvrtc_program, size_t *);
typedef kpar_cu_result read_output(kpar_nvrtc_program, char *);

static void print(kpar_nvrtc_program program, measure_output *measure, read_output *read) {
  size_t size = 0;
  char *text = measure(program, &size) == KPAR_NVRTC_SUCCESS ? calloc(size + 1, 1) : NULL;
  if (text && read(program, text) == KPAR_NVRTC_SUCCESS) puts(text);
  free(text);
}

static bool report(const kpar_nvrtc *nvrtc, const char *architecture, const char *source, kpar_rounding rounding) {
  void *library = dlopen(nvrtc->path, RTLD_LAZY);
  const char *const extra = "--ptxas-options=-v";
  kpar_nvrtc_program program = NULL;
  const kpar_cuda_source text = {.source = source, .rounding = rounding};
  bool compiled = kpar_nvrtc_compile(nvrtc, &text, architecture, extra, &program) == KPAR_NVRTC_SUCCESS;
  print(program, nvrtc->call.log_size, nvrtc->call.log);
  if (compiled)
    print(program, (measure_output *)dlsym(library, "nvrtcGetPTXSize"), (read_output *)dlsym(library, "nvrtcGetPTX"));
  nvrtc->call.destroy(&program);
  return compiled;
}

int main(int count, char **arguments) {
  kpar_nvrtc nvrtc = {.newest = KPAR_NVRTC_NEWEST};
  kpar_text source = {0};
  kpar_error error = {.message = "usage: gpu_ptx ARCHITECTURE FILE [fma]"};
  int status = 2;
  if (count >= 3 && kpar_nvrtc_load(&nvrtc, &error) && kpar_text_read_file(&source, arguments[2], 1 << 24, &error))
    status = !report(&nvrtc, arguments[1], kpar_text_string(&source),
                     count > 3 ? KPAR_ROUNDING_FUSED : KPAR_ROUNDING_AS_WRITTEN);
  else
    puts(error.message);
  kpar_text_free(&source);
  return status;
}
