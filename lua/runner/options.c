// The command line's options. One table parses them, applies them and prints their help.
#include "lua/nest/nest.h"
#include "lua/runner/runner.h"

#include <stdlib.h>
#include <string.h>

// One use of an option.
typedef struct {
  lua_State *L;
  kpar_runner *runner;
  const struct option *option;
  const char *value;
} option_use;

typedef struct option {
  const char *name, *value_name, *help; // a flag has no value_name
  void (*apply)(const option_use *use);
  kpar_option_phase phase;
  bool is_work;
  kpar_setting setting; // for store_setting
} option;

static void run_string(const option_use *use) {
  lua_State *L = use->L;
  kpar_runner_define_kp(L);
  if (luaL_loadbuffer(L, use->value, strlen(use->value), "=(command line)") != LUA_OK) lua_error(L);
  kpar_lua_push_chunks(L);
  lua_pushvalue(L, -2);
  lua_pushstring(L, use->value);
  lua_rawset(L, -3);
  lua_pop(L, 1);
  kpar_runner_run(L, LUA_OK);
}

static void require_module(const option_use *use) {
  lua_State *L = use->L;
  const char *equals = strchr(use->value, '=');
  const char *global = lua_pushlstring(L, use->value, strcspn(use->value, equals ? "=" : "-"));
  lua_getglobal(L, "require");
  lua_pushstring(L, equals ? equals + 1 : use->value);
  kpar_runner_call(L, 1);
  lua_setglobal(L, global);
  lua_pop(L, 1);
}

static void stay_interactive(const option_use *use) { use->runner->interactive = true; }

static void ignore_environment(const option_use *use) {
  lua_pushboolean(use->L, true);
  lua_setfield(use->L, LUA_REGISTRYINDEX, "LUA_NOENV");
}

static void enable_warnings(const option_use *use) { lua_warning(use->L, "@on", 0); }

static void store_setting(const option_use *use) {
  kpar_error error;
  if (!*use->value)
    kpar_lua_fail(use->L, "%s needs %s, not an empty value", use->option->name, use->option->value_name);
  if (!kpar_runtime_set(use->runner->runtime, use->option->setting, use->value, &error)) kpar_lua_raise(use->L, &error);
}

static void choose_space(const option_use *use) {
  store_setting(use);
  use->runner->names_space = true;
}

static void choose_architectures(const option_use *use) {
  store_setting(use);
  use->runner->runtime->must_pack_for_gpu = true;
}

static void start_pack(const option_use *use) {
  const char *ending = strrchr(use->value, '.');
  if (ending && strcmp(ending, ".lua") == 0)
    kpar_lua_fail(use->L, "--pack takes the folder first, as in --pack kernels %s", use->value);
  store_setting(use);
  use->runner->runtime->defers_pack_upgrade = true;
}

static void set_threads(const option_use *use) {
  char *end;
  long threads = strtol(use->value, &end, 10);
  if (*end || threads < 1 || threads > KPAR_MAX_THREADS)
    kpar_lua_fail(use->L, "--threads must be an integer from 1 to %d, not '%s'", KPAR_MAX_THREADS, use->value);
  use->runner->runtime->threads = (int)threads;
}

static void start_profile(const option_use *use) { kpar_runner_start_profile(use->L, use->runner->runtime); }

static void start_trace(const option_use *use) { kpar_runner_start_trace(use->L, use->runner->runtime, use->value); }

static void add_debug_info(const option_use *use) {
  store_setting(&(option_use){use->L, use->runner, use->option, "1"});
}

static void check_all(const option_use *use) { use->runner->runtime->check = KPAR_CHECK_ALL; }

static void print_version(const option_use *use) {
  (void)use;
  kpar_runner_print_version();
}

static void print_info(const option_use *use) { kpar_runner_print_info(use->L, use->runner->runtime); }

static void print_cache(const option_use *use) { kpar_runner_print_cache(use->L, use->runner->runtime); }

static void clear_cache(const option_use *use) { kpar_runner_clear_cache(use->L, use->runner->runtime); }

static void print_pack(const option_use *use) { kpar_runner_print_pack(use->L, use->value); }

static void print_help(const option_use *use);

static const option options[] = {
    {"-e", "CODE", "run CODE, with the module as kp", run_string, KPAR_OPTION_ACTION, .is_work = true},
    {"-l", "[NAME=]MODULE", "require MODULE into a global", require_module, .phase = KPAR_OPTION_ACTION},
    {"-i", NULL, "enter the REPL after the script", .apply = stay_interactive},
    {"-E", NULL, "ignore LUA_INIT, LUA_PATH and LUA_CPATH", .apply = ignore_environment},
    {"-W", NULL, "turn Lua's warnings on", enable_warnings, .phase = KPAR_OPTION_ACTION},
    {"--space", "NAME", "launch on serial, openmp (cpu), cuda (gpu, cuda:N) or cudasim", choose_space,
     .setting = KPAR_SETTING_SPACE},
    {"--threads", "N", "use N threads on openmp", .apply = set_threads},
    {"--check", NULL, "find wrong indices, races and other bugs in kernels", .apply = check_all},
    {"--profile", NULL, "at the end, print each kernel's calls, times and bytes moved", .apply = start_profile},
    {"--trace", "FILE", "write a timeline for Perfetto", .apply = start_trace},
    {"--debug-info", NULL, "compile kernels so that perf and gdb show the script's lines", add_debug_info,
     .setting = KPAR_SETTING_DEBUG_INFO},
    {"--pack", "DIR", "store every kernel of this run in DIR, for KPAR_PACK", start_pack,
     .setting = KPAR_SETTING_PACK_INTO},
    {"--pack-list", "DIR", "list the targets and kernels of the pack in DIR", print_pack, KPAR_OPTION_ACTION,
     .is_work = true},
    {"--cpu-level", "LEVEL", "compile for a CPU level such as x86-64-v3, not for this CPU", store_setting,
     .setting = KPAR_SETTING_CPU},
    {"--gpu-archs", "LIST", "compile for GPU architectures such as sm_75,sm_90", choose_architectures,
     .setting = KPAR_SETTING_GPU_ARCHS},
    {"--info", NULL, "describe the spaces, the compiler and the cache", print_info, KPAR_OPTION_ACTION,
     .is_work = true},
    {"--cache-info", NULL, "describe the kernel cache", print_cache, KPAR_OPTION_ACTION, .is_work = true},
    {"--cache-clear", NULL, "empty the kernel cache", clear_cache, KPAR_OPTION_ACTION, .is_work = true},
    {"-v", NULL, "print the version", print_version, .is_work = true},
    {"--version", NULL, "the same", print_version, .is_work = true},
    {"-h", NULL, "print this help", print_help, .is_work = true},
    {"--help", NULL, "the same", print_help, .is_work = true},
};

static void print_help(const option_use *use) {
  (void)use;
  puts("usage: kparlua [options] [script [args]]\n\n"
       "Runs a Lua script that can require \"kpar\". Without one it starts the REPL,\n"
       "or runs standard input if that is not a terminal.\n");
  for (const option *each = options; each < options + KPAR_COUNT(options); each++)
    printf("  %s %-*s %s\n", each->name, 18 - (int)strlen(each->name), each->value_name ? each->value_name : "",
           each->help);
  puts("  --                  end the options\n"
       "  -                   end the options and run standard input");
}

// Matches -x, -xVALUE, --name and --name=VALUE. Sets `value` only if the argument holds one.
static bool matches(const option *candidate, const char *argument, const char **value) {
  size_t length = strlen(candidate->name);
  if (strncmp(argument, candidate->name, length) != 0) return false;
  if (!argument[length]) return true;
  bool is_long = argument[1] == '-';
  if (is_long ? argument[length] != '=' : !candidate->value_name) return false;
  *value = argument + length + is_long;
  return true;
}

// Reads the option that starts at arguments[*next], and moves past it.
static option_use read_option(lua_State *L, kpar_runner *runner, int *next) {
  const char *argument = runner->arguments[(*next)++], *value = NULL;
  const option *found = options, *end = options + KPAR_COUNT(options);
  while (found < end && !matches(found, argument, &value)) found++;
  if (found == end) kpar_lua_fail(L, "unrecognized option '%s' (--help lists them)", argument);
  if (value && !found->value_name) kpar_lua_fail(L, "%s takes no value", found->name);
  if (!value && found->value_name) {
    value = runner->arguments[(*next)++];
    if (!value || *value == '-') kpar_lua_fail(L, "%s needs %s", found->name, found->value_name);
  }
  return (option_use){L, runner, found, value};
}

void kpar_runner_options(lua_State *L, kpar_runner *runner, kpar_option_phase phase) {
  char **arguments = runner->arguments;
  int next = arguments[0] ? 1 : 0;
  while (arguments[next] && arguments[next][0] == '-' && arguments[next][1]) {
    if (strcmp(arguments[next], "--") == 0) {
      next++;
      break;
    }
    option_use use = read_option(L, runner, &next);
    runner->has_work |= use.option->is_work;
    if (use.option->phase == phase) use.option->apply(&use);
  }
  runner->script = next;
}
