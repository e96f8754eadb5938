// Opens kpar.fft, which needs no library until it transforms.
#include "lua/extension/extension.h"

extern const char kpar_fft_source[];

KPAR_API int luaopen_kpar_fft(lua_State *L) {
  luaL_checkversion(L);
  lua_settop(L, 0);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  kpar_extension_push_native(L, NULL);
  kpar_extension_run(L, kpar_fft_source);
  return 1;
}
