// NumPy's .npz: a zip archive of .npy files.
#include "core/io/file.h"
#include "core/io/npy_header.h"
#include "lua/extension/extension.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

enum { PATH = 1, NAME, READ_NPY };
enum { MAX_DEFLATION = 1032 }; // the most that the method can give

typedef struct {
  zip_t *archive;
  size_t size;
  zip_file_t *member;
  kpar_input input; // of the member
  off64_t position;
} reader;

static void close_member(reader *r) {
  if (r->input.stream) fclose(r->input.stream);
  if (r->member) zip_fclose(r->member);
  r->input.stream = NULL;
  r->member = NULL;
  r->position = 0;
}

static int close_reader(lua_State *L) {
  reader *r = lua_touserdata(L, 1);
  close_member(r);
  if (r->archive) zip_discard(r->archive);
  r->archive = NULL;
  return 0;
}

static ssize_t read_member(void *cookie, char *to, size_t bytes) {
  reader *r = cookie;
  zip_int64_t count = zip_fread(r->member, to, bytes < 1 << 30 ? bytes : 1 << 30);
  if (count < 0) errno = EBADMSG;
  if (count > 0) r->position += count;
  return count;
}

// It only tells where the stream is.
static int seek_member(void *cookie, off64_t *offset, int whence) {
  if (*offset != 0 || whence != SEEK_CUR) return -1;
  *offset = ((reader *)cookie)->position;
  return 0;
}

static const char *check_member(const reader *r, const zip_stat_t *status) {
  if (status->comp_method != ZIP_CM_STORE && status->comp_method != ZIP_CM_DEFLATE)
    return "it is neither stored nor deflated";
  if (status->comp_size > r->size ||
      status->size > status->comp_size * (status->comp_method == ZIP_CM_STORE ? 1 : MAX_DEFLATION))
    return "it claims more data than the file can hold";
  return NULL;
}

static void push_member(lua_State *L, reader *r, zip_uint64_t index) {
  zip_stat_t status;
  if (zip_stat_index(r->archive, index, 0, &status) != 0)
    kpar_extension_fail(L, "cannot read %s: %s", lua_tostring(L, PATH), zip_strerror(r->archive));
  const char *name = lua_pushfstring(L, "%s in %s", status.name, lua_tostring(L, PATH));
  const char *problem = check_member(r, &status);
  if (!problem && !(r->member = zip_fopen_index(r->archive, index, 0))) problem = zip_strerror(r->archive);
  if (problem) kpar_extension_fail(L, "cannot read %s: %s", name, problem);
  r->input = (kpar_input){fopencookie(r, "r", (cookie_io_functions_t){.read = read_member, .seek = seek_member}),
                          status.size, name};
  if (!r->input.stream) kpar_extension_fail(L, "out of memory");
  lua_pushvalue(L, READ_NPY);
  lua_pushlightuserdata(L, &r->input);
  int result = lua_pcall(L, 1, 1, 0);
  bool is_longer = result == LUA_OK && getc(r->input.stream) != EOF; // libzip tests the checksum at the end
  if (is_longer || ferror(r->input.stream))
    kpar_extension_fail(L, "cannot read %s: it is damaged (%s)", name,
                        is_longer ? "longer than it claims" : zip_file_strerror(r->member));
  if (result != LUA_OK) lua_error(L);
  close_member(r);
  lua_remove(L, -2);
}

static reader *push_reader(lua_State *L) {
  reader *r = lua_newuserdatauv(L, sizeof *r, 0);
  *r = (reader){0};
  luaL_setmetatable(L, "npz.reader");
  lua_toclose(L, -1);
  kpar_error error;
  kpar_input input;
  if (!kpar_input_open(&input, lua_tostring(L, PATH), &error)) kpar_extension_fail(L, "%s", error.message);
  zip_error_t problem;
  zip_error_init(&problem);
  zip_source_t *source = zip_source_filep_create(input.stream, 0, -1, &problem);
  r->size = input.size;
  r->archive = source ? zip_open_from_source(source, ZIP_RDONLY, &problem) : NULL;
  if (r->archive) return r;
  if (source)
    zip_source_free(source);
  else
    fclose(input.stream);
  kpar_error_set(&error, "%s", zip_error_strerror(&problem));
  zip_error_fini(&problem);
  kpar_extension_fail(L, "cannot read %s: it is not a whole .npz archive (%s)", input.name, error.message);
}

// Pushes the array's name and returns true, unless the member is something else, such as what macOS adds to an archive.
static bool push_name(lua_State *L, const reader *r, zip_uint64_t index) {
  const char *name = zip_get_name(r->archive, index, 0);
  size_t length = name ? strlen(name) : 0;
  if (length < 4 || strcasecmp(name + length - 4, ".npy") != 0 || strncmp(name, "__MACOSX/", 9) == 0) return false;
  lua_pushlstring(L, name, length - 4);
  return true;
}

// Of two members with one name the later counts, as in NumPy.
static int load(lua_State *L) {
  lua_settop(L, READ_NPY);
  reader *r = push_reader(L);
  zip_int64_t count = zip_get_num_entries(r->archive, 0), found = 0;
  lua_newtable(L);
  for (zip_int64_t index = 0; index < count; index++) {
    if (!push_name(L, r, (zip_uint64_t)index)) continue;
    found++;
    if (lua_isnil(L, NAME) || lua_rawequal(L, NAME, -1))
      push_member(L, r, (zip_uint64_t)index);
    else
      lua_pushnil(L);
    lua_rawset(L, -3);
  }
  if (count > 0 && found == 0) kpar_extension_fail(L, "cannot read %s: it holds no .npy file", lua_tostring(L, PATH));
  if (!lua_isnil(L, NAME) && lua_getfield(L, -1, lua_tostring(L, NAME)) == LUA_TNIL)
    kpar_extension_fail(L, "%s has no array \"%s\"", lua_tostring(L, PATH), lua_tostring(L, NAME));
  return 1;
}

typedef struct {
  const char *name;
  char header[KPAR_NPY_HEADER_BYTES];
  zip_buffer_fragment_t parts[2];
} member;

typedef struct {
  member *members;
  size_t count;
  FILE *stream;
  zip_error_t error;
} writer;

static zip_int64_t checked(writer *w, bool succeeded, zip_int64_t result) {
  if (succeeded) return result;
  zip_error_set(&w->error, ZIP_ER_WRITE, errno);
  return -1;
}

// An archive that starts empty and is written to the stream. libzip's own file would be renamed without a sync.
static zip_int64_t serve(void *context, void *data, zip_uint64_t length, zip_source_cmd_t command) {
  writer *w = context;
  const zip_source_args_seek_t *seek = data;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
  case ZIP_SOURCE_STAT: zip_error_set(&w->error, ZIP_ER_READ, ENOENT); return -1;
  case ZIP_SOURCE_ERROR: return zip_error_to_data(&w->error, data, length);
  case ZIP_SOURCE_WRITE: return checked(w, fwrite(data, 1, length, w->stream) == length, (zip_int64_t)length);
  case ZIP_SOURCE_SEEK_WRITE: return checked(w, fseeko(w->stream, seek->offset, seek->whence) == 0, 0);
  case ZIP_SOURCE_TELL_WRITE: return ftello(w->stream);
  default: return 0;
  }
}

static bool add_member(zip_t *archive, const member *m) {
  char *name;
  if (asprintf(&name, "%s.npy", m->name) < 0) return false;
  zip_source_t *source = zip_source_buffer_fragment(archive, m->parts, m->parts[1].length ? 2 : 1, 0);
  zip_int64_t index = source ? zip_file_add(archive, name, source, ZIP_FL_ENC_UTF_8) : -1;
  free(name);
  if (index < 0) zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0;
}

static bool write_archive(FILE *stream, const char *draft, void *context, kpar_error *error) {
  static const char empty[22] = "PK\5\6"; // which libzip does not write
  writer *w = context;
  (void)draft;
  if (w->count == 0) return fwrite(empty, sizeof empty, 1, stream) == 1;
  w->stream = stream;
  zip_source_t *source = zip_source_function_create(serve, w, NULL);
  zip_t *archive = source ? zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, NULL) : NULL;
  if (!archive) {
    zip_source_free(source);
    return kpar_fail_memory(error);
  }
  size_t added = 0;
  while (added < w->count && add_member(archive, &w->members[added])) added++;
  if (added == w->count && zip_close(archive) == 0) return true;
  kpar_error_set(error, "%s", zip_strerror(archive));
  zip_discard(archive);
  return false;
}

static void read_entry(lua_State *L, member *m) {
  lua_getfield(L, -1, "name");
  lua_getfield(L, -2, "view");
  kpar_array array = kpar_extension_array(L, lua_gettop(L), 0);
  m->name = lua_tostring(L, -2);
  if (strlen(m->name) > UINT16_MAX - 4) kpar_extension_fail(L, "a name in an .npz file has at most 65531 bytes");
  size_t length = kpar_npy_header(m->header, kpar_extension_type(&array), !kpar_extension_is_packed(&array, true),
                                  array.rank, array.extent);
  m->parts[0] = (zip_buffer_fragment_t){(zip_uint8_t *)m->header, length};
  m->parts[1] = (zip_buffer_fragment_t){array.data, kpar_extension_bytes(&array)};
  lua_pop(L, 3);
}

static int save(lua_State *L) {
  kpar_error error;
  writer w = {.count = lua_rawlen(L, 2)};
  w.members = lua_newuserdatauv(L, w.count * sizeof *w.members, 0);
  for (size_t m = 0; m < w.count; m++) {
    lua_rawgeti(L, 2, (lua_Integer)m + 1);
    read_entry(L, &w.members[m]);
  }
  if (!kpar_file_replace(lua_tostring(L, PATH), write_archive, &w, &error)) kpar_extension_fail(L, "%s", error.message);
  return 0;
}

KPAR_API int luaopen_kpar_npz(lua_State *L) {
  static const luaL_Reg functions[] = {{"load", load}, {"save", save}, {NULL, NULL}};
  static const luaL_Reg closers[] = {{"__close", close_reader}, {"__gc", close_reader}, {NULL, NULL}};
  luaL_newmetatable(L, "npz.reader");
  luaL_setfuncs(L, closers, 0);
  luaL_newlib(L, functions);
  return 1;
}
