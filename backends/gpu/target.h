// What the generator must be told of a kind of GPU: how its C++ spells what is not standard.
#pragma once

typedef struct {
  // Joined, they define the built-ins and what generated code calls: the indices (kp_thread_index, kp_block_index,
  // kp_block_count), the block's memory (kp_shared), assertions (kp_reporter), arithmetic on ranges (kp_split,
  // kp_length) and the collectives (kp_lanes_*, kp_threads_*, kp_team_*, kp_items_evaluate, kp_share_from, kp_if),
  // what joins the blocks (kp_is_last_block, kp_draw_ticket, kp_leave_trees, kp_scan_*, kp_clear_signals), streams
  // (kp_run, kp_pack, kp_load_*, kp_store_*) and bins (kp_*_bins, kp_add_to_bin, kp_add_in_order). They may use
  // KP_THREADS, KP_LANES, KP_EXCHANGE_BYTES and KP_FAST_MATH.
  const char *const *preludes; // ends with NULL

  const char *kernel; // starts a kernel's definition, up to its return type
  const char
      *launch_bounds; // follows that, and takes in brackets a block's work items, and maybe the blocks that must fit
  const char *block_barrier; // a statement
  const char *lanes_barrier; // the same for the lanes of one thread
  const char *unroll;        // a line before a loop, which the factor completes
  int warp;                  // work items that can exchange values without the block's memory
} kpar_gpu_target;
