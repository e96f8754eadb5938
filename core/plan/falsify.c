// For the specs, KPAR_TEST_RECORDS makes the access records of a checked launch wrong, which the checker must notice.
#include "core/plan/use.h"

static void shift(kpar_planner *planner, kpar_access_record *access) {
  int rank = access->symbol->rank;
  kpar_affine *indices = KPAR_NEW_ARRAY(planner, kpar_affine, rank);
  if (access->indices) memcpy(indices, access->indices, (size_t)rank * sizeof *indices);
  indices[rank - 1].constant++;
  access->indices = indices;
}

static void falsify(kpar_planner *planner, kpar_access_record *access, const char *how) {
  if (strcmp(how, "unread") == 0) {
    access->reads = false;
  } else if (strcmp(how, "unwritten") == 0) {
    access->writes = false;
  } else if (strcmp(how, "atomic") == 0) {
    access->is_atomic = !access->is_atomic;
  } else if (strcmp(how, "shifted") == 0) {
    if (access->symbol->rank > 0) shift(planner, access);
  } else {
    kpar_refuse(planner, planner->plan->nest->root.site, "KPAR_TEST_RECORDS names no way to falsify records: '%s'",
                how);
  }
}

void kpar_falsify_records(kpar_planner *planner, const char *how) {
  for (kpar_code *code = planner->plan->codes; code; code = code->next)
    for (kpar_access_record *access = code->accesses; access; access = access->next) falsify(planner, access, how);
}
