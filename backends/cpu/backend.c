// The two CPU spaces, which share their compiled code.
#include "backends/cpu/cpu.h"
#include "backends/cpu/threads.h"
#include "core/plan/definition.h"

#include <stdio.h>
#include <stdlib.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static kpar_space *open_cpu(kpar_runtime *runtime, int device, kpar_error *error) {
  (void)runtime, (void)device;
  kpar_cpu *cpu = calloc(1, sizeof *cpu);
  if (!cpu) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  cpu->space.max_scratch[0] = cpu->space.max_scratch[1] = INT64_C(1) << 30;
  return &cpu->space;
}

static void close_cpu(kpar_space *space) {
  free(((kpar_cpu *)space)->memory);
  kpar_copy_memory_free(&((kpar_cpu *)space)->copy_memory);
  free(space);
}

static void describe(kpar_space *space, kpar_text *text) {
  kpar_text_printf(text, "threads: %d\n", kpar_cpu_count_threads(space));
  kpar_jit_describe(space->runtime, false, text);
}

static bool has_math(const kpar_plan *plan) {
  bool has = plan->root.effects.traits & KPAR_TRAIT_MATH;
  for (const kpar_name *name = plan->names; name; name = name->next)
    has |= name->builtin && (name->builtin->kind == KPAR_BUILTIN_MATH ||
                             name->builtin->kind == KPAR_BUILTIN_MATH_FLOAT || name->builtin->traits & KPAR_TRAIT_MATH);
  return has;
}

enum { MAX_LIBRARIES = 6 };

// Only what is needed, since linking the C library takes a fifth of a small kernel's compile time. SLEEF is named as
// its runtime package installs it.
static const char *const *list_libraries(const char *list[MAX_LIBRARIES], const kpar_plan *plan, const char *source) {
  bool calls_anything = plan->header_count > 0 || plan->nest->link || plan->root.effects.traits & KPAR_TRAIT_LIBRARY;
  int count = 0;
  if (plan->numerics.math != KPAR_MATH_SCALAR && strstr(source, "#define KP_SLEEF("))
    list[count++] = "-l:libsleef.so.3";
  if (calls_anything || has_math(plan)) list[count++] = "-lm";
  if (calls_anything) list[count++] = "-lc", list[count++] = "-Wl,-z,defs";
  list[count++] = "-lgcc";
  list[count] = NULL;
  return list;
}

static void connect_interruption(kpar_runtime *runtime, kpar_module *module) {
  const atomic_bool **flag = (const atomic_bool **)kpar_module_symbol(module, "kp_interrupted");
  if (!flag) return; // the kernel never polls
  *flag = &runtime->interrupted;
  *(void (**)(void))kpar_module_symbol(module, "kp_on_interruption") = kpar_guard_poll;
}

static void connect_definitions(const kpar_plan *plan, kpar_module *module) {
  for (const kpar_name *name = plan->names; name; name = name->next) {
    if (!kpar_name_leads_to_host(name)) continue;
    char symbol[sizeof KPAR_DEFINED_PREFIX + KPAR_MAX_NAME];
    snprintf(symbol, sizeof symbol, KPAR_DEFINED_PREFIX "%s", name->text);
    *(void **)kpar_module_symbol(module, symbol) = name->hosts_address;
  }
}

void kpar_cpu_on_failure(kpar_module *module, void (*handler)(int assertion)) {
  void (**hook)(int) = (void (**)(int))kpar_module_symbol(module, "kp_on_failure");
  if (hook) *hook = handler;
}

// gcc 12 takes a vector of f64 that is converted to f32 and back for the vector itself. Only its SLP vectoriser writes
// that, and no narrower flag or cast stops it, so it is turned off for every kernel that could hold an f32.
static bool may_have_f32(const char *source) {
  const char *own = kpar_after_prelude(source);
  for (const char *const *sign =
           ARGUMENTS("f32", "c64", "f16", "float", "Float", "typeof", "auto_type", "#include", "##", "f(...)");
       *sign; sign++)
    if (strstr(own, *sign)) return true;
  return false;
}

enum { MAX_FLAGS = 64 };

static const char *const *joined(const char *list[MAX_FLAGS], const char *const *first, const char *const *second) {
  if (!second) return first;
  int count = 0;
  while (*first) list[count++] = *first++;
  while ((list[count++] = *second++)) continue;
  return list;
}

kpar_module *kpar_cpu_load(kpar_runtime *runtime, const kpar_plan *plan, const kpar_build *own, kpar_text *log,
                           kpar_error *error) {
  const kpar_numerics *numerics = &plan->numerics;
  const char *usual[MAX_LIBRARIES];
  kpar_cpu_libraries libraries = {0};
  kpar_build build = {
      .source = own->source,
      .first = own->first,
      .need = own->need,
      .compilation = own->compilation,
      // Without the usual start files, fast_math cannot change the host's floating-point mode. Infinities stay, since
      // they are the identities of min and max. A large frame is probed, or it could reach past the stack's guard.
      .flags = ARGUMENTS("-std=gnu11", "-O3", "-nostdlib", "-fopenmp-simd", "-fvisibility=hidden", "-fno-plt",
                         "-fno-stack-protector", "-fstack-clash-protection", "-fno-asynchronous-unwind-tables",
                         "-Ulinux", "-Uunix", numerics->fuses ? "-ffp-contract=fast" : "-ffp-contract=off",
                         numerics->fast_math ? "-ffast-math" : "-fno-math-errno", "-fno-trapping-math",
                         "-fno-finite-math-only", "-Werror=implicit-function-declaration", "-Werror=implicit-int",
                         "-Werror=int-conversion", "-Werror=incompatible-pointer-types",
                         numerics->math == KPAR_MATH_SLEEF_AND_LIBMVEC ? "-DKP_HAS_LIBMVEC" : NULL),
      // The vectoriser loads early on purpose. // Jamming two rounds of a reduction's lanes leaves the lanes in memory.
      // Opaque C has no KP_ROUNDED, so gcc must not look for vectors in it.
      .gcc_flags = ARGUMENTS("-Werror=discarded-qualifiers", "-ftrack-macro-expansion=0", "-fsimd-cost-model=dynamic",
                             strstr(own->source, "kp_load") ? "-fno-tree-sink" : "-ftree-sink",
                             plan->has_opaque && !numerics->fuses ? "-fno-tree-vectorize" : "-fno-loop-unroll-and-jam",
                             may_have_f32(own->source) ? "-fno-tree-slp-vectorize" : NULL),
      // The prelude gives the names of that library's functions to SLEEF's.
      .clang_flags = ARGUMENTS("-Wno-pass-failed", numerics->math == KPAR_MATH_SCALAR ? NULL : "-fveclib=libmvec"),
      .libraries = kpar_cpu_link(&libraries, plan->nest, list_libraries(usual, plan, own->source), error)};
  const char *lists[3][MAX_FLAGS];
  build.flags = joined(lists[0], build.flags, own->flags);
  build.gcc_flags = joined(lists[1], build.gcc_flags, own->gcc_flags);
  build.clang_flags = joined(lists[2], build.clang_flags, own->clang_flags);
  kpar_module *module = build.libraries ? kpar_module_load(runtime, &build, log, error) : NULL;
  kpar_text_free(&libraries.arguments);
  kpar_text_free(&libraries.list);
  if (!module) return NULL;
  connect_interruption(runtime, module);
  connect_definitions(plan, module);
  return module;
}

// ISO C has no cast from an object pointer to a function pointer.
void kpar_cpu_find(kpar_module *module, const char *name, void *function) {
  void *address = kpar_module_symbol(module, name);
  memcpy(function, (void *)&address, sizeof address);
}

kpar_cpu_program *kpar_cpu_load_program(kpar_runtime *runtime, const kpar_plan *plan, const kpar_build *own,
                                        kpar_text *log, kpar_error *error) {
  kpar_cpu_program *program = calloc(1, sizeof *program);
  if (!program) kpar_error_set(error, "out of memory");
  kpar_module *module = program ? kpar_cpu_load(runtime, plan, own, log, error) : NULL;
  if (!module) {
    free(program);
    return NULL;
  }
  const size_t *result_bytes = kpar_module_symbol(module, "kp_result_bytes");
  *program = (kpar_cpu_program){.result_bytes = result_bytes ? *result_bytes : 0,
                                .private_bytes = kpar_cpu_private_offset(plan, NULL),
                                .seconds_for_one = -1};
  kpar_cpu_version *plain = &program->versions[KPAR_PLAIN_SCHEDULE];
  *plain = (kpar_cpu_version){.is_possible = true, .schedule = kpar_schedule_plain(plan), .module = module};
  kpar_cpu_find(module, "kp_run", (void *)&plain->run);
  kpar_cpu_find(module, "kp_upsweep", (void *)&program->upsweep);
  kpar_cpu_find(module, "kp_start", (void *)&program->start);
  kpar_cpu_find(module, "kp_join", (void *)&program->join);
  kpar_cpu_find(module, "kp_store", (void *)&program->store);
  program->owned = kpar_module_symbol(module, "kp_owned");
  if (program->owned) program->scatters = kpar_find_scatters(plan, &program->arena);
  return program;
}

static kpar_program *compile(kpar_space *space, const kpar_plan *plan, const char *source, kpar_text *log,
                             kpar_error *error) {
  kpar_cpu_program *program = kpar_cpu_load_program(space->runtime, plan, &(kpar_build){.source = source}, log, error);
  if (!program) return NULL;
  kpar_cpu_open_versions(program, plan);
  kpar_cpu_on_failure(kpar_cpu_plain(program)->module, kpar_cpu_abandon);
  if (kpar_cpu_pack_versions(space->runtime, program, plan, error)) return (kpar_program *)program;
  kpar_cpu_unload(space, (kpar_program *)program);
  return NULL;
}

void kpar_cpu_unload(kpar_space *space, kpar_program *compiled) {
  kpar_cpu_program *program = (kpar_cpu_program *)compiled;
  kpar_cpu_close_versions(space->runtime, program);
  kpar_arena_free(&program->arena);
  free(program);
}

static bool launch(kpar_space *space, kpar_program *program, kpar_job *job, kpar_error *error) {
  return kpar_cpu_launch((kpar_cpu *)space, (kpar_cpu_program *)program, job, NULL, error);
}

#define OPERATIONS                                                                                                     \
  .open = open_cpu, .close = close_cpu, .describe = describe, .concurrency = kpar_cpu_count_threads,                   \
  .emit = kpar_cpu_emit, .explain = kpar_cpu_explain, .compile = compile, .unload = kpar_cpu_unload, .launch = launch, \
  .replayer = &kpar_cpu_replayer

const kpar_backend kpar_backend_serial = {.name = "serial", OPERATIONS};
const kpar_backend kpar_backend_openmp = {.name = "openmp", .alias = "cpu", OPERATIONS};
