// What tuning may cost: a tenth of the CPU time, for compilers and for the launches that slower rivals take.
#pragma once

#include <stdbool.h>

// One search's part in this run, in seconds of CPU time. Start from {0}.
typedef struct {
  double work, compiling;
  double lost, charged; // by rivals in their turns, less what they gained; the most that this has been
} kpar_account;

// Where `clock` appears it is the process's CPU time.
double kpar_budget_clock(void);
void kpar_budget_charge_compile(kpar_account *account, double seconds);
void kpar_budget_charge_turn(kpar_account *account, double seconds_lost);

bool kpar_account_repays(const kpar_account *account, double compile_seconds);
bool kpar_account_bears_loss(const kpar_account *account); // so small that rivals may go on in any case
bool kpar_budget_allows(double clock, double seconds);
// Whether a compiler that has been at work for so long has to be stopped.
bool kpar_budget_is_overrun(double clock, double elapsed);
// A run too short for any compile hands its share on. A later one may spend such savings, on one compile.
double kpar_account_savings(const kpar_account *account, double clock);
bool kpar_budget_allows_savings(void);
