// Packs: folders of compiled objects, keyed by content and target, that load without a compiler. See docs/cache.md.
#pragma once

#include "core/jit/cache.h"
#include "core/jit/files.h"

// Fills an empty `object` and names the target's folder that held it. `miss` says why the pack has nothing suitable.
bool kpar_pack_get(const char *pack, const kpar_recipe *recipe, kpar_text *object, kpar_path *folder, kpar_error *miss);
// Adds to the runtime's KPAR_SETTING_PACK_INTO. Another version's pack is then upgraded, unless the runtime defers
// that.
bool kpar_pack_put(kpar_runtime *runtime, const char *target, kpar_hash content, const kpar_text *object,
                   kpar_error *error);
// Hands that pack over to this version, by one rename, if it is another's and has been added to.
bool kpar_pack_upgrade(kpar_runtime *runtime, kpar_error *error);

// Adds a pack's version, its targets and its index, for people.
bool kpar_pack_list(const char *pack, kpar_text *text, kpar_error *error);
