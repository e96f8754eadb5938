#include "backends/cpu/tuner/budget.h"

#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

static const double SHARE = 0.09;      // short of a tenth, as a compile may take longer than the last
static const double TURN_SHARE = 0.01; // of a kernel's own work, which its rivals may lose in any case
static const double REPAYMENT = 3;     // a kernel has run for this many times what its compiles take

// The clock is the whole process's, so all its runtimes have one budget.
static atomic_llong spent_microseconds;

static double left(double clock) { return SHARE * clock - 1e-6 * (double)atomic_load(&spent_microseconds); }
static void spend(double seconds) { atomic_fetch_add(&spent_microseconds, (int64_t)(1e6 * seconds)); }

double kpar_budget_clock(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

void kpar_budget_charge_compile(kpar_account *account, double seconds) {
  account->compiling += seconds;
  spend(seconds);
}

void kpar_budget_charge_turn(kpar_account *account, double seconds_lost) {
  account->lost += seconds_lost;
  if (account->lost <= account->charged) return;
  spend(account->lost - account->charged);
  account->charged = account->lost;
}

bool kpar_account_repays(const kpar_account *account, double compile_seconds) {
  return account->work >= REPAYMENT * (account->compiling + compile_seconds);
}

bool kpar_budget_allows(double clock, double seconds) { return seconds <= left(clock); }

bool kpar_account_bears_loss(const kpar_account *account) { return account->lost <= TURN_SHARE * account->work; }

// On a busy machine the compiler gets only a part of the time that passes.
bool kpar_budget_is_overrun(double clock, double elapsed) { return elapsed > 1 + 3 * fmax(left(clock), 0); }

double kpar_account_savings(const kpar_account *account, double clock) {
  return SHARE * fmin(account->work, clock) - account->compiling - account->charged;
}

bool kpar_budget_allows_savings(void) { return left(0) == 0; }
