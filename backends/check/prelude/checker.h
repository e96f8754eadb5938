// What a checked kernel tells the runtime. Both include this, so it needs no other header.
#ifndef KP_CHECKER_H
#define KP_CHECKER_H

// A position in the script. The file is "string N", and the name is that of the array being subscripted, or NULL.
typedef struct {
  const char *kp_file, *kp_name;
  long kp_line;
} kp_site;

typedef enum { KP_READ, KP_ATOMIC_READ, KP_WRITE, KP_ATOMIC_WRITE, KP_COPY_FROM, KP_COPY_TO, KP_USES } kp_use;

// How a body and its reducer disagree.
typedef enum { KP_UNLIKE_JOIN, KP_UNLIKE_UPSWEEP, KP_NOT_COMMUTING, KP_NOT_STRICT } kp_disagreement;

// Each as X(name, parameters, arguments). The failures do not return, and are all that a check of bounds needs.
// clang-format off
#define KP_FAILURES(X) \
  X(stray, (const kp_site *at, const char *name, int rank, const long *indices_and_extents), \
    (at, name, rank, indices_and_extents)) \
  X(bad_index, (const kp_site *at, const char *array_type, long index), (at, array_type, index)) \
  X(bad_division, (const kp_site *at), (at)) \
  X(bad_term, (const kp_site *at, const char *sum, double term), (at, sum, term)) \
  X(unrecorded, (const kp_site *at, int location), (at, location)) \
  X(misrecorded, (const kp_site *at, int location, long index, long recorded), (at, location, index, recorded)) \
  X(disagree, (const kp_site *at, int reduction, kp_disagreement how), (at, reduction, how))
#define KP_EVENTS(X) \
  X(begin, (int source), (source)) \
  X(here, (const kp_site *at), (at)) \
  X(note, (const void *element, const kp_site *at), (element, at)) \
  X(touch, (const volatile void *address, unsigned long bytes, kp_use use), (address, bytes, use)) \
  X(move, (void *to, const void *from, unsigned long bytes), (to, from, bytes)) \
  X(clear, (void *to, int byte, unsigned long bytes), (to, byte, bytes)) \
  X(printing, (const kp_site *at, int *is_wanted), (at, is_wanted)) \
  X(enter, (int loop, const long *bounds), (loop, bounds)) \
  X(next, (void), ()) \
  X(leave, (void), ()) \
  X(barrier, (void), ()) \
  X(declare, (int location), (location)) \
  X(thread, (long *rank), (rank)) \
  X(hold, (int location, void *variable), (location, variable)) \
  X(release, (void), ()) \
  X(close_phase, (void), ()) \
  X(await, (long later), (later)) \
  X(count_upsweeps, (int change), (change)) \
  X(dry_run, (void), ()) \
  X(keep, (void *variable, unsigned long bytes), (variable, bytes)) \
  X(undo, (const kp_site *at, int run), (at, run))
// clang-format on

#define KP_MEMBER(name, parameters, arguments) void(*kp_##name) parameters; // NOLINT(bugprone-macro-parentheses)
typedef struct {
  KP_FAILURES(KP_MEMBER)
  KP_EVENTS(KP_MEMBER)
} kp_checker;

#endif
