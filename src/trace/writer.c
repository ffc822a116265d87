/*
 * Starts, runs and ends the trace. The writer sleeps directly on a futex, so its sleeps do not go
 * through the waiting policy and do not appear in the counters that it records.
 */
#include "trace/writer.h"

#include "clock/clock.h"
#include "sys/error.h"
#include "sys/futex.h"
#include "sys/settings.h"
#include "sys/spawn.h"
#include "sys/thread.h"
#include "trace/counters.h"
#include "trace/events.h"
#include "trace/format.h"
#include "trace/output.h"
#include "trace/probes.h"
#include "trace/usage.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* A process that is killed loses at most this much of its trace. */
#define WRITE_INTERVAL_NS (100 * LULL_MS)

/* How long an exit waits if the disk hangs, or if a stopped thread holds a probe's lock. */
#define EXIT_TIMEOUT_NS (5 * LULL_SECOND)

/* With very many threads, samples are spaced out so that they cost at most 1/200 of a CPU. */
#define SAMPLE_COST_FACTOR 200

static pthread_mutex_t start_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static _Atomic pid_t thread_id;
static _Atomic pid_t owner; /* the process in which `thread` has been started, or 0 */
static atomic_bool is_exiting;
static uint64_t next_sample;

/* A forked child inherits its parent's wait counters, so the trace counts from these values. */
static uint64_t initial_counters[LULL_PUBLIC_COUNTERS];

pid_t lull_trace_writer_tid(void)
{
    return LULL_GET(&thread_id);
}

/*
 * Records the wait counters, the CPU usage and the counters of every probe. Returns whether all of
 * the program's threads have ended.
 */
static bool sample(uint64_t now)
{
    uint64_t before = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    struct lull_trace_count waits[LULL_PUBLIC_COUNTERS];
    for (unsigned counter = 0; counter < LULL_PUBLIC_COUNTERS; counter++) {
        waits[counter].name = lull_counter_name((lull_counter)counter);
        waits[counter].total = lull_counter_read((lull_counter)counter) - initial_counters[counter];
    }
    lull_format_totals("counters", "wait", now, waits, LULL_PUBLIC_COUNTERS);
    bool has_ended = lull_usage_sample(now);
    lull_probes_read();
    uint64_t cost = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
    next_sample = now + lull_max(WRITE_INTERVAL_NS, cost * SAMPLE_COST_FACTOR);
    return has_ended;
}

static void write_queued(bool is_final)
{
    lull_trace_ring_drain(lull_format_slot, is_final);
    lull_output_flush(lull_trace_ring_dropped(), is_final);
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), LULL_TRACE_THREAD_NAME);
    LULL_SET(&thread_id, lull_thread_id());
    for (;;) {
        /* Pairs with lull_trace_ring_wake(): this thread sees the change, or its sleep ends. */
        uint32_t ticket = atomic_load_explicit(lull_trace_ring_doorbell(), memory_order_acquire);
        if (LULL_GET(&is_exiting)) {
            break;
        }
        /* Write before sampling, because a probe may block on a lock that is never released. */
        write_queued(false);
        uint64_t now = lull_now();
        if (now >= next_sample) {
            if (sample(now)) {
                break;
            }
            write_queued(false);
        }
        lull_futex_wait(lull_trace_ring_doorbell(), ticket, false,
                        lull_min(now + WRITE_INTERVAL_NS, next_sample), false);
    }
    write_queued(false);
    sample(lull_now());
    LULL_SET(&lull_trace_is_on, false);
    write_queued(true);
    lull_output_close();
    return unused;
}

/* Creates the ring buffer and the file, and writes the first events. Returns 0 or -errno. */
static int open_trace(char *directory)
{
    int result = lull_trace_ring_create(lull_setting_value(LULL_SETTING_TRACE_BUFFER));
    if (result == 0) {
        result = lull_output_open(directory);
    }
    if (result < 0) {
        return result;
    }
    for (unsigned counter = 0; counter < LULL_PUBLIC_COUNTERS; counter++) {
        initial_counters[counter] = lull_counter_read((lull_counter)counter);
    }
    lull_format_process();
    lull_usage_begin();
    lull_output_flush(0, false);
    next_sample = lull_now() + WRITE_INTERVAL_NS;
    return 0;
}

static int start(void)
{
    char directory[PATH_MAX];
    lull_setting_copy(LULL_SETTING_TRACE, directory, sizeof directory);
    int result = open_trace(directory);
    if (result == -ENOSPC || result == -EDQUOT) {
        /* A full disk must not make the program fail. It runs without a trace instead. */
        return 0;
    }
    if (result < 0) {
        return lull_set_error(result,
                              "LULL_TRACE is \"%.100s\", but no trace can be made there: %s",
                              directory, strerror(-result));
    }
    result = lull_spawn(&thread, "the thread that LULL_TRACE needs", NULL, run, NULL);
    if (result < 0) {
        lull_output_close();
        return result;
    }
    /* Pairs with the load by each producer, which goes on to use the ring buffer. */
    atomic_store_explicit(&lull_trace_is_on, true, memory_order_release);
    /* A process that `lull run` started has a rank even if it never joins the job. */
    if (lull_setting_text(LULL_SETTING_RANK) != NULL) {
        lull_trace_rank((int)lull_setting_value(LULL_SETTING_RANK),
                        (int)lull_setting_value(LULL_SETTING_SIZE));
    }
    /* Pairs with the load in finish_at_exit(), which goes on to read `thread`. */
    atomic_store_explicit(&owner, getpid(), memory_order_release);
    return 0;
}

int lull_trace_start(void)
{
    if (lull_setting_text(LULL_SETTING_TRACE) == NULL) {
        return 0;
    }
    pthread_mutex_lock(&start_mutex);
    int result = LULL_GET(&owner) == 0 ? start() : 0;
    pthread_mutex_unlock(&start_mutex);
    return result;
}

/* Most forked children only exec, so a child starts its own trace only if it creates an object. */
static void reset_in_child(void)
{
    pthread_mutex_init(&start_mutex, NULL);
    LULL_SET(&owner, 0);
    LULL_SET(&is_exiting, false);
    LULL_SET(&lull_trace_is_on, false);
    LULL_SET(&thread_id, 0);
    lull_events_reset_in_child();
    lull_probes_reset_in_child();
    lull_usage_reset_in_child();
    lull_output_close();
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

__attribute__((destructor)) static void finish_at_exit(void)
{
    pid_t process = atomic_load_explicit(&owner, memory_order_acquire);
    /* The last thread to end runs the exit handlers, and that thread may be the writer itself. */
    if (process == 0 || process != getpid() || pthread_equal(thread, pthread_self())) {
        return;
    }
    LULL_SET(&is_exiting, true);
    lull_trace_ring_wake();
    struct timespec deadline = lull_timespec(lull_read_clock(CLOCK_REALTIME) + EXIT_TIMEOUT_NS);
    pthread_timedjoin_np(thread, NULL, &deadline);
}
