// How generated code names the host's functions and pointers.
#pragma once

#include "core/emit/emit.h"

// Declares a variable for each that the plan uses.
void kpar_emit_definitions(kpar_emitter *out);
// The macro that leads a name to its variable.
const char *kpar_definition_macro(kpar_emitter *out, const kpar_name *name);
