// Opens the module: the runtime, its back ends and each part of the bindings.
#include "backends/cuda/nvtx.h"
#include "core/launch/lifetime.h"
#include "core/memory/pages.h"
#include "lua/host/host.h"

extern const kpar_backend kpar_backend_cuda, kpar_backend_openmp, kpar_backend_serial, kpar_backend_cudasim,
    kpar_backend_check;

static const kpar_backend *const backends[] = {&kpar_backend_cuda, &kpar_backend_openmp, &kpar_backend_serial,
                                               &kpar_backend_cudasim, NULL};

static int close_state(lua_State *L) {
  kpar_state *state = lua_touserdata(L, 1);
  kpar_host_delist(state->runtime);
  kpar_lua_close_graphs(state);
  kpar_lua_close_kernels(state);
  kpar_lua_close_views(L);
  if (state->host)
    kpar_host_close(state->host);
  else if (state->runtime)
    kpar_runtime_close(state->runtime);
  kpar_pages_drop_spares();
  state->host = NULL;
  state->runtime = NULL;
  return 0;
}

static void open_state(lua_State *L) {
  kpar_state *state = lua_newuserdatauv(L, sizeof *state, 0);
  *state = (kpar_state){0};
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_state);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  kpar_error error;
  state->runtime = kpar_runtime_open(backends, &kpar_backend_check, &error);
  if (!state->runtime || !kpar_nvtx_attach(state->runtime, &error) || !kpar_host_enlist(L, state->runtime, &error))
    kpar_lua_raise(L, &error);
  lua_setfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
}

const char *kpar_version(void) { return KPAR_VERSION; }

int luaopen_kpar(lua_State *L) {
  luaL_checkversion(L);
  if (lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY) == LUA_TNIL) open_state(L);
  lua_newtable(L);
  lua_pushstring(L, kpar_version());
  lua_setfield(L, -2, "version");
  kpar_lua_open_spaces(L);
  kpar_lua_open_views(L);
  kpar_lua_open_complex(L);
  kpar_lua_open_io(L);
  kpar_lua_open_arguments(L);
  kpar_lua_open_policies(L);
  kpar_lua_open_manager(L);
  kpar_lua_open_reducers(L);
  kpar_lua_open_statements(L);
  kpar_lua_open_collectives(L);
  kpar_lua_open_launches(L);
  kpar_lua_open_profile(L);
  kpar_lua_open_sort(L);
  kpar_lua_open_formulas(L);
  kpar_lua_open_graphs(L);
  kpar_lua_open_progress(L);
  return 1;
}
