// Calls from the host's unprotected code, and the settings that it may change.
#include "lua/host/host.h"

#include "core/jit/store.h"
#include "core/jit/target.h"
#include "core/plan/definition.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  kpar_host_work *work;
  void *arguments;
  kpar_state *state; // NULL until the module is open
  bool succeeded;
  kpar_error error; // apart from the state's, which a finaliser's own call may overwrite meanwhile
} host_call;

static bool open_host(kpar_state *state, kpar_error *error) {
  if (!state->runtime) return kpar_fail(error, "kpar is closed");
  if (state->host) return true;
  state->host = malloc(sizeof *state->host);
  if (!state->host) return kpar_fail_memory(error);
  *state->host = (kpar_host){.runtime = state->runtime, .lock = PTHREAD_MUTEX_INITIALIZER, .owned = true};
  return true;
}

static int run_work(lua_State *L) {
  host_call *call = lua_touserdata(L, 2);
  lua_settop(L, 1);
  if (!open_host(call->state, &call->error)) return 0;
  call->succeeded = call->work(L, call->state->host, call->arguments, &call->error);
  kpar_host_sweep(call->state->host); // afterwards, so that kpar_modified still finds a tensor that was just deleted
  return lua_gettop(L) - 1;
}

static int enter_module(lua_State *L) {
  host_call *call = lua_touserdata(L, 2);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  lua_pop(L, 1);
  if (lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY) != LUA_TUSERDATA) return 0;
  call->state = lua_touserdata(L, -1);
  lua_pushcclosure(L, run_work, 1);
  lua_insert(L, 1);
  lua_call(L, 2, LUA_MULTRET);
  return lua_gettop(L);
}

static const char *explain(lua_State *L, host_call *call, int status) {
  if (status == LUA_ERRMEM) return "out of memory";
  if (!call->state) return "cannot open the module 'kpar'";
  if (status != LUA_OK)
    kpar_error_set(&call->error, "%s", lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a Lua error");
  call->state->host_error = call->error;
  return call->state->host_error.message;
}

const char *kpar_host_call(lua_State *L, int index, int results, kpar_host_work *work, void *arguments) {
  host_call call = {.work = work, .arguments = arguments};
  int top = lua_gettop(L);
  if (!lua_checkstack(L, 3)) return "out of memory";
  if (index == 0 || lua_isnone(L, index))
    lua_pushnil(L);
  else
    lua_pushvalue(L, index);
  lua_pushcfunction(L, enter_module);
  lua_insert(L, -2);
  lua_pushlightuserdata(L, &call);
  int status = lua_pcall(L, 2, results, 0);
  if (status == LUA_OK && call.succeeded) return NULL;
  const char *message = explain(L, &call, status);
  lua_settop(L, top);
  return message;
}

static bool set_space(kpar_runtime *runtime, const char *name, kpar_error *error) {
  kpar_space *space = name ? kpar_runtime_space(runtime, name, error) : NULL;
  if (name && !space) return false;
  runtime->current = space;
  return kpar_runtime_set(runtime, KPAR_SETTING_SPACE, NULL, error);
}

static bool set_threads(kpar_runtime *runtime, const char *count, kpar_error *error) {
  char *end = NULL;
  long threads = count ? strtol(count, &end, 10) : 0;
  if (count && (*end || threads < 1 || threads > KPAR_MAX_THREADS))
    return kpar_fail(error, "threads must be an integer from 1 to %d, not '%s'", KPAR_MAX_THREADS, count);
  runtime->threads = (int)threads;
  return true;
}

static bool set_check(kpar_runtime *runtime, const char *level, kpar_error *error) {
  static const char *const levels[] = {
      [KPAR_CHECK_NONE] = "none", [KPAR_CHECK_BOUNDS] = "bounds", [KPAR_CHECK_ALL] = "all"};
  for (int l = 0; l < KPAR_COUNT(levels); l++) {
    if (strcmp(level ? level : "none", levels[l]) != 0) continue;
    runtime->check = (kpar_check)l;
    return true;
  }
  return kpar_fail(error, "check must be none, bounds or all, not '%s'", level);
}

static bool set_cache_size(kpar_runtime *runtime, const char *size, kpar_error *error) {
  uint64_t cap;
  if (kpar_store_parse_cap(size, &cap, error)) return kpar_runtime_set(runtime, KPAR_SETTING_CACHE_SIZE, size, error);
  return kpar_fail(error, "cache_size must be a size such as 500M, not '%s'", size);
}

static bool set_gpu_pool(kpar_runtime *runtime, const char *size, kpar_error *error) {
  uint64_t cap;
  if (kpar_store_parse_cap(size, &cap, error)) return kpar_runtime_set(runtime, KPAR_SETTING_GPU_POOL, size, error);
  return kpar_fail(error, "gpu_pool must be a size such as 500M, not '%s'", size);
}

static bool set_cpu_level(kpar_runtime *runtime, const char *level, kpar_error *error) {
  kpar_target unused = {0};
  return kpar_target_choose(&unused, &unused, level, error) &&
         kpar_runtime_set(runtime, KPAR_SETTING_CPU, level, error);
}

static bool set_tune(kpar_runtime *runtime, const char *value, kpar_error *error) {
  return (!value || kpar_runtime_check_switch("tune", value, error)) &&
         kpar_runtime_set(runtime, KPAR_SETTING_TUNE, value, error);
}

static bool set_memory(kpar_runtime *runtime, const char *size, kpar_error *error) {
  uint64_t cap;
  if (!kpar_store_parse_cap(size, &cap, error))
    return kpar_fail(error, "memory must be a size such as 500M, not '%s'", size);
  runtime->quota.cap = cap;
  runtime->quota.is_capped = size;
  return true;
}

static bool set_lock(kpar_runtime *runtime, const char *value, kpar_error *error) {
  if (value && !kpar_runtime_check_switch("lock", value, error)) return false;
  runtime->is_locked = value && *value == '1';
  return true;
}

static const struct {
  const char *name;
  bool (*set)(kpar_runtime *runtime, const char *value, kpar_error *error); // NULL for one that is only stored
  kpar_setting stored;
} settings[] = {{"space", .set = set_space},
                {"threads", .set = set_threads},
                {"check", .set = set_check},
                {"cache_dir", .stored = KPAR_SETTING_CACHE_DIR},
                {"cache_size", .set = set_cache_size},
                {"cc", .stored = KPAR_SETTING_CC},
                {"cxx", .stored = KPAR_SETTING_CXX},
                {"cpu_level", .set = set_cpu_level},
                {"gpu_archs", .stored = KPAR_SETTING_GPU_ARCHS},
                {"gpu_pool", .set = set_gpu_pool},
                {"pack", .stored = KPAR_SETTING_PACK},
                {"pack_into", .stored = KPAR_SETTING_PACK_INTO},
                {"tune", .set = set_tune},
                {"memory", .set = set_memory},
                {"lock", .set = set_lock}};

static bool change_setting(lua_State *L, kpar_host *host, void *arguments, kpar_error *error) {
  const char **pair = arguments, *name = pair[0] ? pair[0] : "", *value = pair[1] && *pair[1] ? pair[1] : NULL;
  (void)L;
  for (int s = 0; s < KPAR_COUNT(settings); s++) {
    if (strcmp(name, settings[s].name) != 0) continue;
    if (settings[s].set) return settings[s].set(host->runtime, value, error);
    return kpar_runtime_set(host->runtime, settings[s].stored, value, error);
  }
  kpar_error_set(error, "unknown setting '%.50s': the settings are %s", name, settings[0].name);
  for (int s = 1; s < KPAR_COUNT(settings); s++) kpar_error_set(error, "%s, %s", error->message, settings[s].name);
  return false;
}

const char *kpar_set(lua_State *L, const char *name, const char *value) {
  return kpar_host_call(L, 0, 0, change_setting, (const char *[]){name, value});
}

typedef struct {
  void (*log)(void *context, const char *line);
  void *context;
} listener;

static bool change_log(lua_State *L, kpar_host *host, void *arguments, kpar_error *error) {
  const listener *given = arguments;
  (void)L, (void)error;
  host->runtime->log = given->log;
  host->runtime->log_context = given->context;
  return true;
}

const char *kpar_set_log(lua_State *L, void (*log)(void *context, const char *line), void *context) {
  return kpar_host_call(L, 0, 0, change_log, &(listener){log, context});
}

static bool define(lua_State *L, kpar_host *host, void *arguments, kpar_error *error) {
  const void **pair = arguments;
  (void)L;
  if (!pair[0]) return kpar_fail(error, "the declaration is NULL");
  return kpar_definitions_set(host->runtime, pair[0], pair[1], error);
}

const char *kpar_define(lua_State *L, const char *declaration, const void *address) {
  return kpar_host_call(L, 0, 0, define, (const void *[]){declaration, address});
}
