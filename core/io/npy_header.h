// The start of an .npy file, for the library and for the module that writes .npz.
#pragma once

#include "core/base/types.h"

enum { KPAR_NPY_HEADER_BYTES = 320 };

// Returns its length.
size_t kpar_npy_header(char header[KPAR_NPY_HEADER_BYTES], kpar_type type, bool fortran_order, int rank,
                       const int64_t *extent);
