// A round has four turns, in the order ABBA or BAAB, which cancels a drift in the machine's speed and launches that
// alternate between two costs. Rounds are counted rather than added up, so that a stall spoils only its own.
#include "backends/cpu/tuner/duel.h"

#include <math.h>

static const double TURN_SECONDS = 5e-4;
static const double MARGIN = 1.03;      // by which a rival must be faster
static const double WIDE_MARGIN = 1.25; // which needs fewer rounds
static const double ROUT = 1.6;         // which needs only one, if it holds between any two turns

bool kpar_duel_is_rivals_turn(const kpar_duel *duel) {
  bool is_outer = duel->turn == 0 || duel->turn == KPAR_DUEL_TURNS - 1;
  return is_outer == (duel->round % 2 == 0);
}

double kpar_duel_ratio(const kpar_duel *duel) {
  return sqrt(duel->ratios[(duel->round - 1) / 2] * duel->ratios[duel->round / 2]);
}

static void end_round(kpar_duel *duel) {
  double ratio = sqrt(duel->times[1][0] / duel->times[0][0] * duel->times[1][1] / duel->times[0][1]);
  int at = duel->round++;
  for (; at > 0 && duel->ratios[at - 1] > ratio; at--) duel->ratios[at] = duel->ratios[at - 1];
  duel->ratios[at] = ratio;
  duel->turn = 0;
}

// Whether each turn of one side took ROUT times as long as each of the other's.
static bool routs(const double *faster, const double *slower) {
  return fmin(slower[0], slower[1]) > ROUT * fmax(faster[0], faster[1]);
}

static kpar_verdict judge(const kpar_duel *duel) {
  int rounds = duel->round, spoilt = rounds / 6; // that may disagree with the rest
  double least = duel->ratios[spoilt], most = duel->ratios[rounds - 1 - spoilt], median = kpar_duel_ratio(duel);
  // A stall can slow the two turns in the middle together, but hardly the first and the last alone.
  if (rounds == 1) return routs(duel->times[0], duel->times[1]) ? KPAR_DUEL_LOST : KPAR_DUEL_UNDECIDED;
  if (most < 1 / ROUT || (rounds >= 3 && most < 1 / WIDE_MARGIN) || (rounds >= 7 && most < 1 / MARGIN))
    return KPAR_DUEL_WON;
  if (least > ROUT || (rounds >= 3 && least > WIDE_MARGIN)) return KPAR_DUEL_LOST;
  if (rounds == KPAR_DUEL_ROUNDS && median < 1 / MARGIN) return KPAR_DUEL_WON;
  if (rounds == KPAR_DUEL_ROUNDS || (rounds >= 5 && least > 1 / MARGIN))
    return median > WIDE_MARGIN ? KPAR_DUEL_LOST : KPAR_DUEL_TIED;
  return KPAR_DUEL_UNDECIDED;
}

kpar_verdict kpar_duel_note(kpar_duel *duel, double seconds, int64_t iterations) {
  duel->seconds += seconds;
  duel->iterations += (double)iterations;
  if (duel->seconds < TURN_SECONDS) return KPAR_DUEL_UNDECIDED;
  duel->times[kpar_duel_is_rivals_turn(duel)][duel->turn / 2] = duel->seconds / duel->iterations;
  duel->seconds = duel->iterations = 0;
  if (++duel->turn < KPAR_DUEL_TURNS) return KPAR_DUEL_UNDECIDED;
  end_round(duel);
  return judge(duel);
}
