// Prints the share of duels that a rival wins, on a simulated noisy machine. Its argument is the rival's true time
// over the holder's.
#include "backends/cpu/tuner/duel.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { DUELS = 2000 };

static double uniform(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (double)(*state >> 11) * 0x1p-53;
}

static kpar_verdict run_duel(double ratio, uint64_t *state) {
  kpar_duel duel = {0};
  kpar_verdict verdict = KPAR_DUEL_UNDECIDED;
  double phase = 7 * uniform(state);
  for (int launch = 0; verdict == KPAR_DUEL_UNDECIDED; launch++) {
    int64_t iterations = 1000 + (int64_t)(1000 * uniform(state));
    double seconds = 1e-6 * (double)iterations * (kpar_duel_is_rivals_turn(&duel) ? ratio : 1);
    seconds *= (launch % 2 ? 2 : 1) * (1.5 + 0.5 * sin(phase + launch / 20.0)) * (1 + 0.15 * uniform(state));
    if (uniform(state) < 0.05) seconds += 0.01; // another process's time slice
    verdict = kpar_duel_note(&duel, seconds, iterations);
  }
  return verdict;
}

int main(int argc, char **argv) {
  uint64_t state = 1;
  int won = 0;
  for (int d = 0; argc == 2 && d < DUELS; d++) won += run_duel(strtod(argv[1], NULL), &state) == KPAR_DUEL_WON;
  printf("%g\n", (double)won / DUELS);
  return 0;
}
