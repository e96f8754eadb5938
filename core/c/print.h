// Prints trees as C, keeping to the lines that their tokens came from. The owner embeds a printer, and changes what is
// printed through its hooks.
#pragma once

#include "core/base/text.h"
#include "core/c/tree.h"

typedef struct kpar_c_printer kpar_c_printer;
struct kpar_c_printer {
  kpar_text *text;
  // These two print a node or a token their own way and return true, or else return false.
  bool (*node)(kpar_c_printer *out, const kpar_c_node *node);
  bool (*token)(kpar_c_printer *out, const kpar_c_token *token);
  // Writes a whole line that tells the compiler where the next one is from.
  void (*mark)(kpar_c_printer *out, const kpar_c_source *source, int line);
  int indent;
  const kpar_c_source *source; // with `line`, where the compiler takes the output to be; NULL if that is not known
  int line;
  int brackets;                 // open, other than braces
  const kpar_c_token *previous; // if it is the last thing printed
  bool is_placed;               // the space before the next token has been seen to
};

void kpar_c_print(kpar_c_printer *out, const kpar_c_node *node);
// Without the hook for this node itself.
void kpar_c_print_plain(kpar_c_printer *out, const kpar_c_node *node);
// The part of the node from one token up to another. Neither may lie inside a child.
void kpar_c_print_part(kpar_c_printer *out, const kpar_c_node *node, const kpar_c_token *from, const kpar_c_token *end);
void kpar_c_print_token(kpar_c_printer *out, const kpar_c_token *token);
// Other text, on the current line.
KPAR_PRINTF(2, 3) void kpar_c_put(kpar_c_printer *out, const char *format, ...);
// Goes to the token's line, and leaves any space before it, so that what is put next takes its place.
void kpar_c_place(kpar_c_printer *out, const kpar_c_token *token);
void kpar_c_end_line(kpar_c_printer *out); // unless one has just ended

// Puts a number so that it reads back with this type and value. The host defines KP_INFINITY and KP_NAN.
void kpar_c_put_value(kpar_c_printer *out, const kpar_c_type *type, kpar_c_value value);
// The name of void or of a type of number.
const char *kpar_c_basic_name(const kpar_c_type *type);
