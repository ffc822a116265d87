/*
 * A rank of a lull job that plays ping-pong by signalling puts. The option `signal-at` is the
 * offset of the signal, whereas the data is at the start of the segment.
 */
#include "harness/participant/channel.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/job.h>

#include <stdatomic.h>

enum {
    SEGMENT_BYTES = 4096
};

static lull_job *job;
static lull_engine *engine;
static char *segment;
static size_t signal_offset;
static uint64_t signals_sent;
static uint64_t signals_seen;

static void put(struct channel *self, unsigned count)
{
    (void)count;
    must_succeed(lull_put_signal(job, (int)(self->index ^ 1), 0, self->out, sizeof *self->out,
                                 signal_offset, ++signals_sent, LULL_FOREVER));
}

static bool has_signal(void *signal)
{
    return atomic_load_explicit((_Atomic uint64_t *)signal, memory_order_acquire) != signals_seen;
}

static void await_put(struct channel *self)
{
    must_succeed(lull_progress_until(engine, has_signal, segment + signal_offset, LULL_FOREVER));
    signals_seen++;
    channel_deliver(self, segment, sizeof *self->out);
}

void serve_job_signals(void)
{
    const lull_job_options options = {.size = sizeof options, .segment_size = SEGMENT_BYTES};
    must_succeed(lull_job_join(&options, LULL_FOREVER, &job));
    engine = lull_job_engine(job);
    segment = lull_job_segment(job);
    signal_offset = participant_option("signal-at", sizeof(uint64_t));
    channel_serve(&(struct channel){
        .send = put, .receive = await_put, .index = (unsigned)lull_job_rank(job)});
    must_succeed(lull_job_leave(job, LULL_FOREVER));
}
