// The host's CUDA streams.
#include "lua/host/host.h"

typedef struct {
  const char *space;
  void *stream;
} choice;

static bool change_stream(lua_State *L, kpar_host *host, void *arguments, kpar_error *error) {
  const choice *given = arguments;
  (void)L;
  kpar_space *space = kpar_runtime_space(host->runtime, given->space, error);
  if (!space) return false;
  if (!space->backend->set_stream)
    return kpar_fail(error, "the space '%s' is no GPU, so it has no stream", space->name);
  return space->backend->set_stream(space, given->stream, error);
}

const char *kpar_set_stream(lua_State *L, const char *space, void *stream) {
  return kpar_host_call(L, 0, 0, change_stream, &(choice){space, stream});
}
