// The file operations that the cache, packs and the compiler driver share. On failure they set errno.
#pragma once

#include "core/base/hash.h"
#include "core/base/path.h"
#include "core/base/text.h"

// Makes a folder and its missing parents.
bool kpar_folder_make(const char *folder, unsigned mode);

// A descriptor of a nameless file that holds the bytes and is read from its start, or -1.
int kpar_file_in_memory(const void *bytes, size_t length);
// The file `folder/name` appears whole or not at all.
bool kpar_file_publish(const char *folder, const char *name, const kpar_text *bytes);

// A temporary folder. Its owner holds a lock on it, so that one left by a killed process can be told from one in use.
typedef struct {
  kpar_path path;
  int lock;
} kpar_workspace;

bool kpar_workspace_open(kpar_workspace *workspace, const char *parent);
void kpar_workspace_close(kpar_workspace *workspace);
// Removes `parent/name` if it is a workspace whose owner has gone.
void kpar_workspace_reclaim(const char *parent, const char *name);

// An entry is a file named after its key that holds an object and then a checksum of both.
enum { KPAR_MAX_OBJECT_BYTES = 1 << 30 };

bool kpar_entry_path(kpar_path *path, const char *folder, kpar_hash key);
bool kpar_entry_is_name(const char *name);
// Fills an empty `object`. errno is EBADMSG for a damaged entry.
bool kpar_entry_read(const char *folder, kpar_hash key, kpar_text *object);
bool kpar_entry_write(const char *folder, kpar_hash key, const kpar_text *object);
