// A host that knows only the header of 0.1.0, and calls all of it. It prints what it sees.
#include "spec/support/embed/kpar-0.1.0.h"

#include <dlpack/dlpack.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>

static void check(const char *message) {
  if (!message) return;
  puts(message);
  exit(EXIT_FAILURE);
}

static void say(void *word) { puts(word); }
static void count_line(void *count, const char *line) { *(int *)count += *line != 0; }

static void run(lua_State *L, const char *code) { check(luaL_dostring(L, code) ? lua_tostring(L, -1) : NULL); }

int main(int argc, char **argv) {
  double cells[6] = {0};
  int lines = 0;
  struct {
    kpar_array array;
    long after; // a larger kpar_array in the library would reach this
  } got = {.after = 7};
  DLManagedTensor *tensor;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "kpar", luaopen_kpar, 1);
  check(kpar_set(L, "space", argv[argc - 1]));
  check(kpar_set_log(L, count_line, &lines));
  check(kpar_wrap(L, &(kpar_array){cells, "f64", 1, (int64_t[]){3}, (int64_t[]){2}, NULL, 0}, say, "released"));
  lua_setglobal(L, "x");
  run(L, "function step() kpar.parallel_for(#x, { x = x, amount = 1.0 }, 'x(i) += amount;') end step()");
  check(kpar_sync(L, cells));
  cells[4] += 10;
  check(kpar_modified(L, cells));
  run(L, "step() return kpar.readonly(x), x:clone()");
  check(kpar_get(L, -2, 0, &got.array));
  printf("%s %d %d %d %d %ld %g\n", got.array.type, got.array.rank, (int)got.array.extent[0], (int)got.array.stride[0],
         got.array.readonly, got.after, ((double *)got.array.data)[4]);
  puts(kpar_get(L, -2, KPAR_GET_WRITE | KPAR_GET_IN_PLACE, &got.array));
  check(kpar_get_dlpack(L, -1, 0, &tensor));
  check(kpar_wrap_dlpack(L, tensor));
  lua_setglobal(L, "y");
  run(L, "print(y[0], y[2])");
  lua_close(L);
  return lines == 0;
}
