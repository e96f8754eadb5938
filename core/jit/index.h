// A pack's index: a text file for each kernel, which is a title and then lines of "what: value". Loading never needs
// it.
#pragma once

#include "core/jit/cache.h"

// `strings` tells one kernel from another, whatever their arguments and their places.
bool kpar_index_add(const char *pack, kpar_hash strings, const kpar_text *record, kpar_error *error);
bool kpar_index_has(const char *pack, kpar_hash strings, const kpar_text *record);
// Adds how a record differs from the nearest of the same strings, or else of the same title. Nothing if there is none.
void kpar_index_compare(const char *pack, kpar_hash strings, const kpar_text *record, kpar_text *differences);
// Adds the records that a version of kparlua has made, in the order of their titles.
void kpar_index_list(const char *pack, const char *version, kpar_text *text);
