// Copies between the host and a GPU. Only pinned memory can be copied while the host goes on, so they pass through two
// pinned buffers: the GPU works on one while the host fills or empties the other. Start from {0}.
#pragma once

#include "backends/cuda/driver.h"
#include "core/device/backend.h"

typedef struct {
  char *memory;
  size_t bytes, used;
  kpar_cu_event done; // follows its latest copy
} kpar_stage;

typedef struct {
  kpar_stage stages[2];
  int turn;
} kpar_staging;

// Within the context. On return the host's side has been read or written.
kpar_cu_result kpar_staging_upload(kpar_space *space, kpar_cu_address to, const char *from, size_t bytes);
kpar_cu_result kpar_staging_download(kpar_space *space, char *to, kpar_cu_address from, size_t bytes);

void kpar_staging_close(kpar_space *space);
