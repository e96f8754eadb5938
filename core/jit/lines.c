// The format is that of section 6.2 of the DWARF 4 standard.
#include "core/jit/lines.h"

#include <link.h>
#include <string.h>

enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS };

// Past its end it gives zeros.
typedef struct {
  const unsigned char *at, *end;
} reader;

static uint64_t read_fixed(reader *in, uint64_t bytes) {
  uint64_t value = 0;
  for (uint64_t b = 0; b < bytes && in->at < in->end; b++) value |= (uint64_t)*in->at++ << 8 * (b % 8);
  return value;
}

static int64_t read_leb128(reader *in, bool is_signed) {
  uint64_t value = 0, byte;
  int shift = 0;
  do {
    byte = read_fixed(in, 1);
    value |= (byte & 0x7f) << shift;
    shift += 7;
  } while (byte & 0x80 && shift < 63);
  return (int64_t)(is_signed && byte & 0x40 ? value | ~UINT64_C(0) << shift : value);
}

// NULL for an empty string, which ends a list. The object's text ends with a zero byte.
static const char *read_string(reader *in) {
  const char *text = (const char *)in->at;
  while (read_fixed(in, 1)) {
  }
  return *text && in->at < in->end ? text : NULL;
}

static ElfW(Shdr) section_at(const kpar_text *object, const ElfW(Ehdr) * header, size_t index) {
  ElfW(Shdr) section;
  memcpy(&section, object->data + header->e_shoff + index * sizeof section, sizeof section);
  return section;
}

// The object has been verified by the cache, and loaded.
static reader find_section(const kpar_text *object, const char *name) {
  ElfW(Ehdr) header;
  memcpy(&header, object->data, sizeof header);
  const char *names = object->data + section_at(object, &header, header.e_shstrndx).sh_offset;
  for (size_t s = 0; s < header.e_shnum; s++) {
    ElfW(Shdr) section = section_at(object, &header, s);
    const unsigned char *start = (const unsigned char *)object->data + section.sh_offset;
    if (strcmp(names + section.sh_name, name) == 0) return (reader){start, start + section.sh_size};
  }
  return (reader){0};
}

typedef struct {
  reader program, files;
  const unsigned char *operand_counts;
  unsigned instruction_bytes, line_range, opcode_base;
  int line_base;
  uint64_t address; // these are the row that the program has reached
  int64_t file, line;
} table;

// The first unit is the source's own.
static bool open_table(table *t, reader in) {
  uint64_t length = read_fixed(&in, 4);
  if (!length || length > (uint64_t)(in.end - in.at)) return false;
  in.end = in.at + length;
  uint64_t version = read_fixed(&in, 2), header_length = read_fixed(&in, 4);
  t->program = in;
  read_fixed(&t->program, header_length);
  t->instruction_bytes = (unsigned)read_fixed(&in, 1);
  read_fixed(&in, version < 4 ? 1 : 2);
  t->line_base = (int)(read_fixed(&in, 1) ^ 0x80) - 0x80;
  t->line_range = (unsigned)read_fixed(&in, 1);
  t->opcode_base = (unsigned)read_fixed(&in, 1);
  t->operand_counts = in.at - 1;
  read_fixed(&in, t->opcode_base - 1);
  while (read_string(&in)) {
  } // the folders
  t->files = in;
  return version <= 4 && t->line_range;
}

static const char *file_name(reader files, int64_t number) {
  const char *name = read_string(&files);
  for (; name && number > 1; number--, name = read_string(&files))
    for (int field = 0; field < 3; field++) read_leb128(&files, false);
  return name;
}

typedef enum { NO_ROW, ROW, LAST_ROW } outcome;

static outcome run_extended(table *t) {
  uint64_t bytes = (uint64_t)read_leb128(&t->program, false), opcode = read_fixed(&t->program, 1);
  uint64_t operand = read_fixed(&t->program, bytes - 1);
  if (opcode == SET_ADDRESS) t->address = operand;
  return opcode == END_SEQUENCE ? LAST_ROW : NO_ROW;
}

static outcome run_instruction(table *t) {
  reader *in = &t->program;
  unsigned opcode = (unsigned)read_fixed(in, 1);
  if (opcode >= t->opcode_base) {
    t->address += (uint64_t)((opcode - t->opcode_base) / t->line_range) * t->instruction_bytes;
    t->line += t->line_base + (int)((opcode - t->opcode_base) % t->line_range);
    return ROW;
  }
  switch (opcode) {
  case EXTENDED: return run_extended(t);
  case COPY: return ROW;
  case ADVANCE_PC: t->address += (uint64_t)read_leb128(in, false) * t->instruction_bytes; break;
  case ADVANCE_LINE: t->line += read_leb128(in, true); break;
  case SET_FILE: t->file = read_leb128(in, false); break;
  case CONST_ADD_PC: t->address += (uint64_t)((255 - t->opcode_base) / t->line_range) * t->instruction_bytes; break;
  case FIXED_ADVANCE_PC: t->address += read_fixed(in, 2); break;
  default:
    for (int operand = 0; operand < t->operand_counts[opcode]; operand++) read_leb128(in, false);
  }
  return NO_ROW;
}

kpar_line kpar_line_find(const kpar_text *object, uint64_t address, bool (*is_skipped)(const char *file)) {
  table t = {.file = 1, .line = 1};
  kpar_line found = {0};
  bool has_started = false; // the sequence starts before the address
  if (!open_table(&t, find_section(object, ".debug_line"))) return found;
  while (t.program.at < t.program.end) {
    outcome step = run_instruction(&t);
    if (step == NO_ROW) continue;
    if (has_started && t.address > address) return found;
    has_started = step == ROW && t.address <= address;
    const char *file = has_started && t.line ? file_name(t.files, t.file) : NULL;
    if (file && !is_skipped(file)) found = (kpar_line){file, (int)t.line};
    if (step == ROW) continue;
    found = (kpar_line){0};
    t.file = t.line = 1;
  }
  return (kpar_line){0};
}
