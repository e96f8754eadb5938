// What the runner says about itself and this machine.
#include "lua/runner/runner.h"

#include "core/jit/pack.h"

#include <string.h>

void kpar_runner_print_version(void) { puts("kparlua " KPAR_VERSION " (" LUA_RELEASE ")"); }

// Prints the text's lines indented, and frees it.
static void print_lines(lua_State *L, const char *indent, kpar_text *text) {
  for (const char *line = kpar_text_string(text); *line; line += *line == '\n') {
    int length = (int)strcspn(line, "\n");
    printf("%s%.*s\n", indent, length, line);
    line += length;
  }
  bool failed = text->failed;
  kpar_text_free(text);
  if (failed) kpar_lua_fail(L, "out of memory");
}

static void print_space(lua_State *L, kpar_runtime *runtime, const char *name) {
  kpar_error error;
  kpar_space *space = kpar_runtime_find_space(runtime, name, &error);
  if (!space) kpar_lua_raise(L, &error);
  printf("space %s: %s%s\n", name, space->missing[0] ? "not available: " : "available", space->missing);
  kpar_text text = {0};
  space->backend->describe(space, &text);
  print_lines(L, "  ", &text);
}

void kpar_runner_print_info(lua_State *L, kpar_runtime *runtime) {
  kpar_runner_print_version();
  kpar_error error = {.message = "none"};
  const kpar_space *current = kpar_runtime_space(runtime, NULL, &error);
  printf("current space: %s\n", current ? current->name : error.message);
  for (const kpar_backend *const *backend = runtime->backends; *backend; backend++)
    print_space(L, runtime, (*backend)->name);
  kpar_text text = {0};
  bool has_cache = kpar_cache_describe(runtime, &text, &error);
  printf("cache: %s%s\n", has_cache ? "available" : "not available: ", has_cache ? "" : error.message);
  print_lines(L, "  ", &text);
}

static void print_outcome(lua_State *L, kpar_runtime *runtime, bool (*act)(kpar_runtime *, kpar_text *, kpar_error *)) {
  kpar_text text = {0};
  kpar_error error;
  bool done = act(runtime, &text, &error);
  print_lines(L, "", &text);
  if (!done) kpar_lua_raise(L, &error);
}

void kpar_runner_print_cache(lua_State *L, kpar_runtime *runtime) { print_outcome(L, runtime, kpar_cache_describe); }

void kpar_runner_clear_cache(lua_State *L, kpar_runtime *runtime) { print_outcome(L, runtime, kpar_cache_clear); }

void kpar_runner_print_pack(lua_State *L, const char *pack) {
  kpar_text text = {0};
  kpar_error error;
  bool listed = kpar_pack_list(pack, &text, &error);
  print_lines(L, "", &text);
  if (!listed) kpar_lua_raise(L, &error);
}
