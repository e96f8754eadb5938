// What a back end gives to replay graphs faster than node by node. Core divides a graph into the segments that the
// replayer admits, and itself runs the nodes between them.
#pragma once

#include "core/graph/node.h"

typedef struct kpar_replay kpar_replay; // a prepared segment; each back end has its own layout behind this pointer

struct kpar_replayer {
  // Why the node cannot be in a segment, or NULL. Host steps, and launches that are checked or on another space, are
  // never asked about.
  const char *(*refuses)(const kpar_space *space, const kpar_graph_node *node);
  // It may compile, and touches no view's data. The segment outlives the result.
  kpar_replay *(*prepare)(kpar_space *space, kpar_graph_segment segment, kpar_error *error);
  // Acquires the segment's memory, which may have moved since the last call, and runs it once: core has tested the
  // condition. It may go on with the repetition. It adds to `done`, and to the runtime's launches and passes.
  bool (*run)(kpar_replay *replay, kpar_repetition *repetition, kpar_error *error);
  // Adds lines for people: what runs together, and why the rest does not.
  void (*explain)(const kpar_replay *replay, kpar_text *text);
  void (*release)(kpar_replay *replay);
};

// For the specs: whether KPAR_TEST_REPLAY has this word.
static inline bool kpar_replay_is_forced(const kpar_runtime *runtime, const char *word) {
  const char *words = runtime->settings[KPAR_SETTING_TEST_REPLAY];
  return words && strstr(words, word);
}
