/*
 * Times stops of the world. In a "single" trial, the requester waits until every thread is running
 * again before it begins the next stop. In a "paced" trial it makes `per_second` stops a second,
 * whether or not the threads have run in between.
 */
#include "harness/participant/stop_loop.h"

#include "harness/participant/leader.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

/* The pause after the last thread has run again, which keeps its report out of the next stop. */
#define SETTLE_NS (200 * BENCH_US)

enum {
    MIN_STOPS = 3,
    MAX_STOPS = 4096,
    STACK_BYTES = 256 * 1024
};

static const struct stop_loop_ops *ops;
static struct stop_loop_thread *threads;
static unsigned thread_count;
static bool stay_native;

static struct {
    alignas(BENCH_CACHE_LINE_BYTES) atomic_uint round;
    alignas(BENCH_CACHE_LINE_BYTES) atomic_uint unreported; /* threads that have yet to report */
    atomic_bool must_report;
    atomic_bool must_quit;
    sem_t all_reported;
    pthread_barrier_t start;
} shared;

/*
 * The times of each stop, in ns: in the call to stop, in the calls to stop and to resume, and until
 * every thread has run again.
 */
static struct {
    uint64_t stop[MAX_STOPS];
    uint64_t request[MAX_STOPS];
    uint64_t running[MAX_STOPS];
    size_t length;
} samples;

/* await_reports() returns once every thread has called this. */
static void report(void)
{
    if (atomic_fetch_sub(&shared.unreported, 1) == 1)
        sem_post(&shared.all_reported);
}

static void await_reports(void)
{
    while (sem_wait(&shared.all_reported) != 0) {
    }
    atomic_store(&shared.unreported, thread_count);
}

bool stop_loop_acknowledge(struct stop_loop_thread *thread, unsigned round)
{
    thread->seen_round = round;
    if (round == 0 || atomic_load(&shared.must_report)) {
        thread->ran_at = bench_now();
        report();
    }
    return round != 0;
}

/* Blocks until the next trial. The first call also reports that the thread has attached. */
static void *await_trial(void *is_first)
{
    if (is_first != NULL)
        report();
    pthread_barrier_wait(&shared.start);
    return NULL;
}

void stop_loop_run_thread(struct stop_loop_thread *thread)
{
    ops->call_native(await_trial, thread);
    while (!atomic_load(&shared.must_quit)) {
        ops->run(thread);
        ops->call_native(await_trial, NULL);
    }
}

static uint64_t count_pieces(void)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < thread_count; i++)
        sum += atomic_load_explicit(&threads[i].pieces, memory_order_relaxed);
    return sum;
}

/*
 * Stops and resumes the world once. Returns the time at which the stop began, moved forward by the
 * time between the stop and the resume, so that intervals measured from it leave that time out.
 */
static uint64_t stop_once(void)
{
    uint64_t requested = bench_now();
    ops->stop();
    uint64_t stopped = bench_now();
    uint64_t pieces = count_pieces();
    atomic_fetch_add(&shared.round, 1);
    if (count_pieces() != pieces)
        participant_die("a thread ran while the world was stopped");
    uint64_t resuming = bench_now();
    ops->resume();
    samples.request[samples.length] = stopped - requested + bench_now() - resuming;
    samples.stop[samples.length++] = stopped - requested;
    return resuming - (stopped - requested);
}

static bool should_continue(const struct participant_trial *trial)
{
    return samples.length < MIN_STOPS || (samples.length < MAX_STOPS && bench_now() < trial->end);
}

static void report_quantile(struct participant_trial *trial, const char *key, uint64_t *times,
                            const char *quantile)
{
    struct participant_trial scratch = {.reply = "done"};
    leader_report_quantiles(&scratch, times, samples.length, 1);
    participant_report(trial, key, protocol_number(scratch.reply, quantile, 0));
}

static void run_single_stops(struct participant_trial *trial)
{
    while (should_continue(trial)) {
        bench_sleep_until(bench_now() + SETTLE_NS);
        uint64_t began = stop_once();
        await_reports();
        uint64_t last = 0;
        for (unsigned i = 0; i < thread_count; i++)
            last = threads[i].ran_at > last ? threads[i].ran_at : last;
        samples.running[samples.length - 1] = last - began;
    }
    report_quantile(trial, "running", samples.running, "p50");
}

static void run_paced_stops(struct participant_trial *trial)
{
    uint64_t per_second = protocol_number(trial->command, "per_second", 1);
    atomic_store(&shared.must_report, false);
    uint64_t pieces = count_pieces();
    uint64_t begin = bench_now();
    uint64_t due = begin;
    uint64_t end = begin + trial->end - trial->start;
    while (samples.length < MIN_STOPS || (samples.length < MAX_STOPS && bench_now() < end)) {
        due += BENCH_SECOND / per_second;
        bench_sleep_until(due);
        stop_once();
    }
    uint64_t elapsed = bench_now() - begin;
    participant_report(trial, "rate", (count_pieces() - pieces) * BENCH_SECOND / elapsed);
    participant_report(trial, "stops", samples.length * BENCH_SECOND / elapsed);
}

static void stop_native_threads(const struct participant_trial *trial)
{
    uint64_t before = ops->disturbances != NULL ? ops->disturbances() : 0;
    while (should_continue(trial))
        stop_once();
    if (ops->disturbances != NULL && ops->disturbances() != before)
        participant_die("a thread in a native region was woken or signalled");
}

static void stop_busy_threads(struct participant_trial *trial)
{
    atomic_store(&shared.must_report, true);
    atomic_store(&shared.round, 1);
    pthread_barrier_wait(&shared.start);
    await_reports();
    if (participant_verb_is(trial, "paced"))
        run_paced_stops(trial);
    else
        run_single_stops(trial);
    atomic_store(&shared.round, 0);
    await_reports();
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    (void)arg;
    samples.length = 0;
    if (stay_native)
        stop_native_threads(trial);
    else
        stop_busy_threads(trial);
    report_quantile(trial, "stop", samples.stop, "p50");
    report_quantile(trial, "stop_p99", samples.stop, "p99");
    report_quantile(trial, "request", samples.request, "p50");
}

static void *run_thread(void *thread)
{
    ops->thread_main(thread);
    return NULL;
}

void stop_loop_serve(const struct stop_loop_ops *subject_ops)
{
    ops = subject_ops;
    thread_count = participant_option("threads", 1);
    stay_native = participant_option("native", 0) != 0;
    threads = bench_allocate(thread_count, sizeof *threads);
    pthread_t *ids = bench_allocate(thread_count, sizeof *ids);
    sem_init(&shared.all_reported, 0, 0);
    pthread_barrier_init(&shared.start, NULL, thread_count + 1);
    atomic_store(&shared.unreported, thread_count);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (unsigned i = 0; i < thread_count; i++) {
        threads[i].round = &shared.round;
        if (pthread_create(&ids[i], &attributes, run_thread, &threads[i]) != 0)
            participant_die("cannot start %u threads", thread_count);
    }
    pthread_attr_destroy(&attributes);
    await_reports();

    participant_serve(0, run_trial, NULL);

    atomic_store(&shared.must_quit, true);
    pthread_barrier_wait(&shared.start);
    for (unsigned i = 0; i < thread_count; i++)
        pthread_join(ids[i], NULL);
    free(ids);
    free(threads);
}
