/*
 * In a "single" turn every thread is running when a stop begins. In a "paced" one the stops come at
 * `per_second=`, whatever the threads have got to.
 */
#include "harness/participant/stop_loop.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

/* After the last thread has run again, so that its report is no part of the next stop. */
#define SETTLE_NS (200 * BENCH_US)

enum {
    LEAST_STOPS = 3,
    MOST_STOPS = 4096,
    STACK_BYTES = 256 * 1024
};

static const struct stops_world *world;
static struct stops_thread *threads;
static unsigned count;
static bool stay_native;

static struct {
    alignas(BENCH_LINE_BYTES) atomic_uint round;
    alignas(BENCH_LINE_BYTES) atomic_uint unheard; /* threads that are still to report */
    atomic_bool must_report;
    atomic_bool must_quit;
    sem_t all_heard;
    pthread_barrier_t start;
} shared;

/* Each stop's times, in ns. */
static struct {
    uint64_t stop[MOST_STOPS];
    uint64_t request[MOST_STOPS];
    uint64_t running[MOST_STOPS];
    size_t count;
} samples;

static void report(void)
{
    if (atomic_fetch_sub(&shared.unheard, 1) == 1)
        sem_post(&shared.all_heard);
}

static void await_reports(void)
{
    while (sem_wait(&shared.all_heard) != 0) {
    }
    atomic_store(&shared.unheard, count);
}

bool stops_note_round(struct stops_thread *thread, unsigned round)
{
    thread->seen_round = round;
    if (round == 0 || atomic_load(&shared.must_report)) {
        thread->ran_at = bench_now();
        report();
    }
    return round != 0;
}

static void *await_turn(void *is_first)
{
    if (is_first != NULL)
        report();
    pthread_barrier_wait(&shared.start);
    return NULL;
}

void stops_live(struct stops_thread *thread)
{
    world->natively(await_turn, thread);
    while (!atomic_load(&shared.must_quit)) {
        world->run(thread);
        world->natively(await_turn, NULL);
    }
}

static uint64_t count_pieces(void)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += atomic_load_explicit(&threads[i].pieces, memory_order_relaxed);
    return sum;
}

/* Returns when it began, less the time between the stop and the resume. */
static uint64_t stop_once(void)
{
    uint64_t asked = bench_now();
    world->stop();
    uint64_t stopped = bench_now();
    uint64_t pieces = count_pieces();
    atomic_fetch_add(&shared.round, 1);
    if (count_pieces() != pieces)
        party_die("a thread ran while the world was stopped");
    uint64_t resuming = bench_now();
    world->resume();
    samples.request[samples.count] = stopped - asked + bench_now() - resuming;
    samples.stop[samples.count++] = stopped - asked;
    return resuming - (stopped - asked);
}

static bool goes_on(const struct party_turn *turn)
{
    return samples.count < LEAST_STOPS || (samples.count < MOST_STOPS && bench_now() < turn->end);
}

static void report_quantile(struct party_turn *turn, const char *key, uint64_t *times,
                            const char *quantile)
{
    struct party_turn scratch = {.reply = "done"};
    party_report_quantiles(&scratch, times, samples.count, 1);
    party_report(turn, key, words_number(scratch.reply, quantile, 0));
}

static void stop_singly(struct party_turn *turn)
{
    while (goes_on(turn)) {
        bench_sleep_until(bench_now() + SETTLE_NS);
        uint64_t began = stop_once();
        await_reports();
        uint64_t last = 0;
        for (unsigned i = 0; i < count; i++)
            last = threads[i].ran_at > last ? threads[i].ran_at : last;
        samples.running[samples.count - 1] = last - began;
    }
    report_quantile(turn, "running", samples.running, "p50");
}

static void stop_at_a_pace(struct party_turn *turn)
{
    uint64_t per_second = words_number(turn->command, "per_second", 1);
    atomic_store(&shared.must_report, false);
    uint64_t pieces = count_pieces();
    uint64_t begin = bench_now();
    uint64_t due = begin;
    uint64_t end = begin + turn->end - turn->start;
    while (samples.count < LEAST_STOPS || (samples.count < MOST_STOPS && bench_now() < end)) {
        due += BENCH_SECOND / per_second;
        bench_sleep_until(due);
        stop_once();
    }
    uint64_t elapsed = bench_now() - begin;
    party_report(turn, "rate", (count_pieces() - pieces) * BENCH_SECOND / elapsed);
    party_report(turn, "stops", samples.count * BENCH_SECOND / elapsed);
}

static void stop_native_threads(const struct party_turn *turn)
{
    uint64_t before = world->disturbances != NULL ? world->disturbances() : 0;
    while (goes_on(turn))
        stop_once();
    if (world->disturbances != NULL && world->disturbances() != before)
        party_die("a thread in a native region was woken or signalled");
}

static void stop_busy_threads(struct party_turn *turn)
{
    atomic_store(&shared.must_report, true);
    atomic_store(&shared.round, 1);
    pthread_barrier_wait(&shared.start);
    await_reports();
    if (party_turn_is(turn, "paced"))
        stop_at_a_pace(turn);
    else
        stop_singly(turn);
    atomic_store(&shared.round, 0);
    await_reports();
}

static void play(struct party_turn *turn, void *arg)
{
    (void)arg;
    samples.count = 0;
    if (stay_native)
        stop_native_threads(turn);
    else
        stop_busy_threads(turn);
    report_quantile(turn, "stop", samples.stop, "p50");
    report_quantile(turn, "stop_p99", samples.stop, "p99");
    report_quantile(turn, "request", samples.request, "p50");
}

static void *run_thread(void *thread)
{
    world->live(thread);
    return NULL;
}

void stops_serve(const struct stops_world *subject)
{
    world = subject;
    count = party_option("threads", 1);
    stay_native = party_option("native", 0) != 0;
    threads = bench_allocate(count, sizeof *threads);
    pthread_t *ids = bench_allocate(count, sizeof *ids);
    sem_init(&shared.all_heard, 0, 0);
    pthread_barrier_init(&shared.start, NULL, count + 1);
    atomic_store(&shared.unheard, count);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (unsigned i = 0; i < count; i++) {
        threads[i].round = &shared.round;
        if (pthread_create(&ids[i], &attributes, run_thread, &threads[i]) != 0)
            party_die("cannot start %u threads", count);
    }
    pthread_attr_destroy(&attributes);
    await_reports();

    party_serve(0, play, NULL);

    atomic_store(&shared.must_quit, true);
    pthread_barrier_wait(&shared.start);
    for (unsigned i = 0; i < count; i++)
        pthread_join(ids[i], NULL);
    free(ids);
    free(threads);
}
