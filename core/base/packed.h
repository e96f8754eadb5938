// Text that the build has deflated, since many programs never need it. See kpar_embed_packed in
// lua/install/embed.cmake.
#pragma once

#include <stddef.h>

typedef struct {
  const char *deflated;
  size_t deflated_length;
  char *text; // static, and all zeros until the first use; it has room for a zero after `length` bytes
  size_t length;
} kpar_packed;

const char *kpar_unpack(const kpar_packed *packed);
