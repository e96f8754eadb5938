#include "lua/launch/record.h"

int kpar_lua_push_targets(lua_State *L, kpar_launch *launch) {
  kpar_type types[KPAR_MAX_RESULTS];
  int64_t lengths[KPAR_MAX_RESULTS];
  int count = 0;
  for (const kpar_reduction *each = launch->variant->plan->root.reductions; each; each = each->next)
    for (int f = 0; f < each->field_count; f++) {
      if (each->fields[f].type == KPAR_BOOL && !each->length)
        kpar_lua_refuse_recording(L, "a reduction that returns a boolean",
                                  "`if` cannot look inside a cell, so give it { into = cell }");
      types[count] = each->fields[f].type;
      lengths[count++] = each->length;
    }
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  for (int r = 0; r < count; r++)
    launch->views[r] = lengths[r] ? kpar_lua_new_view(L, kpar_type_in_view(types[r]), 1, &lengths[r])
                                  : &kpar_lua_push_cell(L, types[r], true, true)->memory.view;
  launch->is_into = count > 0;
  return launch->view_count = count;
}

void kpar_lua_record_launch(lua_State *L, kpar_launch *launch) {
  lua_Debug caller;
  kpar_error error;
  const kpar_recording *recording = kpar_lua_recording(L);
  if (!kpar_launch_prepare(launch, &error)) kpar_lua_raise(L, &error);
  for (int a = 0; a < launch->job.plan->given_count; a++)
    if (launch->bindings.given[a]->kind == KPAR_ARGUMENT_VIEW) kpar_lua_watch_view(L, launch->bindings.given[a]->view);
  for (int v = 0; v < launch->view_count; v++) kpar_lua_watch_view(L, launch->views[v]);
  kpar_graph_node node = kpar_lua_graph_node(L, &caller);
  node.name = launch->job.plan->nest->name;
  node.is_counted = !recording->is_uncounted;
  if (!kpar_graph_add_launch(recording->graph, node, launch, &error)) kpar_lua_raise(L, &error);
}
