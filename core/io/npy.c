#include "core/io/npy.h"

#include "core/io/npy_header.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = sizeof MAGIC - 1, MAX_HEADER = 1 << 16 };

// The header is a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }
typedef struct {
  const char *next; // of the text
  char descr[32];
  bool fortran_order;
  int rank; // as given, even where that is too many
  int64_t extent[KPAR_MAX_RANK];
} npy_header;

static bool skip(npy_header *header, const char *token) {
  header->next += strspn(header->next, " \t\r\n");
  if (strncmp(header->next, token, strlen(token)) != 0) return false;
  header->next += strlen(token);
  return true;
}

static bool parse_string(npy_header *header, char *string, size_t size) {
  if (!skip(header, "'") && !skip(header, "\"")) return false;
  const char *end = strchr(header->next, header->next[-1]);
  if (!end) return false;
  snprintf(string, size, "%.*s", (int)(end - header->next), header->next);
  header->next = end + 1;
  return true;
}

static bool parse_shape(npy_header *header) {
  if (!skip(header, "(")) return false;
  for (header->rank = 0; !skip(header, ")"); header->rank++) {
    if (*header->next < '0' || *header->next > '9') return false;
    char *end;
    int64_t extent = strtoll(header->next, &end, 10);
    if (header->rank < KPAR_MAX_RANK) header->extent[header->rank] = extent;
    header->next = end + (*end == 'L'); // Python 2's long integers
    if (!skip(header, ",") && *header->next != ')') return false;
  }
  return true;
}

// Returns a bit that stands for the key, or 0.
static int parse_item(npy_header *header) {
  char key[16];
  if (!parse_string(header, key, sizeof key) || !skip(header, ":")) return 0;
  if (strcmp(key, "shape") == 0) return parse_shape(header) ? 1 : 0;
  if (strcmp(key, "descr") == 0) return parse_string(header, header->descr, sizeof header->descr) ? 2 : 0;
  header->fortran_order = skip(header, "True");
  return strcmp(key, "fortran_order") == 0 && (header->fortran_order || skip(header, "False")) ? 4 : 0;
}

static bool parse_dictionary(npy_header *header) {
  int keys = 0;
  if (!skip(header, "{")) return false;
  while (!skip(header, "}")) {
    int key = parse_item(header);
    if (!key || keys & key || (!skip(header, ",") && *header->next != '}')) return false;
    keys |= key;
  }
  return keys == 7 && skip(header, "") && !*header->next;
}

static bool parse_header(npy_header *header, const char *text, kpar_error *error) {
  header->next = text;
  if (!parse_dictionary(header)) {
    if (*header->next == '[' && !header->descr[0]) return kpar_fail(error, "structured arrays are not supported");
    return kpar_fail(error, "the header is malformed at its byte %td", header->next - text);
  }
  if (header->rank > KPAR_MAX_RANK)
    return kpar_fail(error, "the array has rank %d, and the limit is %d", header->rank, KPAR_MAX_RANK);
  if (header->rank == 0) header->extent[header->rank++] = 1;
  return true;
}

static bool read_bytes(const kpar_input *input, void *bytes, size_t count, kpar_error *error) {
  if (fread(bytes, 1, count, input->stream) == count) return true;
  return kpar_fail(error, "%s", ferror(input->stream) ? strerror(errno) : "the file is truncated");
}

// Reads up to the header's text, and gives that text's length.
static bool read_preamble(const kpar_input *input, uint32_t *length, kpar_error *error) {
  unsigned char start[MAGIC_BYTES + 2];
  if (!read_bytes(input, start, sizeof start, error)) return false;
  if (memcmp(start, MAGIC, MAGIC_BYTES) != 0) return kpar_fail(error, "it is not an .npy file");
  int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
  if (major < 1 || major > 3 || minor != 0) return kpar_fail(error, "version %d.%d is not supported", major, minor);
  *length = 0;
  if (!read_bytes(input, length, major == 1 ? 2 : 4, error)) return false;
  return *length <= MAX_HEADER ||
         kpar_fail(error, "the header claims %" PRIu32 " bytes, and the limit is %d", *length, MAX_HEADER);
}

static bool read_header(const kpar_input *input, npy_header *header, kpar_error *error) {
  uint32_t length;
  if (!read_preamble(input, &length, error)) return false;
  char *text = calloc(length + 1, 1);
  if (!text) return kpar_fail_memory(error);
  bool parsed = read_bytes(input, text, length, error) && parse_header(header, text, error);
  free(text);
  return parsed;
}

static const char *name_unsupported(const char *code) {
  switch (*code) {
  case 'c':
  case 'f': return "long double";
  case 'O': return "object";
  case 'S':
  case 'U': return "string";
  case 'M':
  case 'm': return "date and time";
  default: return "these";
  }
}

static bool find_type(const char *descr, kpar_type *type, kpar_error *error) {
  const char *code = descr + (*descr && strchr("<>|=", *descr));
  for (int t = 0; t < KPAR_TYPE_COUNT; t++) {
    if (!*code || strcmp(code, kpar_types[t].npy) != 0) continue;
    *type = (kpar_type)t;
    return true;
  }
  return kpar_fail(error, "%s values ('%s') are not supported", name_unsupported(code), descr);
}

static void swap_bytes(char *data, size_t bytes, size_t size) {
  for (char *element = data; element < data + bytes; element += size)
    for (char *low = element, *high = element + size - 1; low < high; low++, high--) {
      char byte = *low;
      *low = *high;
      *high = byte;
    }
}

static bool read_array(const kpar_input *input, kpar_quota *quota, kpar_view *view, kpar_error *error) {
  npy_header header = {0};
  kpar_type type;
  size_t bytes;
  void *data;
  if (!read_header(input, &header, error) || !find_type(header.descr, &type, error) ||
      !kpar_shape_bytes(type, header.rank, header.extent, &bytes, error))
    return false;
  size_t held = input->size - (size_t)ftell(input->stream);
  if (held != bytes)
    return kpar_fail(error, "the file is %s: its header promises %zu bytes of data, and it holds %zu",
                     held < bytes ? "truncated" : "longer than one array", bytes, held);
  kpar_layout layout = header.fortran_order ? KPAR_LAYOUT_LEFT : KPAR_LAYOUT_RIGHT;
  if (!kpar_view_create(view, quota, type, header.rank, header.extent, layout, error) ||
      !kpar_view_acquire(view, NULL, KPAR_OVERWRITE, &data, error) || !read_bytes(input, data, bytes, error))
    return false;
  if (header.descr[0] == '>') swap_bytes(data, bytes, kpar_type_size(type) >> kpar_type_is_complex(type));
  return true;
}

bool kpar_npy_read(const kpar_input *input, kpar_quota *quota, kpar_view *view, kpar_error *error) {
  view->buffer = NULL;
  if (read_array(input, quota, view, error)) return true;
  kpar_view_release(view);
  return kpar_fail(error, "cannot read %s: %s", input->name, error->message);
}

static bool write_packed(FILE *stream, const kpar_view *view, kpar_error *error) {
  void *data;
  if (!kpar_view_acquire(view, NULL, KPAR_READ, &data, error)) return false;
  char header[KPAR_NPY_HEADER_BYTES];
  size_t length = kpar_npy_header(header, view->type, view->layout == KPAR_LAYOUT_LEFT, view->rank, view->extent);
  fwrite(header, 1, length, stream);
  fwrite(data, 1, kpar_view_bytes(view), stream);
  return true;
}

bool kpar_npy_write(FILE *stream, const kpar_view *view, kpar_error *error) {
  if (!*kpar_types[view->type].npy)
    return kpar_fail(error, "NumPy has no %s: copy the view to one of f32 first", kpar_type_name(view->type));
  if (kpar_view_is_packed(view, view->layout)) return write_packed(stream, view, error);
  kpar_view packed;
  bool written = kpar_view_clone(&packed, view, error) && write_packed(stream, &packed, error);
  kpar_view_release(&packed);
  return written;
}
