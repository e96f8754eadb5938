// NumPy's .npy files.
#pragma once

#include "core/io/file.h"

// Makes a view from a file of version 1, 2 or 3. After a failure there is nothing to release.
bool kpar_npy_read(const kpar_input *input, kpar_quota *quota, kpar_view *view, kpar_error *error);
kpar_writer kpar_npy_write;
