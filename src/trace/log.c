#include "trace/log.h"

#include "clock/clock.h"
#include "sys/futex.h"
#include "sys/settings.h"
#include "trace/events.h"
#include "trace/format.h"
#include "trace/output.h"
#include "trace/probes.h"
#include "trace/usage.h"

#include <lull/counters.h>

#include <unistd.h>

/* The most that a killed process loses. */
#define WRITE_INTERVAL_NS (100 * LULL_MS)

/* With very many threads, sampling them is held to 1/200 of a CPU. */
enum {
    SAMPLE_COST_FACTOR = 200,
    MOST_WAIT_COUNTERS = 16
};

static _Atomic pid_t writer;
static uint64_t next_sample;
static uint64_t first_waits[MOST_WAIT_COUNTERS];

pid_t lull_trace_writer_tid(void)
{
    return atomic_load_explicit(&writer, memory_order_relaxed);
}

/* The child of a fork inherits its parent's counters, so they count from `first_waits`. */
static size_t read_waits(struct lull_trace_count counts[MOST_WAIT_COUNTERS])
{
    lull_counter counter = LULL_COUNTER_SPINS;
    for (; counter < (unsigned)MOST_WAIT_COUNTERS && lull_counter_name(counter) != NULL;
         counter++) {
        counts[counter].name = lull_counter_name(counter);
        counts[counter].total = lull_counter_read(counter) - first_waits[counter];
    }
    return counter;
}

int lull_log_open(char *folder)
{
    int result = lull_trace_ring_create(lull_setting_value(LULL_SETTING_TRACE_BUFFER));
    if (result == 0) {
        result = lull_output_open(folder);
    }
    if (result < 0) {
        return result;
    }
    for (unsigned counter = 0; counter < MOST_WAIT_COUNTERS; counter++) {
        first_waits[counter] = lull_counter_read((lull_counter)counter);
    }
    lull_format_process();
    lull_usage_begin();
    lull_output_flush(0, false);
    next_sample = lull_now() + WRITE_INTERVAL_NS;
    return 0;
}

void lull_log_admit(void)
{
    /* Pairs with each producer's load, which goes on to use the queue. */
    atomic_store_explicit(&lull_trace_is_on, true, memory_order_release);
    /* A rank of `lull run` need not join the job. */
    if (lull_setting_text(LULL_SETTING_RANK) != NULL) {
        lull_trace_rank((int)lull_setting_value(LULL_SETTING_RANK),
                        (int)lull_setting_value(LULL_SETTING_SIZE));
    }
}

void lull_log_adopt(void)
{
    atomic_store_explicit(&writer, gettid(), memory_order_relaxed);
}

static void sample(uint64_t now)
{
    uint64_t before = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    struct lull_trace_count waits[MOST_WAIT_COUNTERS];
    lull_format_totals("counters", "wait", now, waits, read_waits(waits));
    lull_usage_sample(now);
    lull_probes_read();
    uint64_t cost = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
    next_sample = now + lull_max(WRITE_INTERVAL_NS, cost * SAMPLE_COST_FACTOR);
}

static void write_queued(void)
{
    lull_trace_ring_drain(lull_format_slot, false);
    lull_output_flush(lull_trace_ring_dropped(), false);
}

uint64_t lull_log_write(void)
{
    /* First, since a probe may wait for a lock that is never given back. */
    write_queued();
    uint64_t now = lull_now();
    if (now >= next_sample) {
        sample(now);
        write_queued();
    }
    return lull_usage_is_alone() ? 0 : lull_min(now + WRITE_INTERVAL_NS, next_sample);
}

void lull_log_close(void)
{
    write_queued();
    sample(lull_now());
    atomic_store_explicit(&lull_trace_is_on, false, memory_order_relaxed);
    lull_trace_ring_drain(lull_format_slot, true);
    lull_output_flush(lull_trace_ring_dropped(), true);
    lull_output_close();
}

void lull_log_abandon(void)
{
    atomic_store_explicit(&lull_trace_is_on, false, memory_order_relaxed);
    atomic_store_explicit(&writer, 0, memory_order_relaxed);
    lull_events_forget_thread();
    lull_probes_forget();
    lull_usage_forget();
    lull_output_close();
}
