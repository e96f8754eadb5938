// Complex numbers and floats of 16 bits in generated code. prelude/numbers.h has what this names.
#pragma once

#include "core/emit/emit.h"

const char *kpar_format_complex(kpar_emitter *out, const kpar_c_type *type, kpar_complex z);
// The line that defines a built-in which may be given complex numbers in this kernel, or NULL.
const char *kpar_complex_macro(kpar_emitter *out, const kpar_name *name);
// Declares those of I, c64, view1_f16 and their kin that the script uses.
void kpar_emit_number_names(kpar_emitter *out);

// These two go round each node that is printed. The first returns what the second takes.
int kpar_open_conversion(kpar_printer *printer, const kpar_c_node *node);
void kpar_close_conversion(kpar_printer *printer, int open);
// Prints an operation that the compiler cannot be left to do, and returns whether the node is one.
bool kpar_print_number(kpar_printer *printer, const kpar_c_node *node);
