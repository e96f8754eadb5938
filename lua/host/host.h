// What the files behind kpar.h share: the protected call, and the record of memory shared with the host.
#pragma once

#include "core/memory/external.h"
#include "lua/include/kpar.h"
#include "lua/view/view.h"

#include <pthread.h>

// Made on first use. It outlives its Lua state, and keeps the runtime open, while any exported tensor does.
typedef struct kpar_host {
  kpar_runtime *runtime;
  kpar_external_memory external;
  pthread_mutex_t lock; // guards the rest, since deleters run on any thread
  bool owned;           // by the Lua state or, after its close, by a deleter: the one thread that may use the runtime
  struct kpar_export *exported, *deleted;
  struct kpar_export *alone; // exported too, but no view shares their memory any more, so they need no syncing
} kpar_host;

// The work of a public function. It runs as a registered function would, and leaves its results on the stack.
typedef bool kpar_host_work(lua_State *L, kpar_host *host, void *arguments, kpar_error *error);

// Runs the work in protected mode, with the value at `index` (0: nil) first on its stack. Returns NULL or a message.
const char *kpar_host_call(lua_State *L, int index, int results, kpar_host_work *work, void *arguments);

// The view that is first on the stack, if it allows what kpar_get's flags ask.
const kpar_view *kpar_host_view(lua_State *L, int flags, kpar_error *error);
// Brings it to a device (NULL: the host), and waits until code outside the runtime may use it there.
bool kpar_host_acquire(const kpar_view *view, kpar_space *device, int flags, void **data, kpar_error *error);

// Lets go of the tensors that have been deleted.
void kpar_host_sweep(kpar_host *host);
// Whether an address lies between the first and the last byte of some exported tensor.
bool kpar_host_exports(kpar_host *host, const void *address);
// Whether a tensor that has not been deleted shares revoked memory in the range.
bool kpar_host_exports_revoked(kpar_host *host, kpar_addresses range);
// The exported tensors' halves of kpar_sync and kpar_modified.
bool kpar_host_sync_exports(kpar_host *host, const void *data, kpar_access access, kpar_error *error);
// Closes the runtime, now or when the last exported tensor is deleted.
void kpar_host_close(kpar_host *host);

// Puts a state's runtime within kpar_interrupt's reach, and takes it out again.
bool kpar_host_enlist(lua_State *L, kpar_runtime *runtime, kpar_error *error);
void kpar_host_delist(const kpar_runtime *runtime);
