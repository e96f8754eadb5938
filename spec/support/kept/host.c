// usage: kept_host CHUNK
// Runs Lua with `kp`, and these functions for kept launches. `clear` has a kernel forget its variants,
// and `check` does what --check does.
//   kept = keep(policy, arguments, kernel [, into]);  results = replay(kept);  drop(kept);  clear(kernel);  check()
#include "core/launch/kept.h"
#include "lua/include/kpar.h"
#include "lua/launch/argument.h"
#include "lua/launch/kernel.h"

#include <lualib.h>

static int keep(lua_State *L) {
  kpar_argument items[KPAR_MAX_ARGUMENTS];
  kpar_error error;
  kpar_launch launch = {.policy = kpar_lua_check(L, 1, KPAR_CLASS_POLICY)};
  kpar_lua_kernel *body = kpar_lua_check(L, 3, KPAR_CLASS_KERNEL);
  launch.views[0] = kpar_lua_test(L, 4, KPAR_CLASS_VIEW);
  launch.is_into = launch.views[0] != NULL;
  launch.view_count = launch.is_into;
  const kpar_request request = {&body->nest, body->nest.root.reducer_count ? KPAR_LAUNCH_REDUCE : KPAR_LAUNCH_FOR,
                                launch.policy, kpar_lua_arguments(L, kpar_lua_state(L), 2, items),
                                kpar_lua_runtime(L)->check};
  lua_pushnil(L);
  kpar_space *space = kpar_lua_space(L, -1);
  kpar_lua_enlist_kernel(L, 3);
  launch.variant = kpar_kernel_find(&body->kernel, space, &request, &launch.bindings, &launch.shape);
  if (!launch.variant)
    launch.variant = kpar_kernel_add(&body->kernel, space, &request, &launch.bindings, &launch.shape, &error);
  bool is_prepared = launch.variant && kpar_launch_prepare(&launch, &error);
  kpar_kept_launch *kept = is_prepared ? kpar_launch_keep(&launch, &error) : NULL;
  if (!kept) kpar_lua_raise(L, &error);
  lua_pushlightuserdata(L, kept);
  return 1;
}

static int replay(lua_State *L) {
  kpar_error error;
  kpar_launch launch;
  kpar_launch_recall(&launch, lua_touserdata(L, 1));
  if (!kpar_launch_acquire(&launch, &error) || !kpar_launch_submit(&launch, &error)) kpar_lua_raise(L, &error);
  for (int r = 0; r < launch.result_count; r++)
    kpar_lua_push_element(L, launch.results[r].type, &launch.results[r].value);
  return launch.result_count;
}

static int drop(lua_State *L) {
  kpar_kept_launch_free(lua_touserdata(L, 1));
  return 0;
}

static int clear(lua_State *L) {
  kpar_kernel_clear(&((kpar_lua_kernel *)kpar_lua_check(L, 1, KPAR_CLASS_KERNEL))->kernel);
  return 0;
}

static int check(lua_State *L) {
  kpar_lua_runtime(L)->check = KPAR_CHECK_ALL;
  return 0;
}

int main(int argc, char **argv) {
  static const luaL_Reg functions[] = {{"keep", keep},   {"replay", replay}, {"drop", drop},
                                       {"clear", clear}, {"check", check},   {NULL, NULL}};
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "kp", luaopen_kpar, true);
  lua_pushglobaltable(L);
  kpar_lua_register(L, functions);
  bool failed = argc != 2 || luaL_dostring(L, argv[1]);
  if (failed) puts(argc == 2 ? lua_tostring(L, -1) : "usage: kept_host CHUNK");
  lua_close(L);
  return failed;
}
