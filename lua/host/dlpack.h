// DLPack's types, with the versioned tensor of 1.0, which Debian 12's header lacks.
#pragma once

#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL

struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self); // this much is the same in every version
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif
