/* A process with an application thread and background work, in lull's pool or on plain threads. */
#include "harness/participant/participant.h"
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
    /* A piece takes about 50 us, and a task 1 ms unless `pieces=` says otherwise. */
    STEPS_A_PIECE = 80000,
    TASK_PIECES = 20,
    /* The endless work is of two kinds, and only the first changes its length. */
    KINDS = 2,
    SLEEPER_STACK_BYTES = 256 * 1024,
    EMPTY_BATCH = 1024
};

#define WAKE_INTERVAL_NS (50 * BENCH_MS)
/* Each of the many threads wakes this often, and does one piece of work. */
#define SLEEPER_INTERVAL_NS BENCH_SECOND

static struct {
    lull_pool *pool;
    unsigned workers;
    unsigned first_kind_pieces;
    atomic_bool is_on;
    _Atomic uint64_t pieces;
    _Atomic uint64_t tasks;
} background;

static bool is_on(void)
{
    return atomic_load_explicit(&background.is_on, memory_order_relaxed);
}

static void do_piece(void)
{
    bench_work(STEPS_A_PIECE);
    atomic_fetch_add_explicit(&background.pieces, 1, memory_order_relaxed);
}

static void submit_endless(void);

static void run_endless(lull_task *task, void *pieces)
{
    for (uintptr_t piece = 0; piece < (uintptr_t)pieces && is_on(); piece++) {
        do_piece();
        lull_task_checkpoint(task);
    }
    if (is_on()) {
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
    subjects_check(lull_pool_submit(background.pool, &options, NULL));
}

static void take_priority(void)
{
    int error = 0;
    if (party_option_is("threads", "nice")) {
        error = setpriority(PRIO_PROCESS, 0, 19) == 0 ? 0 : errno;
    } else if (party_option_is("threads", "idle")) {
        error = pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
    }
    if (error != 0) {
        party_die("cannot lower a thread's priority: %s", strerror(error));
    }
}

static void *run_plain(void *arg)
{
    take_priority();
    while (is_on()) {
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
            party_die("cannot start a thread: %s", strerror(error));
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
    atomic_store_explicit(&background.is_on, true, memory_order_relaxed);
    if (background.pool == NULL) {
        return start_threads(background.workers, run_plain, 0);
    }
    for (unsigned index = 0; index < 2 * background.workers; index++) {
        submit_endless();
    }
    return NULL;
}

static void stop_background(pthread_t *threads)
{
    atomic_store_explicit(&background.is_on, false, memory_order_relaxed);
    if (background.pool == NULL) {
        join_threads(threads, background.workers);
    } else {
        subjects_check(lull_pool_drain(background.pool, LULL_FOREVER));
    }
}

static void play_application(const struct party_turn *turn)
{
    if (words_say(turn->command, "application", "busy")) {
        while (bench_now() < turn->end) {
            bench_work(STEPS_A_PIECE);
        }
    } else if (words_say(turn->command, "application", "waking")) {
        for (uint64_t time = turn->start; time < turn->end; time += WAKE_INTERVAL_NS) {
            bench_sleep_until(time);
            bench_work((uint64_t)TASK_PIECES * STEPS_A_PIECE);
        }
    }
    bench_sleep_until(turn->end);
}

static uint64_t read_sampling(void)
{
    return background.pool != NULL ? lull_pool_counter_read(background.pool, LULL_POOL_SAMPLING_NS)
                                   : 0;
}

/* The whole turn counts, with the time that the pool takes to find out what is going on. */
static void play_share(struct party_turn *turn)
{
    uint64_t process_ns = bench_clock(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t own_ns = bench_clock(CLOCK_THREAD_CPUTIME_ID);
    uint64_t sampling_ns = read_sampling();
    atomic_store_explicit(&background.pieces, 0, memory_order_relaxed);
    uint64_t begin = bench_now();
    pthread_t *threads = start_background();
    play_application(turn);
    own_ns = bench_clock(CLOCK_THREAD_CPUTIME_ID) - own_ns;
    party_report(turn, "process", bench_clock(CLOCK_PROCESS_CPUTIME_ID) - process_ns);
    party_report(turn, "application", own_ns);
    party_report(turn, "pieces", atomic_load_explicit(&background.pieces, memory_order_relaxed));
    party_report(turn, "begin", begin);
    party_report(turn, "finish", bench_now());
    party_report(turn, "sampling", read_sampling() - sampling_ns);
    stop_background(threads);
}

static void run_awaited(lull_task *task, void *done)
{
    for (unsigned piece = 0; piece < background.first_kind_pieces; piece++) {
        bench_work(STEPS_A_PIECE);
        if (task != NULL) {
            lull_task_checkpoint(task);
        }
    }
    ++*(uint64_t *)done;
}

static void *run_awaited_plainly(void *done)
{
    take_priority();
    run_awaited(NULL, done);
    return NULL;
}

static void await_one(uint64_t *done)
{
    if (party_option_is("awaited", "itself")) {
        run_awaited(NULL, done);
    } else if (background.pool != NULL) {
        lull_task *task = NULL;
        lull_task_options options = {.size = sizeof options, .run = run_awaited, .arg = done};
        subjects_check(lull_pool_submit(background.pool, &options, &task));
        subjects_check(lull_task_wait(task, LULL_FOREVER));
        lull_task_release(task);
    } else {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_awaited_plainly, done) != 0) {
            party_die("cannot start a thread");
        }
        pthread_join(thread, NULL);
    }
}

static void play_await(struct party_turn *turn)
{
    pthread_t *threads = start_background();
    uint64_t done = 0;
    uint64_t rounds = 0;
    party_report(turn, "begin", bench_now());
    do {
        await_one(&done);
        rounds++;
    } while (bench_now() < turn->end);
    party_report(turn, "finish", bench_now());
    party_report(turn, "operations", rounds);
    stop_background(threads);
    if (done != rounds) {
        party_die("%" PRIu64 " tasks ran in %" PRIu64 " waits", done, rounds);
    }
}

static void run_empty(lull_task *task, void *arg)
{
    (void)task;
    (void)arg;
}

static void play_empty(struct party_turn *turn)
{
    lull_pool *pool = background.pool;
    const lull_task_options options = {
        .size = sizeof options, .run = run_empty, .kind = "empty", .name = "nothing"};
    uint64_t before = lull_pool_counter_read(pool, LULL_POOL_COMPLETED);
    uint64_t submitted = 0;
    party_report(turn, "begin", bench_now());
    do {
        for (unsigned index = 0; index < EMPTY_BATCH; index++) {
            int result = lull_pool_submit(pool, &options, NULL);
            submitted += result == 0;
            subjects_check(result == -EAGAIN ? lull_pool_wait_for_room(pool, LULL_FOREVER)
                                             : result);
        }
    } while (bench_now() < turn->end);
    subjects_check(lull_pool_drain(pool, LULL_FOREVER));
    party_report(turn, "finish", bench_now());
    party_report(turn, "operations", submitted);
    if (lull_pool_counter_read(pool, LULL_POOL_COMPLETED) - before != submitted) {
        party_die("the pool did not run each task once");
    }
}

static void play(struct party_turn *turn, void *arg)
{
    (void)arg;
    if (party_turn_is(turn, "share")) {
        play_share(turn);
    } else if (party_turn_is(turn, "await")) {
        play_await(turn);
    } else {
        play_empty(turn);
    }
}

static atomic_bool sleepers_end;

static void *run_sleeper(void *arg)
{
    static atomic_uint started;
    uint64_t number = atomic_fetch_add_explicit(&started, 1, memory_order_relaxed);
    uint64_t time = bench_now() + number * SLEEPER_INTERVAL_NS / party_option("sleepers", 1);
    for (; !atomic_load_explicit(&sleepers_end, memory_order_relaxed);
         time += SLEEPER_INTERVAL_NS) {
        bench_work(STEPS_A_PIECE);
        bench_sleep_until(time);
    }
    return arg;
}

void serve_pool(void)
{
    background.workers = party_option("workers", lull_usable_cpus());
    background.first_kind_pieces = party_option("pieces", TASK_PIECES);
    if (party_option_is("threads", "pool")) {
        lull_pool_options options = {
            .size = sizeof options,
            .max_workers = party_option("workers", 0),
            .flags = party_option_is("awaited", "worker") ? LULL_POOL_WORKERS_ONLY : 0};
        subjects_check(lull_pool_create(&options, &background.pool));
    }
    unsigned sleeper_count = party_option("sleepers", 0);
    pthread_t *sleepers = start_threads(sleeper_count, run_sleeper, SLEEPER_STACK_BYTES);
    party_serve(party_option("rank", 0), play, NULL);
    atomic_store_explicit(&sleepers_end, true, memory_order_relaxed);
    join_threads(sleepers, sleeper_count);
    subjects_check(lull_pool_destroy(background.pool));
}
