// A nest as the script wrote it. Whoever builds the tree owns it, and keeps it unchanged while a kernel refers to it.
// Strings are C text or names, and NULL where the script gave none; numbers have been turned into C text.
#pragma once

#include "core/base/hash.h"
#include "core/memory/view.h"
#include "core/nest/policy.h"
#include "core/nest/site.h"

enum {
  KPAR_MAX_DEPTH = 64,
  KPAR_MAX_STATEMENTS = 20000,
  KPAR_MAX_CODE_BYTES = 4 << 20, // all the strings of a nest together
  KPAR_MAX_NAME = 128,
  KPAR_MAX_REDUCERS = 32, // on one loop
  KPAR_MAX_FIELDS = 32,   // in one reducer
  KPAR_MAX_RESULTS = 64   // of one launch
};

typedef enum {
  KPAR_JOIN_SUM,
  KPAR_JOIN_PROD,
  KPAR_JOIN_MIN,
  KPAR_JOIN_MAX,
  KPAR_JOIN_LAND,
  KPAR_JOIN_LOR,
  KPAR_JOIN_BAND,
  KPAR_JOIN_BOR,
  KPAR_JOIN_MINLOC,
  KPAR_JOIN_MAXLOC,
  KPAR_JOIN_CUSTOM
} kpar_join;

typedef struct {
  const char *name, *type;
  const char *identity; // a custom reducer's
} kpar_field;

typedef struct {
  kpar_join join;
  kpar_site site;
  const char *length; // an array reducer's
  const char *code;   // a custom reducer's join
  int field_count;
  const kpar_field *fields;
} kpar_reducer;

typedef enum {
  KPAR_NODE_CODE,
  KPAR_NODE_LET,
  KPAR_NODE_VAR,
  KPAR_NODE_SEQ,
  KPAR_NODE_WHEN,
  KPAR_NODE_OTHERWISE,
  KPAR_NODE_WHILE,
  KPAR_NODE_RANGE,
  KPAR_NODE_MAPPED,
  KPAR_NODE_PER_TEAM,
  KPAR_NODE_PER_THREAD,
  KPAR_NODE_BARRIER,
  KPAR_NODE_SCRATCH,
  KPAR_NODE_PRIVATE,
  KPAR_NODE_TEAM_REDUCE,
  KPAR_NODE_TEAM_SCAN,
  KPAR_NODE_TILE_LOAD,
  KPAR_NODE_TILE_STORE,
  KPAR_NODE_SCRATCH_LOAD,
  KPAR_NODE_COPY_ASYNC,
  KPAR_NODE_COMMIT,
  KPAR_NODE_WAIT
} kpar_node_kind;

// What a nested range is spread over.
enum { KPAR_OVER_THREADS = 1, KPAR_OVER_LANES = 2 };

// Sets of a grid's axes: bit d is group axis d, and bit 3 + d the local one. A global loop binds one of each.
enum { KPAR_GROUP_AXES = 07, KPAR_LOCAL_AXES = 070 };
#define KPAR_GROUP_AXIS(d) (1U << (d))
#define KPAR_LOCAL_AXIS(d) (010U << (d))

typedef struct kpar_node {
  kpar_node_kind kind;
  const char *what; // "kp.let", for messages
  kpar_site site;
  const char *name; // what it declares, or the tile that it fills or stores
  const char *type;
  const char *code; // the statements, the expression or the condition

  int rank; // a loop's indices, or an array's dimensions, whose extents are `hi`
  const char *index[KPAR_MAX_INDICES], *lo[KPAR_MAX_INDICES], *hi[KPAR_MAX_RANK], *step;
  unsigned over; // of a range
  unsigned axes; // that a mapped loop binds
  const char *size;
  bool direct, nowait;
  int level; // of scratch
  kpar_per per;

  const char *view, *offset, *valid, *pad, *at; // of tiles; a copy's count is `valid`
  bool striped;
  const char *total, *global; // of a team scan

  int reducer_count, scan_count; // the last scan_count of the reducers scan
  int child_count;
  const kpar_reducer *const *reducers;
  const struct kpar_node *const *children;

  // The planner lowers collectives and tiles to nodes of its own. There `name` renames a loop's one reducer variable.
  bool is_internal;
  bool contributes; // the string sets its reducer's variable to one more value to join
  bool by_everyone; // every work item runs the string
  bool is_async;    // what the loop writes lands at a later wait

  // Set by kpar_node_seal, over the node and all below it.
  kpar_hash hash;
  unsigned axes_within;
  int depth;
  int64_t statements, bytes;
} kpar_node;

// A kernel's body with its options.
typedef struct kpar_nest {
  kpar_node root; // holds the statements, the launch's reducers and the names of the policy's indices
  const char *name;
  bool fast_math, fma;
  const char *const *header, *const *include, *const *link; // end with NULL, or are NULL
} kpar_nest;

// Completes a node whose children are sealed. Fails if the tree has grown past a limit.
bool kpar_node_seal(kpar_node *node, kpar_error *error);

// Equal for nests that are written alike at the same lines.
kpar_hash kpar_nest_hash(const kpar_nest *nest);
