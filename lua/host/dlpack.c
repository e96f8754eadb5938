// DLPack tensors, in and out. An exported tensor's deleter only queues it, for whichever thread owns the runtime.
#include "lua/host/dlpack.h"

#include "core/base/list.h"
#include "core/launch/lifetime.h"
#include "lua/host/host.h"

#include <stdlib.h>
#include <string.h>

typedef struct DLManagedTensorVersioned versioned_tensor;
enum { MAJOR_VERSION = 1 };

#define DATA_TYPE(constant, host, mpi, dlpack, ...) [constant] = {dlpack, 8 * sizeof(host), 1},
static const DLDataType data_types[KPAR_TYPE_COUNT] = {KPAR_TYPES(DATA_TYPE)};

static const char *type_name(DLDataType given) {
  KPAR_FOR_EACH_VIEW_TYPE(type) {
    DLDataType known = data_types[type];
    if (given.code == known.code && given.bits == known.bits && given.lanes == 1) return kpar_type_name(type);
  }
  return NULL;
}

typedef struct kpar_export {
  DLManagedTensor tensor; // the caller gets one of these two
  versioned_tensor versioned;
  kpar_view view;
  kpar_space *device; // NULL: the host
  kpar_host *host;
  KPAR_LIST_LINKS(struct kpar_export);
} kpar_export;

static char *memory_of(const kpar_export *each) {
  return each->device ? each->view.buffer->device : each->view.buffer->host;
}

// An export whose buffer, which is the runtime's own, holds all of the array.
static const kpar_export *find_source(kpar_host *host, const kpar_view *shape, const kpar_array *array) {
  uintptr_t begin, end;
  kpar_view_span_from(shape, array->data, &begin, &end);
  if (begin >= end || begin % kpar_type_size(shape->type) != 0) return NULL;
  pthread_mutex_lock(&host->lock);
  const kpar_export *each = host->exported;
  for (; each; each = each->next) {
    if (each->view.buffer->is_external || !each->device != !array->space) continue;
    uintptr_t memory = (uintptr_t)memory_of(each);
    if (memory <= begin && end <= memory + each->view.buffer->bytes) break;
  }
  pthread_mutex_unlock(&host->lock);
  return each;
}

// Memory that comes back joins its old buffer. Wrapped, it would get a second copy on a GPU, which the buffer's own
// knows nothing of. Leaves no result for any other memory.
static bool rejoin(lua_State *L, kpar_host *host, void *arguments, kpar_error *error) {
  const kpar_array *array = arguments;
  kpar_type type;
  kpar_view shape;
  void *data;
  if (!array->extent || array->rank < 1 || array->rank > KPAR_MAX_RANK || !kpar_type_parse(array->type, &type) ||
      !kpar_view_shape(&shape, type, array->rank, array->extent, array->stride, error))
    return true;
  kpar_view *view = kpar_lua_push_view(L); // first, since a finaliser may let go of exports
  const kpar_export *source = find_source(host, &shape, array);
  if (!source) {
    lua_pop(L, 1);
    return true;
  }
  shape.buffer = source->view.buffer;
  shape.offset = (char *)array->data - memory_of(source);
  shape.readonly = array->readonly;
  kpar_view_share(view, &shape);
  return kpar_host_acquire(view, source->device, view->readonly ? 0 : KPAR_GET_WRITE, &data, error);
}

static const char *wrap_or_rejoin(lua_State *L, kpar_array *array, void (*release)(void *), void *tensor) {
  const char *message = kpar_host_call(L, 0, 1, rejoin, array);
  if (!message && lua_isnil(L, -1)) {
    lua_pop(L, 1);
    return kpar_wrap(L, array, release, tensor);
  }
  release(tensor);
  return message;
}

static const char *import(lua_State *L, const DLTensor *t, bool readonly, void (*release)(void *), void *tensor) {
  static const int64_t one = 1;
  DLDeviceType kind = t->device.device_type;
  bool on_host = kind == kDLCPU || kind == kDLCUDAHost, on_gpu = kind == kDLCUDA || kind == kDLCUDAManaged;
  char space[32];
  snprintf(space, sizeof space, "cuda:%d", t->device.device_id);
  kpar_array array = {.data = (void *)((uintptr_t)t->data + t->byte_offset),
                      .type = type_name(t->dtype),
                      .rank = t->ndim ? t->ndim : 1,
                      .extent = t->ndim ? t->shape : &one,
                      .stride = t->ndim ? t->strides : NULL,
                      .space = on_gpu ? space : NULL,
                      .readonly = readonly};
  if (array.type && (on_host || on_gpu)) return wrap_or_rejoin(L, &array, release, tensor);
  release(tensor);
  return array.type ? "the tensor is neither in the host's memory nor in CUDA's"
                    : "the tensor's elements must be booleans, integers of 8 to 64 bits, floats of 16 to 64, or "
                      "complex numbers of 64 or 128";
}

static void delete_imported(void *context) {
  DLManagedTensor *tensor = context;
  if (tensor->deleter) tensor->deleter(tensor);
}

const char *kpar_wrap_dlpack(lua_State *L, DLManagedTensor *tensor) {
  return tensor ? import(L, &tensor->dl_tensor, false, delete_imported, tensor) : "the tensor is NULL";
}

static void delete_imported_versioned(void *context) {
  versioned_tensor *tensor = context;
  if (tensor->deleter) tensor->deleter(tensor);
}

const char *kpar_wrap_dlpack_versioned(lua_State *L, versioned_tensor *tensor) {
  if (!tensor) return "the tensor is NULL";
  if (tensor->version.major == MAJOR_VERSION)
    return import(L, &tensor->dl_tensor, tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY, delete_imported_versioned,
                  tensor);
  delete_imported_versioned(tensor);
  return "the tensor's major version of DLPack must be 1";
}

// With the lock held, but not while releasing: a view's memory may itself be another of these tensors.
static void release_deleted(kpar_host *host) {
  for (kpar_export *each; (each = host->deleted);) {
    KPAR_LIST_REMOVE(each);
    pthread_mutex_unlock(&host->lock);
    if (each->view.buffer->is_external)
      kpar_external_unpin(each->view.buffer);
    else if (each->device)
      each->view.buffer->pins--;
    kpar_view_release(&each->view);
    free(each);
    pthread_mutex_lock(&host->lock);
  }
}

void kpar_host_sweep(kpar_host *host) {
  pthread_mutex_lock(&host->lock);
  release_deleted(host);
  pthread_mutex_unlock(&host->lock);
}

static void disown(kpar_host *host) {
  pthread_mutex_lock(&host->lock);
  release_deleted(host);
  host->owned = false;
  bool finished = !host->exported && !host->alone;
  pthread_mutex_unlock(&host->lock);
  if (!finished) return;
  kpar_runtime_close(host->runtime);
  pthread_mutex_destroy(&host->lock);
  free(host);
}

void kpar_host_close(kpar_host *host) {
  kpar_error ignored;
  kpar_runtime_fence(host->runtime, &ignored);
  kpar_host_sync_exports(host, NULL, KPAR_READ, &ignored);
  kpar_runtime_fence(host->runtime, &ignored);
  // The host may destroy its streams now, while a tensor still keeps the runtime open.
  for (kpar_space *space = host->runtime->spaces; space; space = space->next)
    if (space->stream) space->backend->set_stream(space, NULL, &ignored);
  disown(host);
}

static void delete_export(kpar_export *self) {
  kpar_host *host = self->host;
  pthread_mutex_lock(&host->lock);
  KPAR_LIST_REMOVE(self);
  KPAR_LIST_ADD(host->deleted, self);
  bool orphaned = !host->owned;
  host->owned = true;
  pthread_mutex_unlock(&host->lock);
  if (orphaned) disown(host);
}

static void delete_exported(DLManagedTensor *tensor) { delete_export(tensor->manager_ctx); }
static void delete_exported_versioned(versioned_tensor *tensor) { delete_export(tensor->manager_ctx); }

static bool holds(const kpar_export *each, const void *address) {
  const void *data = each->tensor.dl_tensor.data;
  uintptr_t begin, end;
  kpar_view_span_from(&each->view, data, &begin, &end);
  return address == data || (begin <= (uintptr_t)address && (uintptr_t)address < end); // an empty one has no inside
}

static bool any_holds(const kpar_export *each, const void *address) {
  while (each && !holds(each, address)) each = each->next;
  return each != NULL;
}

bool kpar_host_exports(kpar_host *host, const void *address) {
  pthread_mutex_lock(&host->lock);
  bool found = any_holds(host->exported, address) || any_holds(host->alone, address);
  pthread_mutex_unlock(&host->lock);
  return found;
}

bool kpar_host_exports_revoked(kpar_host *host, kpar_addresses range) {
  pthread_mutex_lock(&host->lock);
  release_deleted(host);
  const kpar_export *each = host->exported;
  while (each && !(each->view.buffer->is_revoked && kpar_external_meets(each->view.buffer, range))) each = each->next;
  pthread_mutex_unlock(&host->lock);
  return each != NULL;
}

static bool sync_export(const kpar_export *each, kpar_access access, kpar_error *error) {
  kpar_buffer *buffer = each->view.buffer;
  if (buffer->is_revoked || (access == KPAR_WRITE && each->view.readonly)) return true;
  bool current = each->device ? kpar_buffer_device(buffer) == each->device : kpar_buffer_on_host(buffer);
  if (access == KPAR_WRITE && !current) return kpar_fail_unsynced(error);
  return kpar_buffer_acquire(buffer, each->device, access, error);
}

bool kpar_host_sync_exports(kpar_host *host, const void *data, kpar_access access, kpar_error *error) {
  bool succeeded = true;
  pthread_mutex_lock(&host->lock);
  for (kpar_export *each = host->exported, *next; each; each = next) {
    next = each->next;
    if (data && !holds(each, data)) continue;
    if (!sync_export(each, access, error)) {
      succeeded = false;
    } else if (access == KPAR_READ && !each->view.buffer->is_external && each->view.buffer->references == 1) {
      KPAR_LIST_REMOVE(each); // or a host that keeps every result would pay for all of them at each sync
      KPAR_LIST_ADD(host->alone, each);
    }
  }
  // It may have been written just before it was deleted. If a script's results are newer, it was not.
  kpar_error ignored;
  for (const kpar_export *each = access == KPAR_WRITE ? host->deleted : NULL; each; each = each->next)
    if (!data || holds(each, data)) sync_export(each, KPAR_WRITE, &ignored);
  pthread_mutex_unlock(&host->lock);
  return succeeded;
}

static kpar_export *add_export(kpar_host *host, const kpar_view *view, kpar_space *device, void *data) {
  kpar_export *self = malloc(sizeof *self);
  if (!self) return NULL;
  *self = (kpar_export){.tensor = {.manager_ctx = self, .deleter = delete_exported}, .device = device, .host = host};
  kpar_view_share(&self->view, view);
  if (device || view->buffer->is_external) view->buffer->pins++;
  if (device) device->backend->memory->lend(device, data);
  self->tensor.dl_tensor = (DLTensor){.data = data,
                                      .device = {device ? kDLCUDA : kDLCPU, device ? device->device : 0},
                                      .ndim = view->rank,
                                      .dtype = data_types[view->type],
                                      .shape = self->view.extent,
                                      .strides = self->view.stride};
  self->versioned = (versioned_tensor){.version = {MAJOR_VERSION, 0},
                                       .manager_ctx = self,
                                       .deleter = delete_exported_versioned,
                                       .flags = view->readonly ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
                                       .dl_tensor = self->tensor.dl_tensor};
  pthread_mutex_lock(&host->lock);
  KPAR_LIST_ADD(host->exported, self);
  pthread_mutex_unlock(&host->lock);
  return self;
}

// A wrapped view goes out from its home, since a mirror may move. DLPack has no name for a simulated GPU.
static bool choose_side(const kpar_view *view, int flags, kpar_space **device, kpar_error *error) {
  kpar_space *space = view->buffer->is_external ? kpar_external_home(view->buffer) : kpar_buffer_device(view->buffer);
  if (flags & KPAR_GET_IN_PLACE && space && strcmp(space->backend->name, "cuda") == 0) *device = space;
  if (!view->buffer->is_external || *device == space) return true;
  return kpar_fail(error, "the view wraps memory of '%s', and only a clone of it can be exported from the host",
                   space->name);
}

typedef struct {
  int flags;
  const void *place;
  kpar_export *made;
} exporting;

static bool export_view(lua_State *L, kpar_host *host, void *arguments, kpar_error *error) {
  exporting *e = arguments;
  kpar_space *device = NULL;
  void *data;
  if (!e->place) return kpar_fail(error, "the place for the tensor is NULL");
  const kpar_view *view = kpar_host_view(L, e->flags, error);
  if (!view || !choose_side(view, e->flags, &device, error) ||
      !kpar_host_acquire(view, device, view->readonly ? 0 : KPAR_GET_WRITE, &data, error))
    return false;
  e->made = add_export(host, view, device, data);
  return e->made || kpar_fail_memory(error);
}

const char *kpar_get_dlpack(lua_State *L, int index, int flags, DLManagedTensor **tensor) {
  exporting e = {flags | KPAR_GET_WRITE, tensor, NULL};
  const char *message = kpar_host_call(L, index, 0, export_view, &e);
  if (tensor) *tensor = e.made ? &e.made->tensor : NULL;
  return message;
}

const char *kpar_get_dlpack_versioned(lua_State *L, int index, int flags, versioned_tensor **tensor) {
  exporting e = {flags, tensor, NULL};
  const char *message = kpar_host_call(L, index, 0, export_view, &e);
  if (tensor) *tensor = e.made ? &e.made->versioned : NULL;
  return message;
}
