// Launches a kernel that has run before, with arguments from C.
#include "core/launch/launch.h"
#include "lua/launch/kernel.h"
#include "lua/view/view.h"

bool kpar_lua_launch_again(lua_State *L, kpar_lua_kernel *kernel, int64_t count, kpar_arguments arguments) {
  const kpar_runtime *runtime = kpar_lua_runtime(L);
  if (kpar_lua_recording(L)) return false;
  const kpar_policy range = {.kind = KPAR_POLICY_RANGE, .rank = 1, .index_type = KPAR_I64, .hi = {count}};
  const kpar_request request = {.nest = &kernel->nest,
                                .kind = KPAR_LAUNCH_FOR,
                                .policy = &range,
                                .arguments = arguments,
                                .check = runtime->check};
  kpar_launch launch; // not zeroed, for speed
  kpar_error error;
  launch.policy = &range;
  launch.is_into = false;
  launch.view_count = 0;
  launch.variant = kpar_kernel_find(&kernel->kernel, runtime->current, &request, &launch.bindings, &launch.shape);
  if (!launch.variant) return false;
  if (kpar_launch_prepare(&launch, &error) && kpar_launch_run(&launch, &error)) return true;
  kpar_lua_recover(L, 0, &error);
  return false;
}
