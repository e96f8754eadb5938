// The element types in HDF5, as h5py has them. Each datatype returned is the caller's to close.
#pragma once

#include "core/base/types.h"

#include <hdf5.h>

// Any type but bf16.
hid_t kpar_hdf5_datatype(kpar_type type);
// The type that holds a file's values, and the datatype to read them as; negative if there is none.
hid_t kpar_hdf5_match(hid_t stored, kpar_type *type);
