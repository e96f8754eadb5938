// CUB's device-wide sum, scan, histogram and sort, as a library for gpu_bench. Each returns NULL, or what went wrong.
//   nvcc -O2 -arch=native -shared -Xcompiler -fPIC -o cub.so cub.cu
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

// The workspace is kept between calls, as kparlua's is.
template <class F> static const char *with_workspace(F algorithm) {
  static void *workspace;
  static size_t room;
  size_t bytes = 0;
  cudaError_t error = algorithm(nullptr, bytes);
  if (!error && bytes > room) {
    cudaFree(workspace);
    error = cudaMalloc(&workspace, bytes);
    room = error ? 0 : bytes;
  }
  if (!error) error = algorithm(workspace, bytes);
  return error ? cudaGetErrorString(error) : nullptr;
}

extern "C" const char *cub_sum(const double *x, double *total, int n) {
  return with_workspace([=](void *room, size_t &bytes) { return cub::DeviceReduce::Sum(room, bytes, x, total, n); });
}

extern "C" const char *cub_scan(const double *x, double *y, int n) {
  return with_workspace([=](void *room, size_t &bytes) { return cub::DeviceScan::ExclusiveSum(room, bytes, x, y, n); });
}

extern "C" const char *cub_histogram(const int *x, int *bins, int n) {
  return with_workspace([=](void *room, size_t &bytes) {
    return cub::DeviceHistogram::HistogramEven(room, bytes, x, bins, 257, 0, 256, n);
  });
}

extern "C" const char *cub_sort(const int *keys, int *sorted, int n) {
  return with_workspace(
      [=](void *room, size_t &bytes) { return cub::DeviceRadixSort::SortKeys(room, bytes, keys, sorted, n); });
}
