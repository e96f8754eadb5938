#include "core/nest/tree.h"

#include <string.h>

static void add_texts(kpar_node *node, const char *const *texts, int count) {
  for (int t = 0; t < count; t++) {
    if (!texts[t]) continue;
    size_t length = strlen(texts[t]);
    node->hash.low += (uint64_t)t; // tells apart the same text in different fields
    kpar_hash_add(&node->hash, texts[t], length);
    node->bytes += (int64_t)length;
  }
}

static void add_reducer(kpar_node *node, const kpar_reducer *reducer) {
  const int numbers[] = {reducer->join, reducer->site.line, reducer->field_count};
  kpar_hash_add(&node->hash, numbers, sizeof numbers);
  add_texts(node, (const char *const[]){reducer->length, reducer->code}, 2);
  for (const kpar_field *field = reducer->fields; field < reducer->fields + reducer->field_count; field++)
    add_texts(node, (const char *const[]){field->name, field->type, field->identity}, 3);
}

static void add_child(kpar_node *node, const kpar_node *child) {
  kpar_hash_add(&node->hash, &child->hash, sizeof child->hash);
  node->axes_within |= child->axes_within;
  node->depth = (int)kpar_max(node->depth, child->depth + 1);
  node->statements += child->statements;
  node->bytes += child->bytes;
}

bool kpar_node_seal(kpar_node *node, kpar_error *error) {
  const int64_t numbers[] = {node->kind, node->site.line, node->rank,       node->over,
                             node->axes, node->direct,    node->nowait,     node->level,
                             node->per,  node->striped,   node->scan_count, node->child_count};
  const char *const texts[] = {node->site.file, node->name,  node->type,   node->code,  node->step,
                               node->size,      node->view,  node->offset, node->valid, node->pad,
                               node->at,        node->total, node->global};
  node->hash = (kpar_hash){0};
  node->axes_within = node->axes;
  node->depth = 0;
  node->statements = 1;
  node->bytes = 0;
  kpar_hash_add(&node->hash, numbers, sizeof numbers);
  add_texts(node, texts, KPAR_COUNT(texts));
  add_texts(node, node->index, KPAR_MAX_INDICES);
  add_texts(node, node->lo, KPAR_MAX_INDICES);
  add_texts(node, node->hi, KPAR_MAX_RANK);
  for (int r = 0; r < node->reducer_count; r++) add_reducer(node, node->reducers[r]);
  for (int c = 0; c < node->child_count; c++) add_child(node, node->children[c]);

  if (node->depth > KPAR_MAX_DEPTH) return kpar_fail(error, "a nest may be at most %d blocks deep", KPAR_MAX_DEPTH);
  if (node->statements > KPAR_MAX_STATEMENTS)
    return kpar_fail(error, "a nest may hold at most %d statements", KPAR_MAX_STATEMENTS);
  if (node->bytes > KPAR_MAX_CODE_BYTES)
    return kpar_fail(error, "the strings of a nest may hold at most %d bytes", KPAR_MAX_CODE_BYTES);
  return true;
}

static void hash_list(kpar_hash *hash, const char *const *list) {
  for (; list && *list; list++) kpar_hash_add_string(hash, *list);
  kpar_hash_add_string(hash, NULL);
}

kpar_hash kpar_nest_hash(const kpar_nest *nest) {
  kpar_hash hash = nest->root.hash;
  kpar_hash_add(&hash, &nest->fast_math, sizeof nest->fast_math);
  kpar_hash_add(&hash, &nest->fma, sizeof nest->fma);
  kpar_hash_add_string(&hash, nest->name);
  hash_list(&hash, nest->header);
  hash_list(&hash, nest->include);
  hash_list(&hash, nest->link);
  return hash;
}
