#include "lua/files/hdf5_type.h"

static hid_t make_integer(kpar_type type) {
  const hid_t known[][2] = {[1] = {H5T_STD_U8LE, H5T_STD_I8LE},
                            [2] = {H5T_STD_U16LE, H5T_STD_I16LE},
                            [4] = {H5T_STD_U32LE, H5T_STD_I32LE},
                            [8] = {H5T_STD_U64LE, H5T_STD_I64LE}};
  return H5Tcopy(known[kpar_type_size(type)][kpar_type_is_signed(type)]);
}

static hid_t make_half(void) {
  hid_t half = H5Tcopy(H5T_IEEE_F32LE);
  H5Tset_fields(half, 15, 10, 5, 0, 10);
  H5Tset_size(half, 2);
  H5Tset_ebias(half, 15);
  return half;
}

static hid_t make_boolean(void) {
  hid_t boolean = H5Tenum_create(H5T_STD_I8LE);
  H5Tenum_insert(boolean, "FALSE", &(int8_t){0});
  H5Tenum_insert(boolean, "TRUE", &(int8_t){1});
  return boolean;
}

static hid_t make_complex(kpar_type type, const char *real, const char *imaginary) {
  hid_t pair = H5Tcreate(H5T_COMPOUND, kpar_type_size(type)), part = type == KPAR_C64 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE;
  H5Tinsert(pair, real, 0, part);
  H5Tinsert(pair, imaginary, kpar_type_size(type) / 2, part);
  return pair;
}

hid_t kpar_hdf5_datatype(kpar_type type) {
  if (kpar_type_is_integer(type)) return make_integer(type);
  if (kpar_type_is_complex(type)) return make_complex(type, "r", "i");
  if (type == KPAR_BOOL) return make_boolean();
  return type == KPAR_F16 ? make_half() : H5Tcopy(type == KPAR_F32 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE);
}

static bool match_integer(hid_t stored, kpar_type *type) {
  for (*type = 0; *type < KPAR_TYPE_COUNT; ++*type)
    if (kpar_type_is_integer(*type) && kpar_type_size(*type) == H5Tget_size(stored) &&
        kpar_type_is_signed(*type) == (H5Tget_sign(stored) == H5T_SGN_2))
      return true;
  return false;
}

static bool match_float(hid_t stored, kpar_type *type) {
  size_t size = H5Tget_size(stored);
  *type = size == 2 && H5Tget_ebias(stored) == 15 ? KPAR_F16 : size <= 4 ? KPAR_F32 : KPAR_F64;
  return H5Tget_class(stored) == H5T_FLOAT && size <= 8;
}

static bool match_enumeration(hid_t stored, kpar_type *type) {
  *type = KPAR_BOOL;
  if (H5Tget_nmembers(stored) == 2 && H5Tget_member_index(stored, "FALSE") >= 0 &&
      H5Tget_member_index(stored, "TRUE") >= 0)
    return true;
  hid_t base = H5Tget_super(stored);
  bool found = match_integer(base, type);
  H5Tclose(base);
  return found;
}

// Programs differ in what they call the parts.
static hid_t match_complex(hid_t stored, kpar_type *type) {
  static const char *const names[][2] = {{"r", "i"}, {"re", "im"}, {"real", "imag"}, {"Re", "Im"}, {"Real", "Imag"}};
  for (size_t n = 0; H5Tget_nmembers(stored) == 2 && n < sizeof names / sizeof *names; n++) {
    bool found = true;
    *type = KPAR_C64;
    for (int p = 0; found && p < 2; p++) {
      int index = H5Tget_member_index(stored, names[n][p]);
      hid_t member = index < 0 ? H5I_INVALID_HID : H5Tget_member_type(stored, (unsigned)index);
      kpar_type part;
      found = member >= 0 && match_float(member, &part);
      if (found && part == KPAR_F64) *type = KPAR_C128;
      if (member >= 0) H5Tclose(member);
    }
    if (found) return make_complex(*type, names[n][0], names[n][1]);
  }
  return H5I_INVALID_HID;
}

hid_t kpar_hdf5_match(hid_t stored, kpar_type *type) {
  H5T_class_t kind = H5Tget_class(stored);
  if (kind == H5T_COMPOUND) return match_complex(stored, type);
  bool found = kind == H5T_INTEGER ? match_integer(stored, type)
               : kind == H5T_ENUM  ? match_enumeration(stored, type)
                                   : match_float(stored, type);
  return found ? kpar_hdf5_datatype(*type) : H5I_INVALID_HID;
}
