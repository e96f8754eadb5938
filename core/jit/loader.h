// Loads a shared object so that its static data belongs to one caller alone.
#pragma once

#include "core/base/text.h"

// Returns a handle for dlsym and dlclose. `path` is empty, or names a file that starts with the object's bytes.
void *kpar_loader_open(const kpar_text *object, const char *path, kpar_error *error);
