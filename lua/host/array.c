// Arrays that cross between the host and its scripts without a copy.
#include "lua/host/host.h"

#include <string.h>

typedef struct {
  const kpar_array *array;
  kpar_external_descriptor descriptor;
  bool is_wrapped;
} wrapping;

static bool refuse_type(const char *given, kpar_error *error) {
  char known[16 * KPAR_TYPE_COUNT] = "";
  KPAR_FOR_EACH_VIEW_TYPE(type)
    snprintf(known + strlen(known), sizeof known - strlen(known), "%s, ", kpar_type_name(type));
  return kpar_fail(error, "the type must be one of %snot '%.50s'", known, given);
}

static bool read_shape(kpar_view *view, const kpar_array *array, kpar_error *error) {
  kpar_type type;
  if (!array) return kpar_fail(error, "the array is NULL");
  const char *name = array->type ? array->type : "";
  if (!kpar_type_parse(name, &type)) return refuse_type(name, error);
  if (array->rank < 1 || array->rank > KPAR_MAX_RANK)
    return kpar_fail(error, "a view's rank is 1 to %d, not %d", KPAR_MAX_RANK, array->rank);
  if (!array->extent) return kpar_fail(error, "the array has no extents");
  return kpar_view_shape(view, type, array->rank, array->extent, array->stride, error);
}

static bool read_home(kpar_runtime *runtime, const char *name, kpar_space **home, kpar_error *error) {
  if (!name) return true;
  kpar_space *space = kpar_runtime_space(runtime, name, error);
  if (space && space->backend->memory) *home = space;
  return space;
}

static bool wrap_external(kpar_host *host, kpar_view *view, wrapping *w, kpar_error *error) {
  w->descriptor.data = w->array->data;
  if (!w->descriptor.data) return kpar_fail(error, "the array's data is NULL");
  if ((uintptr_t)w->descriptor.data % kpar_type_size(view->type) != 0)
    return kpar_fail(error, "the array's data is not aligned for %s", kpar_type_name(view->type));
  w->is_wrapped = kpar_external_wrap(&host->external, view, &w->descriptor, error);
  return w->is_wrapped;
}

static bool wrap(lua_State *L, kpar_host *host, void *arguments, kpar_error *error) {
  wrapping *w = arguments;
  kpar_view *view = kpar_lua_push_view(L);
  if (!read_shape(view, w->array, error) || !read_home(host->runtime, w->array->space, &w->descriptor.home, error))
    return false;
  if (w->descriptor.release) kpar_lua_charge(L, kpar_view_bytes(view));
  w->descriptor.quota = &host->runtime->quota;
  view->readonly = w->array->readonly;
  if (kpar_view_count(view) > 0) return wrap_external(host, view, w, error);
  view->buffer = kpar_buffer_create(w->descriptor.quota, 0, error);
  return view->buffer;
}

const char *kpar_wrap(lua_State *L, const kpar_array *array, void (*release)(void *context), void *context) {
  wrapping w = {array, .descriptor = {.release = release, .context = context}};
  const char *message = kpar_host_call(L, 0, 1, wrap, &w);
  if (!w.is_wrapped && release) release(context);
  return message;
}

static bool allows(lua_State *L, const kpar_view *view, int flags, kpar_error *error) {
  if (!view) return kpar_fail(error, "expected a view, not %s", kpar_lua_describe(L, 1));
  if (!view->buffer) return kpar_fail(error, "the view has been freed");
  if (view->buffer->is_revoked) return kpar_fail(error, KPAR_REVOKED_MESSAGE);
  if (flags & ~(KPAR_GET_WRITE | KPAR_GET_IN_PLACE)) return kpar_fail(error, "unknown flags %#x", (unsigned)flags);
  return !(flags & KPAR_GET_WRITE && view->readonly) || kpar_fail(error, "the view is read-only");
}

const kpar_view *kpar_host_view(lua_State *L, int flags, kpar_error *error) {
  kpar_lua_refuse_recording(L, "a call that gives a view's memory to the host", NULL);
  const kpar_view *view = kpar_lua_test(L, 1, KPAR_CLASS_VIEW);
  return allows(L, view, flags, error) ? view : NULL;
}

bool kpar_host_acquire(const kpar_view *view, kpar_space *device, int flags, void **data, kpar_error *error) {
  return kpar_view_acquire(view, device, flags & KPAR_GET_WRITE ? KPAR_WRITE : KPAR_READ, data, error) &&
         (!device || device->backend->fence(device, error));
}

typedef struct {
  int flags;
  kpar_array *array;
} getting;

static bool get(lua_State *L, kpar_host *host, void *arguments, kpar_error *error) {
  const getting *g = arguments;
  void *data;
  (void)host;
  if (!g->array) return kpar_fail(error, "the array is NULL");
  const kpar_view *view = kpar_host_view(L, g->flags, error);
  if (!view) return false;
  kpar_space *device = g->flags & KPAR_GET_IN_PLACE ? kpar_buffer_device(view->buffer) : NULL;
  if (!kpar_host_acquire(view, device, g->flags, &data, error)) return false;
  *g->array = (kpar_array){.data = data,
                           .type = kpar_type_name(view->type),
                           .rank = view->rank,
                           .extent = view->extent,
                           .stride = view->stride,
                           .space = device ? device->name : NULL,
                           .readonly = view->readonly};
  return true;
}

const char *kpar_get(lua_State *L, int index, int flags, kpar_array *array) {
  return kpar_host_call(L, index, 0, get, &(getting){flags, array});
}

// No error, since the last view of an array may be collected at any time.
static void log_unknown(kpar_host *host, const char *function, const void *data) {
  if (data && !kpar_external_holds(&host->external, data) && !kpar_host_exports(host, data))
    kpar_runtime_log(host->runtime, "%s: %p is in no wrapped array or exported tensor", function, data);
}

// The second wait is for the copies to a device, which may still be on their way when their calls return.
static bool synchronize(lua_State *L, kpar_host *host, void *data, kpar_error *error) {
  (void)L;
  log_unknown(host, "kpar_sync", data);
  return kpar_runtime_fence(host->runtime, error) && kpar_external_sync(&host->external, data, error) &&
         kpar_host_sync_exports(host, data, KPAR_READ, error) && kpar_runtime_fence(host->runtime, error);
}

const char *kpar_sync(lua_State *L, const void *data) { return kpar_host_call(L, 0, 0, synchronize, (void *)data); }

static bool note_change(lua_State *L, kpar_host *host, void *data, kpar_error *error) {
  (void)L;
  log_unknown(host, "kpar_modified", data);
  bool noted = kpar_external_modified(&host->external, data, error);
  return kpar_host_sync_exports(host, data, KPAR_WRITE, error) && noted;
}

const char *kpar_modified(lua_State *L, const void *data) { return kpar_host_call(L, 0, 0, note_change, (void *)data); }

static bool revoke_memory(lua_State *L, kpar_host *host, void *data, kpar_error *error) {
  (void)L;
  log_unknown(host, "kpar_revoke", data);
  kpar_addresses range = kpar_external_around(&host->external, data);
  bool is_current = kpar_external_revoke(&host->external, range, error);
  if (!kpar_host_exports_revoked(host, range)) return is_current;
  return kpar_fail(error, "scripts have lost the memory, but a DLPack tensor still shares it: delete that first");
}

const char *kpar_revoke(lua_State *L, const void *data) { return kpar_host_call(L, 0, 0, revoke_memory, (void *)data); }
