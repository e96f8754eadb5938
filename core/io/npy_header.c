#include "core/io/npy_header.h"

#include <inttypes.h>
#include <stdio.h>

enum { PREAMBLE = 10, ALIGNMENT = 64 };

size_t kpar_npy_header(char header[KPAR_NPY_HEADER_BYTES], kpar_type type, bool fortran_order, int rank,
                       const int64_t *extent) {
  char text[KPAR_NPY_HEADER_BYTES - ALIGNMENT];
  int length = snprintf(text, sizeof text, "{'descr': '%c%s', 'fortran_order': %s, 'shape': (",
                        kpar_type_size(type) == 1 ? '|' : '<', kpar_types[type].npy, fortran_order ? "True" : "False");
  for (int d = 0; d < rank; d++)
    length += snprintf(text + length, sizeof text - (size_t)length, "%s%" PRId64, d ? ", " : "", extent[d]);
  length += snprintf(text + length, sizeof text - (size_t)length, "%s), }", rank == 1 ? "," : "");
  int padded = (PREAMBLE + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT - PREAMBLE;
  return (size_t)snprintf(header, KPAR_NPY_HEADER_BYTES, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, padded % 256, padded / 256,
                          padded - 1, text);
}
