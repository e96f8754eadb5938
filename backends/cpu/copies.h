// Each thread's own copy of a launch's scatters, which spares it the atomics.
#pragma once

#include "core/launch/job.h"
#include "core/plan/scatter.h"

// What a kernel remembers of launches where copies may or may not pay. Start from {0}.
typedef struct {
  int64_t count;
  size_t bytes;
  int launches;
  bool guess;
  double seconds[2]; // the least for an iteration, without those copies and with them
} kpar_copy_trial;

// Memory that a space keeps from one launch to the next. Start from {0}.
typedef struct {
  char *pages;
  size_t bytes;
} kpar_copy_memory;

typedef struct {
  const kpar_job *job;
  const kpar_scatters *scatters;
  unsigned groups; // those that are copied
  // The first thread updates the views themselves, unless something outside the launch may be doing so too.
  int first_thread;
  size_t thread_bytes;
  kpar_copy_memory *memory;
  kpar_copy_trial *trial; // NULL unless this launch is part of it
  bool tries_copies;
} kpar_copies;

// Whether nothing outside the launch can see what it writes.
bool kpar_job_is_unseen(const kpar_job *job);

// Given the first two members and `memory`, chooses the groups to copy and finds their memory; at worst there are none.
// `seconds` is what an iteration took last time, or negative. Without a trial, every group is copied.
void kpar_copies_open(kpar_copies *copies, kpar_copy_trial *trial, double seconds, int threads);
// Starts a thread's copies, and returns the slots that it is to run with.
const kpar_value *kpar_copies_start(const kpar_copies *copies, int thread);
// Joins one thread's share of all the copies into the views, once every thread has done with its own.
void kpar_copies_join(const kpar_copies *copies, int thread, int threads);
// `seconds` is what `count` iterations took, with the copies.
void kpar_copies_close(const kpar_copies *copies, double seconds, int64_t count);

void kpar_copy_memory_free(kpar_copy_memory *memory);
