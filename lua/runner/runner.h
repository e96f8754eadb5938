// What the parts of the `kparlua` program share. Unlike the library, they print, exit and handle signals.
#pragma once

#include "lua/binding/binding.h"

// Settings apply before any Lua code runs; actions run in their order, after LUA_INIT and before the script.
typedef enum { KPAR_OPTION_SETTING, KPAR_OPTION_ACTION } kpar_option_phase;

typedef struct {
  char **arguments; // the command line, ending with NULL
  int script;       // the index of the script's name, or of the NULL
  kpar_runtime *runtime;
  bool names_space; // it is tried once every setting is in place, before any work is done
  bool interactive; // enter the REPL after the script
  bool has_work;    // an option was a job in itself, so standard input is not read in place of a script
} kpar_runner;

// Applies the options of one phase, and finds the script. Raises an error for a bad option.
void kpar_runner_options(lua_State *L, kpar_runner *runner, kpar_option_phase phase);

// What Ctrl-C does: raise one error, which a script may catch in order to save its work, or unwind past every pcall.
typedef enum { KPAR_STOP_ONCE, KPAR_STOP_ALL } kpar_stop;

// lua_pcall for one result, with a traceback, which Ctrl-C can stop.
int kpar_runner_pcall(lua_State *L, int arguments, kpar_stop manner);
// The same for a script, raising the error again.
void kpar_runner_call(lua_State *L, int arguments);
// Runs the chunk that a loader has left on the stack, or raises the loader's error.
void kpar_runner_run(lua_State *L, int load_status);
// Lets Ctrl-C stop a coroutine too, at some cost to its speed.
void kpar_runner_watch(lua_State *coroutine);

// Runs the REPL until its input ends.
void kpar_runner_interact(lua_State *L);
// Adds read_line and remember to the table on top of the stack.
void kpar_runner_open_editor(lua_State *L);

// Has a crash inside one of the runtime's kernels explained before the process ends. NULL ends the watch.
void kpar_runner_explain_crashes(const kpar_runtime *runtime);

void kpar_runner_print_version(void);
void kpar_runner_print_info(lua_State *L, kpar_runtime *runtime);
void kpar_runner_print_cache(lua_State *L, kpar_runtime *runtime);
void kpar_runner_clear_cache(lua_State *L, kpar_runtime *runtime);
void kpar_runner_print_pack(lua_State *L, const char *pack);

void kpar_runner_start_profile(lua_State *L, kpar_runtime *runtime);
void kpar_runner_start_trace(lua_State *L, kpar_runtime *runtime, const char *path);
// Prints the table and completes the trace, if they were asked for.
bool kpar_runner_end_profile(kpar_runtime *runtime, kpar_error *error);

// Adds loaders of kpar.mpi and the other modules to the table on top of the stack.
void kpar_runner_preload_modules(lua_State *L);

// Makes the script's folder the last place where `require` looks.
void kpar_runner_search_beside(lua_State *L, const char *script);

// Sets the global `kp`.
void kpar_runner_define_kp(lua_State *L);
kpar_runtime *kpar_runner_runtime(lua_State *L);
