// The simulated GPU's work, which waits in one queue for as long as CUDA allows. Start from {.heap = heap}.
#pragma once

#include "backends/cuda/driver.h"
#include "backends/cudasim/machine.h"

typedef enum { KPAR_SIM_LAUNCH, KPAR_SIM_COPY, KPAR_SIM_FILL, KPAR_SIM_RESIZE, KPAR_SIM_GRAPH } kpar_sim_work_kind;

typedef struct kpar_sim_work {
  kpar_sim_work_kind kind;
  kpar_sim_launch *launch; // from malloc. It is the queue's once it has been submitted
  char *to;
  const char *from;
  size_t bytes;
  bool to_host, from_host;
  uint32_t value, value_bytes; // of a fill
  kpar_cu_graph graph;         // with a reference
  struct kpar_sim_work *next;
} kpar_sim_work;

typedef struct {
  kpar_sim_heap *heap;
  kpar_sim_machine *machine; // NULL until the first launch
  kpar_cu_stream handle;     // under which the work in the queue came. Any pointer names a stream
  kpar_sim_work *first, *last;
  uint64_t submitted, done;
  bool failed; // later launches are dropped until a synchronisation has reported `failure`
  kpar_error failure;
} kpar_sim_stream;

// Queues a copy of the work. It is a failure if the queue holds another stream's, since nothing would order the two.
void kpar_sim_stream_submit(kpar_sim_stream *stream, kpar_cu_stream handle, const kpar_sim_work *work);
// The same check, for an event. Gives the position at which all the work so far is done.
uint64_t kpar_sim_stream_position(kpar_sim_stream *stream, kpar_cu_stream handle);
void kpar_sim_stream_run_to(kpar_sim_stream *stream, uint64_t position);
static inline void kpar_sim_stream_drain(kpar_sim_stream *stream) { kpar_sim_stream_run_to(stream, stream->submitted); }
