// What the bindings do in place of their work while kp.graph calls its function.
#pragma once

#include "core/graph/graph.h"
#include "lua/binding/binding.h"

// It lives on the stack of kp.graph. Its address is the key, in the registry, of the table of what the graph keeps
// alive: objects are keys there, and each host step is under its node's address.
typedef struct kpar_recording {
  kpar_graph *graph;
  bool is_in_finaliser;
  bool is_uncounted; // its launches stand for a call that would make none
  bool has_refused;  // then it fails, even if the script catches the error
  kpar_error refusal;
} kpar_recording;

// What a view or a cell starts with.
typedef struct {
  kpar_view view;
  uint64_t graph;         // the id of the one that was being recorded when it was made, or 0
  kpar_view_watch *watch; // NULL until another uses it
} kpar_lua_view;

// A finaliser is no part of the function that it interrupts.
static inline kpar_recording *kpar_lua_recording_of(lua_State *L, const kpar_state *state) {
  kpar_recording *recording = state->recording;
  return recording && (recording->is_in_finaliser || lua_gc(L, LUA_GCISRUNNING) >= 0) ? recording : NULL;
}
static inline kpar_recording *kpar_lua_recording(lua_State *L) { return kpar_lua_recording_of(L, kpar_lua_state(L)); }

static inline uint64_t kpar_lua_graph_id(lua_State *L) {
  const kpar_recording *recording = kpar_lua_recording(L);
  return recording ? recording->graph->id : 0;
}

// An error while recording, and otherwise nothing. `what` names the call, and `advice` may be NULL.
void kpar_lua_refuse_recording(lua_State *L, const char *what, const char *advice);

// Whether the value at an index is a cell, or a formula of cells.
static inline bool kpar_lua_is_cell(lua_State *L, int index) {
  return kpar_lua_test(L, index, KPAR_CLASS_CELL) || kpar_lua_test(L, index, KPAR_CLASS_CELL_FORMULA);
}
// If it is, replaces it by its value, which is an error while recording. This may run finalisers.
void kpar_lua_read_cell(lua_State *L, int index);

// The rest need a recording.
// A node at the script's call. Its site points into `caller`.
kpar_graph_node kpar_lua_graph_node(lua_State *L, lua_Debug *caller);
// Has the graph keep the value at an index alive.
void kpar_lua_anchor(lua_State *L, int index);
// Has replays fail once the script frees this view, unless the graph made it. It must be a Lua object's.
void kpar_lua_watch_view(lua_State *L, const kpar_view *view);
// Calls a function of lua/formula/record.lua with the values on top of the stack, and leaves one result. Its
// launches run at once if no graph is being recorded.
void kpar_lua_record_call(lua_State *L, const char *name, int count);

// step.c. Records a call that the host makes in each replay, and pops it. The stack ends with the function and its
// arguments, of which the views and cells are read if they are among the first `reads`, and otherwise written too.
void kpar_lua_record_step(lua_State *L, const char *name, int count, int reads, kpar_step_role role);

// What runs those steps. `steps` is the place on the stack of the graph's table.
typedef struct {
  kpar_graph_host host;
  lua_State *L;
  int steps;
} kpar_lua_graph_host;
kpar_lua_graph_host kpar_lua_host_steps(lua_State *L, int steps);
