/*
 * A process with an application thread and background work. The option `threads` selects what runs
 * that work: lull's "pool", or "plain", "nice" or "idle" threads of the process's own.
 */
#include "harness/participant/participant.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/lull.h>

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    /* A piece of work takes about 50 us. A task takes 1 ms, unless `pieces` changes its length. */
    STEPS_PER_PIECE = 80000,
    TASK_PIECES = 20,
    /* The background tasks are of two kinds, and `pieces` changes the length of the first only. */
    KINDS = 2,
    SLEEPER_STACK_BYTES = 256 * 1024,
    EMPTY_BATCH = 1024
};

/* A "waking" application does 1 ms of work this often. */
#define WAKE_INTERVAL_NS (50 * BENCH_MS)
/* The option `sleepers` adds threads that each wake this often and do one piece of work. */
#define SLEEPER_INTERVAL_NS BENCH_SECOND

static struct {
    lull_pool *pool;
    unsigned workers;
    unsigned first_kind_pieces;
    atomic_bool is_running;
    _Atomic uint64_t pieces;
    _Atomic uint64_t tasks;
} background;

static bool is_running(void)
{
    return atomic_load_explicit(&background.is_running, memory_order_relaxed);
}

static void do_piece(void)
{
    bench_work(STEPS_PER_PIECE);
    atomic_fetch_add_explicit(&background.pieces, 1, memory_order_relaxed);
}

static void submit_endless(void);

/* A background task that submits its own successor, so the pool never runs out of work. */
static void run_endless(lull_task *task, void *pieces)
{
    for (uintptr_t piece = 0; piece < (uintptr_t)pieces && is_running(); piece++) {
        do_piece();
        lull_task_checkpoint(task);
    }
    if (is_running()) {
        submit_endless();
    }
}

static void submit_endless(void)
{
    bool is_first = atomic_fetch_add_explicit(&background.tasks, 1, memory_order_relaxed) % KINDS;
    uintptr_t pieces = is_first ? background.first_kind_pieces : TASK_PIECES;
    lull_task_options options = {.size = sizeof options,
                                 .run = run_endless,
                                 .arg = (void *)pieces, /* NOLINT(performance-no-int-to-ptr) */
                                 .kind = is_first ? "compile" : "sweep"};
    must_succeed(lull_pool_submit(background.pool, &options, NULL));
}

static void set_priority(void)
{
    int error = 0;
    if (participant_option_is("threads", "nice")) {
        error = setpriority(PRIO_PROCESS, 0, 19) == 0 ? 0 : errno;
    } else if (participant_option_is("threads", "idle")) {
        error = pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
    }
    if (error != 0) {
        participant_die("cannot lower a thread's priority: %s", strerror(error));
    }
}

static void *run_plain_worker(void *arg)
{
    set_priority();
    while (is_running()) {
        do_piece();
    }
    return arg;
}

static pthread_t *start_threads(unsigned count, void *(*run)(void *arg), size_t stack_bytes)
{
    pthread_t *threads = bench_allocate(count + 1, sizeof *threads);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes != 0) {
        pthread_attr_setstacksize(&attributes, stack_bytes);
    }
    for (unsigned index = 0; index < count; index++) {
        int error = pthread_create(&threads[index], &attributes, run, NULL);
        if (error != 0) {
            participant_die("cannot start a thread: %s", strerror(error));
        }
    }
    pthread_attr_destroy(&attributes);
    return threads;
}

static void join_threads(pthread_t *threads, unsigned count)
{
    for (unsigned index = 0; index < count; index++) {
        pthread_join(threads[index], NULL);
    }
    free(threads);
}

static pthread_t *start_background(void)
{
    atomic_store_explicit(&background.is_running, true, memory_order_relaxed);
    if (background.pool == NULL) {
        return start_threads(background.workers, run_plain_worker, 0);
    }
    for (unsigned index = 0; index < 2 * background.workers; index++) {
        submit_endless();
    }
    return NULL;
}

static void stop_background(pthread_t *threads)
{
    atomic_store_explicit(&background.is_running, false, memory_order_relaxed);
    if (background.pool == NULL) {
        join_threads(threads, background.workers);
    } else {
        must_succeed(lull_pool_drain(background.pool, LULL_FOREVER));
    }
}

static void run_application(const struct participant_trial *trial)
{
    if (protocol_matches(trial->command, "application", "busy")) {
        while (bench_now() < trial->end) {
            bench_work(STEPS_PER_PIECE);
        }
    } else if (protocol_matches(trial->command, "application", "waking")) {
        for (uint64_t time = trial->start; time < trial->end; time += WAKE_INTERVAL_NS) {
            bench_sleep_until(time);
            bench_work((uint64_t)TASK_PIECES * STEPS_PER_PIECE);
        }
    }
    bench_sleep_until(trial->end);
}

static uint64_t read_sampling(void)
{
    return background.pool != NULL ? lull_pool_counter_read(background.pool, LULL_POOL_SAMPLING_NS)
                                   : 0;
}

/*
 * Measures how the application and the background work share the CPUs. The whole trial counts,
 * including the time that the pool needs to adapt to the load.
 */
static void run_share_trial(struct participant_trial *trial)
{
    uint64_t process_ns = bench_clock(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t application_ns = bench_clock(CLOCK_THREAD_CPUTIME_ID);
    uint64_t sampling_ns = read_sampling();
    atomic_store_explicit(&background.pieces, 0, memory_order_relaxed);
    uint64_t begin = bench_now();
    pthread_t *threads = start_background();
    run_application(trial);
    application_ns = bench_clock(CLOCK_THREAD_CPUTIME_ID) - application_ns;
    participant_report(trial, "process", bench_clock(CLOCK_PROCESS_CPUTIME_ID) - process_ns);
    participant_report(trial, "application", application_ns);
    participant_report(trial, "pieces",
                       atomic_load_explicit(&background.pieces, memory_order_relaxed));
    participant_report(trial, "begin", begin);
    participant_report(trial, "finish", bench_now());
    participant_report(trial, "sampling", read_sampling() - sampling_ns);
    stop_background(threads);
}

static void run_awaited(lull_task *task, void *done)
{
    for (unsigned piece = 0; piece < background.first_kind_pieces; piece++) {
        bench_work(STEPS_PER_PIECE);
        if (task != NULL) {
            lull_task_checkpoint(task);
        }
    }
    ++*(uint64_t *)done;
}

static void *run_awaited_on_thread(void *done)
{
    set_priority();
    run_awaited(NULL, done);
    return NULL;
}

static void await_one(uint64_t *done)
{
    if (participant_option_is("awaited", "itself")) {
        run_awaited(NULL, done);
    } else if (background.pool != NULL) {
        lull_task *task = NULL;
        lull_task_options options = {.size = sizeof options, .run = run_awaited, .arg = done};
        must_succeed(lull_pool_submit(background.pool, &options, &task));
        must_succeed(lull_task_wait(task, LULL_FOREVER));
        lull_task_release(task);
    } else {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_awaited_on_thread, done) != 0) {
            participant_die("cannot start a thread");
        }
        pthread_join(thread, NULL);
    }
}

/* Runs one task at a time beside the background work, and waits for each to finish. */
static void run_await_trial(struct participant_trial *trial)
{
    pthread_t *threads = start_background();
    uint64_t done = 0;
    uint64_t rounds = 0;
    participant_report(trial, "begin", bench_now());
    do {
        await_one(&done);
        rounds++;
    } while (bench_now() < trial->end);
    participant_report(trial, "finish", bench_now());
    participant_report(trial, "operations", rounds);
    stop_background(threads);
    if (done != rounds) {
        participant_die("%" PRIu64 " tasks ran in %" PRIu64 " waits", done, rounds);
    }
}

static void run_empty(lull_task *task, void *arg)
{
    (void)task;
    (void)arg;
}

/* Submits empty tasks as fast as the pool accepts them. */
static void run_empty_trial(struct participant_trial *trial)
{
    lull_pool *pool = background.pool;
    const lull_task_options options = {
        .size = sizeof options, .run = run_empty, .kind = "empty", .name = "nothing"};
    uint64_t before = lull_pool_counter_read(pool, LULL_POOL_COMPLETED);
    uint64_t submitted = 0;
    participant_report(trial, "begin", bench_now());
    do {
        for (unsigned index = 0; index < EMPTY_BATCH; index++) {
            int result = lull_pool_submit(pool, &options, NULL);
            submitted += result == 0;
            must_succeed(result == -EAGAIN ? lull_pool_wait_for_room(pool, LULL_FOREVER) : result);
        }
    } while (bench_now() < trial->end);
    must_succeed(lull_pool_drain(pool, LULL_FOREVER));
    participant_report(trial, "finish", bench_now());
    participant_report(trial, "operations", submitted);
    if (lull_pool_counter_read(pool, LULL_POOL_COMPLETED) - before != submitted) {
        participant_die("the pool did not run each task once");
    }
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    (void)arg;
    if (participant_verb_is(trial, "share")) {
        run_share_trial(trial);
    } else if (participant_verb_is(trial, "await")) {
        run_await_trial(trial);
    } else {
        run_empty_trial(trial);
    }
}

static atomic_bool sleepers_must_exit;

static void *run_sleeper(void *arg)
{
    static atomic_uint started;
    uint64_t number = atomic_fetch_add_explicit(&started, 1, memory_order_relaxed);
    uint64_t time = bench_now() + number * SLEEPER_INTERVAL_NS / participant_option("sleepers", 1);
    for (; !atomic_load_explicit(&sleepers_must_exit, memory_order_relaxed);
         time += SLEEPER_INTERVAL_NS) {
        bench_work(STEPS_PER_PIECE);
        bench_sleep_until(time);
    }
    return arg;
}

void serve_pool(void)
{
    background.workers = participant_option("workers", lull_usable_cpus());
    background.first_kind_pieces = participant_option("pieces", TASK_PIECES);
    if (participant_option_is("threads", "pool")) {
        lull_pool_options options = {
            .size = sizeof options,
            .max_workers = participant_option("workers", 0),
            .flags = participant_option_is("awaited", "worker") ? LULL_POOL_WORKERS_ONLY : 0};
        must_succeed(lull_pool_create(&options, &background.pool));
    }
    unsigned sleeper_count = participant_option("sleepers", 0);
    pthread_t *sleepers = start_threads(sleeper_count, run_sleeper, SLEEPER_STACK_BYTES);
    participant_serve(participant_option("rank", 0), run_trial, NULL);
    atomic_store_explicit(&sleepers_must_exit, true, memory_order_relaxed);
    join_threads(sleepers, sleeper_count);
    must_succeed(lull_pool_destroy(background.pool));
}
