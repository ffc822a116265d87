/*
 * Measures how quickly a background thread answers requests. Participant 0 sends a request now and
 * then, while participant 1 computes for the whole trial and calls no library. A third thread
 * answers: either the job's progress thread or, in the baseline, a thread that sleeps on a futex.
 *
 * With `busy=1`, participant 0 of a job sends requests without pausing, and participant 1 waits in
 * the engine. That case cannot use channel.h, whose handler must run on the waiting thread.
 * `thread=0` leaves out the progress threads.
 */
#include "harness/participant/leader.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/job.h>

#include <linux/futex.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    HANDLER_REQUEST,
    HANDLER_REPLY
};

enum {
    /*
     * The pause between requests is several times the longest spin, so the responder is asleep
     * again.
     */
    PAUSE_US = 500,
    /* This bit of a request's number marks the last request of the trial. */
    IS_LAST = 1,
    MAX_REQUESTS = 4096,
    STEPS_PER_CLOCK_READ = 1000
};

static struct {
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint32_t request;
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint32_t reply;
    alignas(BENCH_CACHE_LINE_BYTES) uint32_t last_request;
    atomic_bool is_over;
    void (*round_trip)(void);
    lull_job *job;
} state;

static void compute_until(uint64_t end)
{
    while (bench_now() < end)
        bench_work(STEPS_PER_CLOCK_READ);
}

static void time_requests(struct participant_trial *trial, void *arg)
{
    (void)arg;
    uint64_t *samples = bench_allocate(MAX_REQUESTS, sizeof *samples);
    size_t count = 0;
    uint64_t sum = 0;
    do {
        compute_until(bench_now() + PAUSE_US * BENCH_US);
        state.last_request += 2;
        uint64_t start = bench_now();
        state.round_trip();
        samples[count] = bench_now() - start;
        sum += samples[count++];
    } while (count < MAX_REQUESTS && bench_now() + 2 * PAUSE_US * BENCH_US < trial->end);
    participant_report(trial, "mean", sum / count);
    leader_report_quantiles(trial, samples, count, 1);
    free(samples);
}

static void compute(struct participant_trial *trial, void *arg)
{
    (void)arg;
    compute_until(trial->end);
}

static void serve(unsigned index)
{
    participant_serve(index, index == 0 ? time_requests : compute, NULL);
}

/* The number is the whole message, so a relaxed load is enough. */
static bool has_reply(void *arg)
{
    (void)arg;
    return atomic_load_explicit(&state.reply, memory_order_relaxed) == state.last_request;
}

static uint32_t number_in(const lull_message *message)
{
    uint32_t number = 0;
    memcpy(&number, message->data, sizeof number);
    return number;
}

static void on_request(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    must_succeed(lull_reply(message, HANDLER_REPLY, message->data, message->size, 0));
    if (number_in(message) & IS_LAST)
        atomic_store_explicit(&state.is_over, true, memory_order_relaxed);
}

static void on_reply(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    atomic_store_explicit(&state.reply, number_in(message), memory_order_relaxed);
}

static void round_trip_to_rank(void)
{
    must_succeed(lull_send(state.job, 1, HANDLER_REQUEST, &state.last_request,
                           sizeof state.last_request, 0, LULL_FOREVER));
    must_succeed(lull_progress_until(lull_job_engine(state.job), has_reply, NULL, LULL_FOREVER));
}

static void busy_round(void *arg, bool last)
{
    (void)arg;
    state.last_request = ((state.last_request | IS_LAST) + 1) | last;
    round_trip_to_rank();
}

static bool is_over(void *arg)
{
    (void)arg;
    return atomic_load_explicit(&state.is_over, memory_order_relaxed);
}

static void run_busy_trial(struct participant_trial *trial, void *arg)
{
    if (lull_job_rank(state.job) == 0) {
        leader_run(trial, busy_round, arg, 2);
        return;
    }
    must_succeed(lull_progress_until(lull_job_engine(state.job), is_over, NULL, LULL_FOREVER));
    atomic_store_explicit(&state.is_over, false, memory_order_relaxed);
}

void serve_job_requests(void)
{
    static const lull_handler_fn HANDLERS[] = {
        [HANDLER_REQUEST] = on_request, [HANDLER_REPLY] = on_reply};
    lull_job_options options = {
        .size = sizeof options, .handlers = HANDLERS, .handler_count = BENCH_COUNT(HANDLERS)};
    must_succeed(lull_job_join(&options, LULL_FOREVER, &state.job));
    state.round_trip = round_trip_to_rank;
    int rank = lull_job_rank(state.job);
    bool is_busy = participant_option("busy", 0);
    if (participant_option("thread", 1) && (is_busy || rank != 0))
        must_succeed(lull_progress_thread_start(lull_job_engine(state.job), NULL));
    if (is_busy)
        participant_serve((unsigned)rank, run_busy_trial, NULL);
    else
        serve((unsigned)rank);
    must_succeed(lull_job_leave(state.job, LULL_FOREVER));
}

static void wake_responder(uint32_t number)
{
    atomic_store_explicit(&state.request, number, memory_order_relaxed);
    syscall(SYS_futex, &state.request, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void *respond_from_futex(void *arg)
{
    for (uint32_t seen = 0; seen != UINT32_MAX;) {
        syscall(SYS_futex, &state.request, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
        seen = atomic_load_explicit(&state.request, memory_order_relaxed);
        atomic_store_explicit(&state.reply, seen, memory_order_relaxed);
    }
    return arg;
}

static void round_trip_to_thread(void)
{
    wake_responder(state.last_request);
    while (!has_reply(NULL)) {
    }
}

void serve_futex_requests(void)
{
    pthread_t responder;
    if (pthread_create(&responder, NULL, respond_from_futex, NULL) != 0)
        participant_die("cannot start a thread");
    state.round_trip = round_trip_to_thread;
    participant_run_threads(serve);
    wake_responder(UINT32_MAX);
    pthread_join(responder, NULL);
}
