// The shapes that a GPU runs well: of teams, and of an mdrange's tiles.
#include "backends/cuda/launch.h"
#include "backends/gpu/emit.h"

enum { RAGGED_LANES = 8, SYSTEM_SHARED_BYTES = 1024 };
enum { WARP_BITS = 5, SHEET_BITS = 8, PILE_BITS = 4, CROSSED_BITS = 3 };

static int bits_for(int64_t count) { return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0; }

// On every GPU since sm_70 a multiprocessor has four files of registers, and a thread takes them eight at a time.
static int64_t resident_threads(const kpar_device *device, int registers) {
  enum { FILES = 4, FILE_REGISTERS = 16384 };
  int64_t warps = FILES * (FILE_REGISTERS / (KPAR_CUDA_WARP * kpar_round_up(kpar_max(registers, 1), 8)));
  return kpar_min(device->resident_threads, warps * KPAR_CUDA_WARP);
}

int64_t kpar_gpu_resident_blocks(const kpar_device *device, int threads, int registers, int64_t scratch_bytes) {
  int64_t by_threads = resident_threads(device, registers) / kpar_round_up(threads, KPAR_CUDA_WARP);
  int64_t by_memory = device->resident_shared_bytes / (scratch_bytes + KPAR_GPU_EXCHANGE_BYTES + SYSTEM_SHARED_BYTES);
  return device->multiprocessors * kpar_max(1, kpar_min(device->resident_blocks, kpar_min(by_threads, by_memory)));
}

// Loops whose bounds come from memory, such as the rows of a sparse matrix, are mostly short.
static int choose_lanes(const kpar_plan *plan, int team_size) {
  int lanes = plan->ragged_lanes ? RAGGED_LANES : 1 << bits_for(kpar_min(plan->widest_lanes, KPAR_CUDA_WARP));
  while (lanes * team_size > KPAR_MAX_TEAM) lanes /= 2;
  return lanes;
}

// How many work items the GPU holds at once with this shape; 0 if a team's scratch does not fit.
static int64_t occupancy(const kpar_device *device, const kpar_plan *plan, const kpar_bindings *bindings,
                         const kpar_policy *policy, const kpar_shape *shape) {
  int64_t bytes[2];
  kpar_error ignored;
  if (!kpar_plan_scratch(plan, bindings, policy, shape, NULL, bytes, &ignored) ||
      bytes[0] > device->space.max_scratch[0] || bytes[1] > device->space.max_scratch[1])
    return 0;
  int threads = shape->team_size * shape->vector_length;
  return threads * kpar_gpu_resident_blocks(device, threads, 0, bytes[0]);
}

// Starts from a usual block, or less if the loops are narrower. It shrinks until the scratch fits, and grows while the
// scratch leaves most of the GPU empty.
void kpar_gpu_choose_shape(const kpar_space *space, const kpar_plan *plan, const kpar_bindings *bindings,
                           const kpar_policy *policy, kpar_shape *shape) {
  const kpar_device *device = (const kpar_device *)space;
  if (!shape->vector_length) shape->vector_length = choose_lanes(plan, shape->team_size);
  if (shape->team_size) return;
  int lanes = shape->vector_length;
  int useful =
      (int)kpar_max(1, kpar_round_up(kpar_min(plan->widest_threads, KPAR_MAX_TEAM / lanes), KPAR_CUDA_WARP / lanes));
  shape->team_size = (int)kpar_min(useful, KPAR_GPU_BLOCK / lanes);
  int64_t held = occupancy(device, plan, bindings, policy, shape);
  for (; !held && shape->team_size > 1; held = occupancy(device, plan, bindings, policy, shape)) shape->team_size /= 2;
  while (2 * held < (int64_t)device->multiprocessors * device->resident_threads && 2 * shape->team_size <= useful) {
    const kpar_shape larger = {.team_size = 2 * shape->team_size, .vector_length = lanes};
    int64_t more = occupancy(device, plan, bindings, policy, &larger);
    if (more <= held) break;
    *shape = larger;
    held = more;
  }
}

typedef struct {
  int rank, total;
  int bits[KPAR_MAX_INDICES]; // from the fastest dimension on
  int64_t extent[KPAR_MAX_INDICES];
} tile;

// The dimension to double: the fastest until it fills a warp, then the one that adds the least idle work items.
static int dimension_to_grow(const tile *t) {
  int best = -1;
  double min = 0;
  for (int n = 0; n < t->rank; n++) {
    if (t->bits[n] >= bits_for(t->extent[n])) continue;
    if (n == 0 && 1 << t->bits[0] < KPAR_CUDA_WARP) return 0;
    double padding = (double)kpar_round_up(t->extent[n], INT64_C(2) << t->bits[n]) /
                     (double)kpar_round_up(t->extent[n], INT64_C(1) << t->bits[n]);
    if (best >= 0 && padding > 0.95 * min) continue;
    best = n;
    min = padding;
  }
  return best;
}

static kpar_value *slots_of(kpar_job *job, int from_fastest) {
  return job->slots +
         (ptrdiff_t)KPAR_DIMENSION_SLOTS * kpar_plan_dimension(job->plan, job->plan->rank - 1 - from_fastest);
}

// Piles up to 2^`wanted` sheets along the dimension that has the most room for them. The fastest is the last choice,
// since along the others a stencil meets the same rows again.
static void pile_up(const tile *t, int wanted, int piled[]) {
  int best = 0, max = 0;
  for (int k = 1; k <= t->rank; k++) {
    int n = k % t->rank, room = (int)kpar_min(wanted, bits_for(t->extent[n]) - t->bits[n]);
    if (room > max) best = n, max = room;
  }
  piled[best] = max;
}

// A script's tile that is larger than a sheet is cut into sheets along its longest dimension, leaving a warp its row.
// What one dimension cannot take, the tile loses.
static void cut_up(tile *t, int piled[]) {
  int best = 0, spare = t->bits[0] - WARP_BITS;
  for (int n = 1; n < t->rank; n++)
    if (t->bits[n] >= spare) best = n, spare = t->bits[n];
  t->bits[best] -= piled[best] = (int)kpar_min(spare, t->total - SHEET_BITS);
  t->total -= piled[best];
  for (int n = t->rank - 1; t->total > SHEET_BITS; t->total--) {
    while (!t->bits[n]) n--;
    t->bits[n]--;
  }
}

// Where some view runs along a slower dimension, as in a transpose, a warp takes a patch of that and the fastest.
static void cross(const kpar_plan *plan, tile *t) {
  unsigned crossing = plan->crossed_by[kpar_plan_dimension(plan, t->rank - 1)];
  for (int n = 1; n < t->rank && !t->total; n++) {
    if (!(crossing >> kpar_plan_dimension(plan, t->rank - 1 - n) & 1) || t->extent[n] == 1) continue;
    t->bits[0] = (int)kpar_min(bits_for(t->extent[0]), CROSSED_BITS);
    t->bits[n] = (int)kpar_min(bits_for(t->extent[n]), SHEET_BITS - t->bits[0]);
    t->total = t->bits[0] + t->bits[n];
  }
}

int64_t kpar_gpu_choose_tiles(const kpar_device *device, const kpar_gpu_layout *layout, kpar_job *job) {
  if (job->count == 0) return 0;
  tile t = {.rank = job->plan->rank};
  int piled[KPAR_MAX_INDICES] = {0};
  for (int n = 0; n < t.rank; n++) {
    const kpar_value *slots = slots_of(job, n);
    t.extent[n] = slots[KPAR_SLOT_HI].i64 - slots[KPAR_SLOT_LO].i64;
    t.bits[n] =
        (int)kpar_min(bits_for(kpar_min(slots[KPAR_SLOT_TILE].i64, t.extent[n])), SHEET_BITS + PILE_BITS - t.total);
    t.total += t.bits[n];
  }
  cross(job->plan, &t);
  for (int n; t.total < SHEET_BITS && (n = dimension_to_grow(&t)) >= 0; t.total++) t.bits[n]++;
  // Piles leave two waves of tiles or more; and eight, if a cell may take long.
  int64_t waves = job->count / ((int64_t)device->multiprocessors * device->resident_threads);
  if (t.total > SHEET_BITS)
    cut_up(&t, piled);
  else
    pile_up(&t, (int)kpar_min(PILE_BITS, bits_for(waves + 1) - (layout->rounds > 1 ? 2 : 4)), piled);
  int64_t tiles = 1;
  for (int n = 0; n < t.rank; n++) {
    slots_of(job, n)[KPAR_SLOT_TILE].i64 = t.bits[n] | piled[n] << 8;
    tiles *= kpar_divide_up(t.extent[n], INT64_C(1) << (t.bits[n] + piled[n]));
  }
  // Rows that start at a multiple of 8 are aligned if the views' are. They do where that takes no further tile.
  int64_t early = slots_of(job, 0)[KPAR_SLOT_LO].i64 & 7;
  if (!piled[0] && t.bits[0] >= 3 && early <= (-t.extent[0] & ((1 << t.bits[0]) - 1)))
    slots_of(job, 0)[KPAR_SLOT_TILE].i64 |= early << 16;
  return tiles;
}
