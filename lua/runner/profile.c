// --profile's table, and --trace's file in the Trace Event format.
#include "core/device/profile.h"

#include "lua/runner/runner.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool prints_table;
static struct {
  FILE *file;
  kpar_text path;
  double origin;
  int process;
} trace;

// As an MPI launcher gives it, or -1.
static long launched_rank(void) {
  static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
  for (int v = 0; v < KPAR_COUNT(variables); v++) {
    const char *rank = getenv(variables[v]);
    if (rank) return strtol(rank, NULL, 10);
  }
  return -1;
}

static kpar_profile *start_timing(lua_State *L, kpar_runtime *runtime) {
  kpar_error error;
  kpar_profile *profile = kpar_profile_open(runtime, &error);
  if (!profile) kpar_lua_raise(L, &error);
  profile->is_timing = true;
  return profile;
}

void kpar_runner_start_profile(lua_State *L, kpar_runtime *runtime) {
  start_timing(L, runtime);
  prints_table = true;
}

// The length of the well-formed UTF-8 sequence that starts with a byte past ASCII, or 0.
static int sequence_length(const unsigned char *at) {
  int length = *at < 0xc2 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : *at < 0xf5 ? 4 : 0;
  for (int b = 1; b < length; b++)
    if ((at[b] & 0xc0) != 0x80) return 0;
  bool is_overlong = (*at == 0xe0 && at[1] < 0xa0) || (*at == 0xf0 && at[1] < 0x90);
  bool is_no_character = (*at == 0xed && at[1] >= 0xa0) || (*at == 0xf4 && at[1] >= 0x90);
  return is_overlong || is_no_character ? 0 : length;
}

// With JSON's escapes, which keep a terminal safe too. A stray byte is taken for Latin-1.
static void write_name(FILE *file, const char *name, const char *also_escaped) {
  for (const unsigned char *at = (const unsigned char *)name; *at;) {
    int length = *at > 0x7f ? sequence_length(at) : *at >= ' ' && *at != 0x7f && !strchr(also_escaped, *at);
    if (length)
      fwrite(at, 1, (size_t)length, file);
    else
      fprintf(file, "\\u%04x", *at);
    at += length ? length : 1;
  }
}

// In microseconds. The decimal point is written here, because printf's follows the locale.
static void write_time(const char *key, int64_t nanoseconds) {
  fprintf(trace.file, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

static void write_span(const kpar_span *span) {
  static const char *const kinds[] = {"launch", "compile", "move"};
  int64_t start = (int64_t)(1e9 * (span->start - trace.origin));
  fprintf(trace.file, ",\n{\"name\":\"%s", span->kind == KPAR_SPAN_COMPILE ? "compile " : "");
  write_name(trace.file, span->name, "\"\\");
  fprintf(trace.file, "\",\"cat\":\"%s\",\"ph\":\"X\",\"pid\":%d,\"tid\":%d", kinds[span->kind], trace.process,
          trace.process);
  write_time("ts", start);
  write_time("dur", (int64_t)(1e9 * span->seconds));
  fprintf(trace.file, ",\"args\":{\"space\":\"%s\"", span->row->space->name);
  if (span->kind == KPAR_SPAN_MOVE) fprintf(trace.file, ",\"bytes\":%" PRId64, span->bytes);
  fputs("}}", trace.file);
}

void kpar_runner_start_trace(lua_State *L, kpar_runtime *runtime, const char *path) {
  const char *ending = strrchr(path, '.');
  if (!ending || strchr(ending, '/')) ending = strchr(path, '\0');
  if (trace.file) kpar_lua_fail(L, "--trace may be given once");
  if (strcasecmp(ending, ".lua") == 0)
    kpar_lua_fail(L, "--trace would overwrite %s; name the trace first, as in --trace run.json %s", path, path);
  kpar_profile *profile = start_timing(L, runtime);
  kpar_text_add(&trace.path, path, (size_t)(ending - path));
  long rank = launched_rank();
  if (rank > 0) kpar_text_printf(&trace.path, ".%ld", rank);
  kpar_text_printf(&trace.path, "%s", ending);
  if (trace.path.failed) kpar_lua_fail(L, "out of memory");
  trace.file = fopen(trace.path.data, "we");
  if (!trace.file) kpar_lua_fail(L, "cannot write the trace %s: %s", trace.path.data, strerror(errno));
  trace.origin = kpar_now();
  trace.process = getpid();
  fprintf(trace.file, "[{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"name\":\"kparlua\"}}",
          trace.process);
  profile->listener = write_span;
}

static void write_share(FILE *file, int64_t part, int64_t whole) {
  if (whole)
    fprintf(file, " %5" PRId64 "%%", 100 * part / whole);
  else
    fprintf(file, " %6s", "-");
}

static void write_counters(FILE *file, const kpar_profile_row *row) {
  const int64_t *counts = row->counters->counts;
  fprintf(file, "%13" PRId64, counts[KPAR_BYTES_FETCHED]);
  write_share(file, counts[KPAR_BYTES_USED], counts[KPAR_BYTES_FETCHED]);
  write_share(file, counts[KPAR_IDLE_LANES], 32 * counts[KPAR_REQUESTS]);
  fprintf(file, " %14" PRId64 " %16" PRId64 " %9" PRId64, counts[KPAR_BANK_CONFLICTS], counts[KPAR_ATOMIC_CONFLICTS],
          counts[KPAR_BARRIERS]);
  if (row->counters->registers)
    fprintf(file, " %9d %7d  ", row->counters->registers, row->counters->spilled_bytes);
  else
    fprintf(file, " %9s %7s  ", "-", "-");
  write_name(file, row->name, "");
  fputc('\n', file);
}

static void write_worst(FILE *file, const kpar_profile_row *row, kpar_waste waste) {
  static const char *const units[KPAR_WASTES] = {"bytes fetched and not used", "bank conflicts", "atomic conflicts"};
  const kpar_worst *worst = &row->counters->worst[waste];
  const int64_t *counts = row->counters->counts;
  // Every kernel wastes a little, on its last warp or on a number that all lanes read.
  if (!worst->is_placed ||
      (waste == KPAR_WASTED_BYTES && 10 * counts[KPAR_BYTES_USED] >= 9 * counts[KPAR_BYTES_FETCHED]))
    return;
  write_name(file, worst->file, "");
  fprintf(file, ":%d: %" PRId64 " %s in one launch of ", worst->line, worst->amount, units[waste]);
  write_name(file, row->name, "");
  fputc('\n', file);
}

static void write_counted(FILE *file, kpar_profile_row *const *rows, size_t count) {
  bool has_heading = false;
  for (size_t r = 0; r < count; r++) {
    if (!rows[r]->counters) continue;
    if (!has_heading)
      fputs("\nThe times on cudasim are the simulator's, not a GPU's. It counted:\n"
            "bytes fetched   used   idle bank conflicts atomic conflicts  barriers registers spilled  kernel\n",
            file);
    has_heading = true;
    write_counters(file, rows[r]);
  }
  for (size_t r = 0; r < count; r++)
    for (int w = 0; rows[r]->counters && w < KPAR_WASTES; w++) write_worst(file, rows[r], (kpar_waste)w);
}

static void write_table(FILE *file, kpar_profile *profile) {
  size_t count;
  kpar_profile_row *const *rows = kpar_profile_rows(profile, &count);
  long rank = launched_rank();
  if (rank >= 0) fprintf(file, "rank %ld\n", rank);
  fprintf(file, "%9s %11s %11s %11s %13s %9s  %-8s %s\n", "calls", "time ms", "us a call", "compile ms", "bytes moved",
          "move ms", "space", "kernel");
  for (size_t r = 0; r < count; r++) {
    const kpar_profile_row *row = rows[r];
    double seconds = row->seconds[KPAR_SPAN_LAUNCH];
    fprintf(file, "%9" PRId64 " %11.3f %11.2f %11.1f %13" PRId64 " %9.3f  %-8s ", row->calls, 1e3 * seconds,
            row->calls ? 1e6 * seconds / (double)row->calls : 0, 1e3 * row->seconds[KPAR_SPAN_COMPILE],
            row->bytes_moved, 1e3 * row->seconds[KPAR_SPAN_MOVE], row->space->name);
    write_name(file, row->name, "");
    fputc('\n', file);
  }
  write_counted(file, rows, count);
}

// Through a buffer, so that the tables of several ranks do not mingle.
static void print_table(kpar_profile *profile) {
  fflush(stdout);
  FILE *buffered = fdopen(dup(STDERR_FILENO), "w");
  if (!buffered) return;
  setvbuf(buffered, NULL, _IOFBF, BUFSIZ);
  write_table(buffered, profile);
  fclose(buffered);
}

bool kpar_runner_end_profile(kpar_runtime *runtime, kpar_error *error) {
  if (prints_table) print_table(runtime->profile);
  prints_table = false;
  if (!trace.file) return true;
  runtime->profile->listener = NULL;
  fputs("]\n", trace.file);
  bool failed = ferror(trace.file);
  errno = EIO;
  failed |= fclose(trace.file) != 0;
  trace.file = NULL;
  return !failed || kpar_fail(error, "cannot write the trace %s: %s", trace.path.data, strerror(errno));
}
