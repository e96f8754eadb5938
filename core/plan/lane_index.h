// Guesses which elements of scratch the lanes of a warp ask for together, by working out an access's subscripts for a
// few warps and rounds of the loops around it. Only speed depends on the guess.
#pragma once

#include "core/plan/plan.h"

enum { KPAR_WARP_LANES = 32 };
// Samples count from 0, and take round numbers for what is known only at launch. This one takes odd numbers, so what is
// aligned in it as well is aligned by its form.
enum { KPAR_ODD_SAMPLE = -1 };

// The loops around an access, from the innermost: each a statement of the nest, or else a `for` of C.
typedef struct kpar_enclosure {
  struct kpar_enclosure *outer;
  const kpar_step *step;
  const kpar_c_node *loop;
  int round; // of a `for`: 1 + the round to take, or 0 to leave that to the sample
} kpar_enclosure;

// Fills in each lane's element in memory order, or -1 if it has none or that is not known. `access` is an element of
// the array, or a call of kp_flat.
void kpar_guess_elements(const kpar_plan *plan, const kpar_symbol *array, const kpar_c_node *access,
                         const kpar_enclosure *loops, int sample, int32_t elements[KPAR_WARP_LANES]);
int64_t kpar_guess_extent(const kpar_plan *plan, const kpar_symbol *array, int d);
