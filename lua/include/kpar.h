// kparlua for a host program in C or C++: the Lua module, and memory shared with its scripts. The manual's page on
// embedding says more.
//
// Every function here but luaopen_kpar returns NULL on success and otherwise a message, which lasts until the next such
// call on the same Lua state, or its close. None raises a Lua error, and a failure leaves the stack as it was. Each
// opens the module if need be, so that `require "kpar"` finds it. A Lua state belongs to one thread at a time.
#ifndef KPAR_H
#define KPAR_H

#include <stddef.h>
#include <stdint.h>

#if defined(LUA_VERSION_NUM) && LUA_VERSION_NUM != 504
#error "kparlua needs Lua 5.4, and this lua.h is another version's"
#endif

#ifdef __cplusplus
extern "C" {
#endif

// This header's version. The build takes its own from these lines.
#define KPAR_VERSION_MAJOR 0
#define KPAR_VERSION_MINOR 2
#define KPAR_VERSION_PATCH 0
#define KPAR_VERSION_NUMBER (KPAR_VERSION_MAJOR * 10000 + KPAR_VERSION_MINOR * 100 + KPAR_VERSION_PATCH)

#define KPAR_API __attribute__((visibility("default")))

struct lua_State;
struct DLManagedTensor;
struct DLManagedTensorVersioned;

KPAR_API int luaopen_kpar(struct lua_State *L);

// Changes a setting of this Lua state, whatever the environment says: "space", "threads", "check", "cache_dir",
// "cache_size", "cc", "cxx", "cpu_level", "gpu_archs", "gpu_pool", "pack", "pack_into", "tune", "memory" (a cap on its
// views) or "lock" (with "1", scripts may change no setting and use no other space). NULL gives the built-in default.
KPAR_API const char *kpar_set(struct lua_State *L, const char *name, const char *value);

// From now on `log` gets a line, with no newline, for each kernel that is compiled or loaded, for each time that a pack
// or the cache does not serve, and for a pointer that kpar_sync or kpar_modified does not know. It runs on the script's
// thread and must not use the Lua state. NULL ends the log.
KPAR_API const char *kpar_set_log(struct lua_State *L, void (*log)(void *context, const char *line), void *context);

// Waits for this state's work on a GPU ("cuda", "cuda:1", or NULL for the current space), and puts all its later work
// there in `stream`: a cudaStream_t or CUstream of that device's primary context, or NULL for the legacy default
// stream. The stream stays the caller's, and must last until it is replaced or lua_close has returned.
KPAR_API const char *kpar_set_stream(struct lua_State *L, const char *space, void *stream);

typedef struct kpar_array {
  void *data;            // the element whose indices are all 0
  const char *type;      // as in kp.view, such as "u8", "i32", "f64", "bool" or "c128"
  int rank;              // 1 to 8
  const int64_t *extent; // one for each dimension
  const int64_t *stride; // in elements, and may be negative or 0. NULL stands for row-major without gaps
  const char *space;     // NULL for the host's memory, or the space that owns it: "cuda", "cuda:1"
  int readonly;
} kpar_array;

// Pushes a view of the array's memory, which must stay valid until `release(context)` is called. That happens exactly
// once: when the last view of it has gone, at lua_close at the latest unless a DLPack tensor still holds it, or before
// this call fails. `release` may be NULL, and must not use the Lua state.
KPAR_API const char *kpar_wrap(struct lua_State *L, const kpar_array *array, void (*release)(void *context),
                               void *context);

// Flags for kpar_get. Without any, the data is brought to the host for reading.
enum {
  KPAR_GET_WRITE = 1,   // the caller will write it
  KPAR_GET_IN_PLACE = 2 // if a GPU holds the current data, give that memory and move nothing
};

// Describes the view at an index of the stack, once the launches that use it have ended. The description is good while
// the view lives, and its `data` until a script next uses the view or its memory is wrapped again.
KPAR_API const char *kpar_get(struct lua_State *L, int index, int flags, kpar_array *array);

// kpar_wrap for a DLPack tensor, whose deleter is the `release`.
KPAR_API const char *kpar_wrap_dlpack(struct lua_State *L, struct DLManagedTensor *tensor);
// kpar_get with KPAR_GET_WRITE, as a DLPack tensor. It keeps the memory until its deleter is called, which may be on
// any thread and after lua_close.
KPAR_API const char *kpar_get_dlpack(struct lua_State *L, int index, int flags, struct DLManagedTensor **tensor);

// The same two for the tensors of DLPack 1. A tensor is read-only if its view is, and the other way round; only with
// KPAR_GET_WRITE is a read-only view refused.
KPAR_API const char *kpar_wrap_dlpack_versioned(struct lua_State *L, struct DLManagedTensorVersioned *tensor);
KPAR_API const char *kpar_get_dlpack_versioned(struct lua_State *L, int index, int flags,
                                               struct DLManagedTensorVersioned **tensor);

// These two act on the wrapped array or exported tensor that `data` points into, or with NULL on all of them.
// Any other pointer gets a line in the log.
// Waits for the launches and makes the memory hold what scripts have written. Call it before reading or writing there.
KPAR_API const char *kpar_sync(struct lua_State *L, const void *data);
// Says that the host has written the memory, so that copies of it elsewhere are out of date.
KPAR_API const char *kpar_modified(struct lua_State *L, const void *data);

// Takes back the wrapped array that `data` points into and those that overlap it, or with NULL all of them. It syncs
// the memory and calls its `release`, and any later use of a view of it is a Lua error. Free or move the memory only
// after this has succeeded: it fails while an exported tensor shares it, which puts off the `release`.
KPAR_API const char *kpar_revoke(struct lua_State *L, const void *data);

// Gives the strings of this Lua state a name of the host's. For "double eos(double rho, double e)", `address` is the
// function, which kernels call on CPU spaces from several threads at once. For "const double gamma" or "void *mesh" it
// points to the value, which is copied. A later definition replaces an earlier one, and NULL removes it.
KPAR_API const char *kpar_define(struct lua_State *L, const char *declaration, const void *address);

// Ends the running launch, replay or compile, or else the next one, with the Lua error "interrupted". Lua's own loops
// go on. Unlike the other functions, any thread or signal handler may call it at any time, even during lua_close, and
// it opens nothing: it fails unless `L` is the main thread of a state in which the module is open.
KPAR_API const char *kpar_interrupt(struct lua_State *L);
// Returns "interrupted" if an interruption has yet to be raised, and withdraws it. Call it before a script that an old
// one must not stop, or from a Lua hook to stop Lua's own loops.
KPAR_API const char *kpar_take_interrupt(struct lua_State *L);

// Returns no message but the library's version, such as "1.2.3", which may be later than this header's.
KPAR_API const char *kpar_version(void);

#ifdef __cplusplus
}
#endif

#endif
