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

#ifdef __cplusplus
extern "C" {
#endif

#define KPAR_API __attribute__((visibility("default")))

struct lua_State;
struct DLManagedTensor;

KPAR_API int luaopen_kpar(struct lua_State *L);

// Changes a setting of this Lua state, whatever the environment says: "space", "threads", "check", "cache_dir",
// "cache_size", "cc", "cxx", "cpu_level", "gpu_archs", "pack" or "pack_into". NULL gives the built-in default.
KPAR_API const char *kpar_set(struct lua_State *L, const char *name, const char *value);

// From now on `log` gets a line, with no newline, for each kernel that is compiled or loaded, and for each time that a
// pack or the cache does not serve. It runs on the script's thread and must not use the Lua state. NULL ends the log.
KPAR_API const char *kpar_set_log(struct lua_State *L, void (*log)(void *context, const char *line), void *context);

typedef struct kpar_array {
  void *data;            // the element whose indices are all 0
  const char *type;      // "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32" or "f64"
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

// These two act on the wrapped array or exported tensor whose `data` is given, or with NULL on all of them.
// Waits for the launches and makes the memory hold what scripts have written. Call it before reading or writing there.
KPAR_API const char *kpar_sync(struct lua_State *L, const void *data);
// Says that the host has written the memory, so that copies of it elsewhere are out of date.
KPAR_API const char *kpar_modified(struct lua_State *L, const void *data);

#ifdef __cplusplus
}
#endif

#endif
