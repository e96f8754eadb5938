// Decides which of two versions is faster, from the times of launches that they take in turns. It reads no clock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { KPAR_DUEL_UNDECIDED, KPAR_DUEL_WON, KPAR_DUEL_TIED, KPAR_DUEL_LOST } kpar_verdict; // by the rival

enum { KPAR_DUEL_TURNS = 4, KPAR_DUEL_ROUNDS = 15 };

// Start from {0}.
typedef struct {
  int32_t round, turn;
  double seconds, iterations;      // of this turn so far
  double times[2][2];              // for an iteration in this round: the holder's two turns, and the rival's
  double ratios[KPAR_DUEL_ROUNDS]; // of the rival's time to the holder's, in ascending order
} kpar_duel;

bool kpar_duel_is_rivals_turn(const kpar_duel *duel);
// Notes a launch that was taken by the version whose turn it was.
kpar_verdict kpar_duel_note(kpar_duel *duel, double seconds, int64_t iterations);
double kpar_duel_ratio(const kpar_duel *duel); // the median, once a round is over
