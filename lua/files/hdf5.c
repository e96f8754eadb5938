// HDF5 files, in which a group is a table.
#define H5_USE_110_API // for objects' addresses, in later versions too
#include "core/io/file.h"
#include "lua/extension/extension.h"
#include "lua/files/hdf5_type.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

enum { PATH = 1, NAME, MAKE_VIEW, SEEN };
enum { MAX_DEPTH = 100, ENTRY_BYTES = 8192 };
// Compression, and chunks that were never written, let a dataset be larger than its file, but only by so much.
enum { MAX_EXPANSION = 2048, FREE_BYTES = 1 << 28 };

static herr_t note_cause(unsigned depth, const H5E_error2_t *entry, void *error) {
  // The search for a filter's plug-in ends deepest, and says least.
  if (depth == 0 || strstr(entry->desc, "required filter")) kpar_error_set(error, "%s", entry->desc);
  return 0;
}

// For straight after the call that failed, since the next one clears the library's record.
static bool fail_library(kpar_error *error) {
  kpar_error_set(error, "HDF5 failed");
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, error);
  return false;
}

_Noreturn static void refuse(lua_State *L, const char *name, const char *problem) {
  kpar_error error;
  if (!problem) fail_library(&error);
  kpar_extension_fail(L, "cannot read %s%s%s: %s", name, *name ? " in " : "", lua_tostring(L, PATH),
                      problem ? problem : error.message);
}

// The identifiers that a call has open, so that an error leaves none.
typedef struct {
  int count;
  hid_t open[MAX_DEPTH + 16];
} handles;

static hid_t hold(lua_State *L, const char *name, hid_t id) {
  handles *held = lua_touserdata(L, lua_upvalueindex(1));
  if (id < 0) refuse(L, name, NULL);
  return held->open[held->count++] = id;
}

static void drop_to(handles *held, int count) {
  while (held->count > count) H5Idec_ref(held->open[--held->count]);
}

static void push_shape(lua_State *L, const char *name, hid_t dataset, kpar_type type) {
  hsize_t extent[H5S_MAX_RANK], file_bytes = 0;
  hid_t space = hold(L, name, H5Dget_space(dataset));
  int rank = H5Sget_simple_extent_dims(space, extent, NULL);
  if (rank < 0) refuse(L, name, NULL);
  if (rank > KPAR_MAX_RANK)
    refuse(L, name, lua_pushfstring(L, "it has rank %d, and the limit is %d", rank, KPAR_MAX_RANK));
  if (rank == 0) extent[rank++] = H5Sget_simple_extent_type(space) == H5S_SCALAR;
  double bytes = (double)kpar_type_size(type);
  lua_createtable(L, rank, 0);
  for (int d = 0; d < rank; d++) {
    bytes *= (double)extent[d];
    lua_pushinteger(L, (lua_Integer)extent[d]);
    lua_rawseti(L, -2, d + 1);
  }
  hid_t properties = hold(L, name, H5Dget_create_plist(dataset));
  if (H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) > 0)
    refuse(L, name, "its data is in other files");
  H5Fget_filesize(hold(L, name, H5Iget_file_id(dataset)), &file_bytes);
  double stored = (double)H5Dget_storage_size(dataset);
  double claimed = bytes / (double)kpar_type_size(type) * (double)H5Tget_size(hold(L, name, H5Dget_type(dataset)));
  bool is_plain = H5Pget_layout(properties) != H5D_CHUNKED && stored > 0;
  if (is_plain ? claimed > stored || stored > (double)file_bytes
               : bytes > (double)file_bytes * MAX_EXPANSION + FREE_BYTES)
    refuse(L, name, "it claims more data than the file can hold");
}

static void push_dataset(lua_State *L, const char *name, hid_t dataset) {
  kpar_type type;
  hid_t datatype = kpar_hdf5_match(hold(L, name, H5Dget_type(dataset)), &type);
  if (datatype < 0) refuse(L, name, "a view cannot hold its type of values; kp.load(path, name) reads one array alone");
  hold(L, name, datatype);
  lua_pushvalue(L, MAKE_VIEW);
  lua_pushstring(L, kpar_type_name(type));
  push_shape(L, name, dataset, type);
  lua_call(L, 2, 1);
  kpar_array array = kpar_extension_array(L, lua_gettop(L), KPAR_GET_WRITE);
  size_t bytes = kpar_extension_bytes(&array);
  if (bytes > 0 && H5Dread(dataset, datatype, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.data) < 0) refuse(L, name, NULL);
  for (uint8_t *flag = array.data; type == KPAR_BOOL && bytes > 0; bytes--, flag++) *flag = *flag != 0;
}

static int append_name(lua_State *L) {
  lua_pushstring(L, lua_touserdata(L, 2));
  lua_rawseti(L, 1, (lua_Integer)lua_rawlen(L, 1) + 1);
  return 0;
}

// No Lua error may pass through the library.
static herr_t note_link(hid_t group, const char *name, const H5L_info_t *link, void *L) {
  if (link->type == H5L_TYPE_SOFT && H5Oexists_by_name(group, name, H5P_DEFAULT) <= 0) return 0;
  lua_pushcfunction(L, append_name);
  lua_pushvalue(L, -2);
  lua_pushlightuserdata(L, (void *)name);
  return lua_pcall(L, 2, 0, 0) == LUA_OK ? 0 : -1;
}

static void push_object(lua_State *L, hid_t parent, const char *link, const char *name, hid_t access);

static void fill_group(lua_State *L, const char *name, hid_t group, hid_t access) {
  lua_newtable(L);
  if (H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, note_link, L) < 0) refuse(L, name, NULL);
  for (lua_Integer n = 1; lua_rawgeti(L, -1, n) != LUA_TNIL; n++) {
    const char *link = lua_tostring(L, -1);
    push_object(L, group, link, lua_pushfstring(L, "%s%s%s", name, *name ? "/" : "", link), access);
    lua_remove(L, -2);
    lua_rawset(L, -4);
  }
  lua_pop(L, 2);
}

// An object that has several names is read once. A named datatype is nil.
static void push_object(lua_State *L, hid_t parent, const char *link, const char *name, hid_t access) {
  handles *held = lua_touserdata(L, lua_upvalueindex(1));
  int count = held->count;
  H5O_info_t info;
  if (count > MAX_DEPTH) refuse(L, "", "its groups nest too deeply");
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  hid_t object = hold(L, name, H5Oopen(parent, link, access));
  if (H5Oget_info2(object, &info, H5O_INFO_BASIC) < 0) refuse(L, name, NULL);
  if (lua_rawgeti(L, SEEN, (lua_Integer)info.addr) == LUA_TNIL && info.type != H5O_TYPE_NAMED_DATATYPE) {
    lua_pop(L, 1);
    if (info.type == H5O_TYPE_GROUP)
      lua_newtable(L);
    else
      push_dataset(L, name, object);
    lua_pushvalue(L, -1);
    lua_rawseti(L, SEEN, (lua_Integer)info.addr);
    if (info.type == H5O_TYPE_GROUP) fill_group(L, name, object, access);
  }
  drop_to(held, count);
}

static herr_t refuse_external(const char *file, const char *group, const char *other, const char *object,
                              unsigned *flags, hid_t access, void *context) {
  (void)file, (void)group, (void)object, (void)flags, (void)access, (void)context;
  H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, H5E_ERR_CLS, H5E_LINK, H5E_TRAVERSE, "it is a link into %s",
           other);
  return -1;
}

static int load(lua_State *L) {
  lua_settop(L, MAKE_VIEW);
  lua_newtable(L);
  const char *name = luaL_optstring(L, NAME, "");
  hid_t file = hold(L, "", H5Fopen(lua_tostring(L, PATH), H5F_ACC_RDONLY, H5P_DEFAULT));
  hid_t access = hold(L, "", H5Pcreate(H5P_LINK_ACCESS));
  H5Pset_elink_cb(access, refuse_external, NULL);
  bool is_named = !lua_isnil(L, NAME);
  if (!is_named || H5Lexists(file, name, access) > 0)
    push_object(L, file, is_named ? name : "/", name, access);
  else
    lua_pushnil(L);
  if (lua_isnil(L, -1)) kpar_extension_fail(L, "%s has no array \"%s\"", lua_tostring(L, PATH), name);
  return 1;
}

typedef struct {
  const char *name;
  kpar_array array; // of rank 0 for a group
} entry;

typedef struct {
  entry *entries;
  size_t count, bytes;
} contents;

static bool write_entry(hid_t file, hid_t naming, const entry *e, kpar_error *error) {
  if (e->array.rank == 0) {
    hid_t group = H5Gcreate2(file, e->name, naming, H5P_DEFAULT, H5P_DEFAULT);
    return (group >= 0 && H5Gclose(group) >= 0) || fail_library(error);
  }
  hsize_t extent[KPAR_MAX_RANK];
  for (int d = 0; d < e->array.rank; d++) extent[d] = (hsize_t)e->array.extent[d];
  hid_t datatype = kpar_hdf5_datatype(kpar_extension_type(&e->array));
  hid_t space = H5Screate_simple(e->array.rank, extent, NULL);
  hid_t dataset = H5Dcreate2(file, e->name, datatype, space, naming, H5P_DEFAULT, H5P_DEFAULT);
  bool written = (dataset >= 0 && H5Dwrite(dataset, datatype, H5S_ALL, H5S_ALL, H5P_DEFAULT, e->array.data) >= 0) ||
                 fail_library(error);
  if (dataset >= 0 && H5Dclose(dataset) < 0 && written) written = fail_library(error);
  H5Sclose(space);
  H5Tclose(datatype);
  return written;
}

static bool write_file(FILE *stream, const char *draft, void *context, kpar_error *error) {
  const contents *all = context;
  // The library cannot let go of a file that it has failed to write, so a full disk is looked for first.
  if (fallocate(fileno(stream), 0, 0, (off_t)all->bytes) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
    return kpar_fail(error, "%s", strerror(errno));
  hid_t file = H5Fcreate(draft, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  if (file < 0) return fail_library(error);
  hid_t naming = H5Pcreate(H5P_LINK_CREATE);
  bool written = H5Pset_char_encoding(naming, H5T_CSET_UTF8) >= 0 || fail_library(error);
  for (size_t e = 0; written && e < all->count; e++) written = write_entry(file, naming, &all->entries[e], error);
  H5Pclose(naming);
  if (H5Fclose(file) < 0 && written) written = fail_library(error);
  return written;
}

static int save(lua_State *L) {
  kpar_error error;
  contents all = {.count = lua_rawlen(L, 2), .bytes = ENTRY_BYTES};
  all.entries = lua_newuserdatauv(L, all.count * sizeof *all.entries, 0);
  for (size_t n = 0; n < all.count; n++) {
    entry *e = &all.entries[n];
    lua_rawgeti(L, 2, (lua_Integer)n + 1);
    lua_getfield(L, -1, "name");
    *e = (entry){.name = lua_tostring(L, -1)};
    if (lua_getfield(L, -2, "view") != LUA_TNIL) e->array = kpar_extension_array(L, lua_gettop(L), 0);
    all.bytes += ENTRY_BYTES + 4 * strlen(e->name) + (e->array.rank ? kpar_extension_bytes(&e->array) : 0);
    lua_pop(L, 3);
  }
  if (!kpar_file_replace(lua_tostring(L, PATH), write_file, &all, &error)) kpar_extension_fail(L, "%s", error.message);
  return 0;
}

// Runs a function with the library to itself, which need not be built for threads, and with its printing of errors off.
static int guard(lua_State *L, lua_CFunction function) {
  static pthread_mutex_t library = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; // a finaliser may save
  handles held = {0};
  int status;
  lua_pushlightuserdata(L, &held);
  lua_pushcclosure(L, function, 1);
  lua_insert(L, 1);
  pthread_mutex_lock(&library);
  H5E_BEGIN_TRY
  status = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
  drop_to(&held, 0);
  H5E_END_TRY
  pthread_mutex_unlock(&library);
  return status == LUA_OK ? 1 : lua_error(L);
}

static int guarded_load(lua_State *L) { return guard(L, load); }
static int guarded_save(lua_State *L) { return guard(L, save); }

KPAR_API int luaopen_kpar_hdf5(lua_State *L) {
  static const luaL_Reg functions[] = {{"load", guarded_load}, {"save", guarded_save}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
