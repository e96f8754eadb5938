#include "backends/cudasim/stream.h"

#include "backends/cudasim/graph.h"

#include <stdlib.h>
#include <string.h>

enum { QUEUE_LENGTH = 1024 };

static bool fail(kpar_sim_stream *stream, const char *what) {
  if (!stream->failed) kpar_error_set(&stream->failure, "cudasim: %s", what);
  stream->failed = true;
  return false;
}

// CUDA takes pageable memory too, but does not say when it reads or writes it.
static bool reaches(kpar_sim_stream *stream, const void *memory, size_t bytes, bool on_host) {
  if (kpar_sim_heap_holds(stream->heap, memory, bytes) && kpar_sim_heap_is_pinned(stream->heap, memory) == on_host)
    return true;
  return fail(stream, on_host ? "a copy uses host memory that is not pinned, or has been freed"
                              : "a copy or a fill reaches outside every allocation");
}

static void copy(kpar_sim_stream *stream, const kpar_sim_work *w) {
  if (reaches(stream, w->to, w->bytes, w->to_host) && reaches(stream, w->from, w->bytes, w->from_host))
    memcpy(w->to, w->from, w->bytes);
}

static void fill(kpar_sim_stream *stream, const kpar_sim_work *w) {
  if (!w->bytes || !reaches(stream, w->to, w->bytes, false)) return;
  memcpy(w->to, &w->value, w->value_bytes);
  for (size_t done = w->value_bytes; done < w->bytes; done *= 2)
    memcpy(w->to + done, w->to, done < w->bytes - done ? done : w->bytes - done);
}

static void run(kpar_sim_stream *stream, const kpar_sim_work *work) {
  switch (work->kind) {
  case KPAR_SIM_LAUNCH:
    if (!stream->failed) stream->failed = !kpar_sim_machine_run(stream->machine, work->launch, &stream->failure);
    free(work->launch);
    break;
  case KPAR_SIM_GRAPH:
    kpar_sim_graph_run(stream, work->graph);
    kpar_sim_graph_destroy(work->graph);
    break;
  case KPAR_SIM_COPY: copy(stream, work); break;
  case KPAR_SIM_FILL: fill(stream, work); break;
  case KPAR_SIM_RESIZE:
    if (!kpar_sim_heap_resize(stream->heap, work->to, work->bytes)) fail(stream, "out of memory");
    break;
  }
}

void kpar_sim_stream_run_to(kpar_sim_stream *stream, uint64_t position) {
  for (kpar_sim_work *work; stream->done < position && (work = stream->first); stream->done++) {
    stream->first = work->next;
    run(stream, work);
    free(work);
  }
}

uint64_t kpar_sim_stream_position(kpar_sim_stream *stream, kpar_cu_stream handle) {
  if (stream->first && handle != stream->handle) fail(stream, "two streams have work, and nothing orders them");
  stream->handle = handle;
  return stream->submitted;
}

// With no memory to queue it in, the work is done at once, as a driver may.
void kpar_sim_stream_submit(kpar_sim_stream *stream, kpar_cu_stream handle, const kpar_sim_work *work) {
  kpar_sim_work *queued = malloc(sizeof *queued);
  if (kpar_sim_stream_position(stream, handle) - stream->done == QUEUE_LENGTH || !queued) kpar_sim_stream_drain(stream);
  if (!queued) {
    run(stream, work);
    return;
  }
  *queued = *work;
  queued->next = NULL;
  *(stream->first ? &stream->last->next : &stream->first) = queued;
  stream->last = queued;
  stream->submitted++;
}
