// Memory that the host program lends to views. It stays at home, on the host or a device; another space works on a
// mirror, and only the elements of written loans are copied back. Loans that overlap share one mirror.
#pragma once

#include "core/memory/view.h"

// The loans to one runtime. Start from {0}; it holds nothing once they have all ended.
typedef struct {
  void *regions;              // a tree of <search.h>
  struct kpar_region *listed; // the same regions
  bool failed; // a copy home failed where nobody could be told, and kpar_lender_sync has yet to report it
  kpar_error failure;
} kpar_lender;

typedef struct {
  void *data;
  kpar_space *home; // NULL: the host
  void (*release)(void *context);
  void *context;
} kpar_loan_terms;

// Gives the memory to a view that has a shape, some elements and no buffer. On failure `release` is not called.
bool kpar_lender_lend(kpar_lender *lender, kpar_view *view, const kpar_loan_terms *terms, kpar_error *error);

// Whether an address lies between the first and the last byte of some loan.
bool kpar_lender_holds(const kpar_lender *lender, const void *address);
// These act on the loans around an address, or with NULL on all.
bool kpar_lender_sync(kpar_lender *lender, const void *address, kpar_error *error);
bool kpar_lender_modified(kpar_lender *lender, const void *address, kpar_error *error);

// For a buffer that is `lent`.
kpar_space *kpar_loan_home(const kpar_buffer *buffer);
bool kpar_loan_on_host(const kpar_buffer *buffer);
kpar_space *kpar_loan_device(const kpar_buffer *buffer);
char *kpar_loan_acquire(kpar_buffer *buffer, kpar_space *device, kpar_access access, kpar_error *error);
void kpar_loan_end(kpar_buffer *buffer);

// The refusal when the host has written memory whose newest data was elsewhere.
bool kpar_fail_unsynced(kpar_error *error);
