// Positions in a script. Lua strings carry none, so a string's own line is looked up only to report an error.
#pragma once

#include "core/base/error.h"

#include <limits.h>

typedef struct {
  const char *file; // borrowed
  int line;
  bool on_disk;      // `file` is a path, not the name of a chunk
  const char *chunk; // borrowed: the text of one that was loaded from memory, if Lua has kept it
} kpar_site;

// The position of a line (from 1) of `string`, which was given to the statement at `site`. Where the script has no such
// literal the result is the statement's own position, and false.
bool kpar_site_find(kpar_site *site, const char *string, int line);

// The real path of a file in `folder`, which if relative lies beside the site's file.
bool kpar_site_locate(const kpar_site *beside, const char *folder, const char *name, char found[PATH_MAX]);

// Puts "file:line: " before the error's message.
void kpar_site_blame(kpar_site site, kpar_error *error);
// The same for a line of a string, found as above. A computed string's line is named in the message.
void kpar_site_blame_string(kpar_site site, const char *string, int line, kpar_error *error);
