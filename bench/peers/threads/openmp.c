/*
 * Small OpenMP programs, one for each way in which a team waits. gcc builds this file for libgomp,
 * and clang for libomp. Each round checks that every thread or task did its part.
 */
#include "peers/threads/small.h"

#include <omp.h>
#include <stdatomic.h>

enum {
    /* In `imbalance`, one thread has this many times the work of each other one. */
    IMBALANCE_FACTOR = 8,
    LOCKS_PER_THREAD = 16,
    /* In `locks`, a thread works this many times longer without the lock than with it. */
    UNLOCKED_FACTOR = 4,
    TASKS_PER_THREAD = 16
};

static unsigned team_size;

static void check_count(const char *what, unsigned count, unsigned expected)
{
    if (count != expected)
        participant_die("there were %u %s instead of %u", count, what, expected);
}

static void run_empty_region(const struct small_load *load)
{
    (void)load;
#pragma omp parallel
    {
        /* The compiler would remove a region that has no statement. */
        __asm__ volatile("");
    }
}

static void run_loop(const struct small_load *load)
{
    unsigned count = 0;
#pragma omp parallel for schedule(static) reduction(+ : count)
    for (unsigned i = 0; i < team_size; i++) {
        small_work(load->work_ns);
        count++;
    }
    check_count("iterations", count, team_size);
}

/* The threads take turns at being the slow one, so that both the main thread and workers wait. */
static void run_imbalance(const struct small_load *load)
{
    static unsigned slow;
    slow = (slow + 1) % team_size;
    unsigned count = 0;
#pragma omp parallel for schedule(static) reduction(+ : count)
    for (unsigned i = 0; i < team_size; i++) {
        small_work(i == slow ? load->work_ns : load->work_ns / IMBALANCE_FACTOR);
        count++;
    }
    check_count("iterations", count, team_size);
}

static omp_lock_t lock;

static void run_locks(const struct small_load *load)
{
    unsigned count = 0;
#pragma omp parallel
    for (unsigned i = 0; i < LOCKS_PER_THREAD; i++) {
        small_work(load->work_ns);
        omp_set_lock(&lock);
        unsigned before = count;
        small_work(load->work_ns / UNLOCKED_FACTOR);
        count = before + 1;
        omp_unset_lock(&lock);
    }
    check_count("increments", count, team_size * LOCKS_PER_THREAD);
}

static void run_tasks(const struct small_load *load)
{
    unsigned count = 0;
#pragma omp parallel
#pragma omp single
    for (unsigned i = 0; i < team_size * TASKS_PER_THREAD; i++) {
#pragma omp task shared(count)
        {
            small_work(load->work_ns);
#pragma omp atomic
            count++;
        }
    }
    check_count("tasks", count, team_size * TASKS_PER_THREAD);
}

/* The number of the trial's last barrier, or 0 until the main thread is about to enter it. */
static _Atomic uint64_t last_barrier;

static void wait_at_barrier(void)
{
#pragma omp barrier
}

static void lead_barrier(void *arg, bool last)
{
    uint64_t *number = arg;
    ++*number;
    if (last)
        atomic_store_explicit(&last_barrier, *number, memory_order_relaxed);
    wait_at_barrier();
}

/* The whole trial is one parallel region, in which a round is one barrier. */
static void run_barriers(struct participant_trial *trial, const struct small_pattern *pattern,
                         const struct small_load *load)
{
    (void)pattern;
    (void)load;
    atomic_store_explicit(&last_barrier, 0, memory_order_relaxed);
#pragma omp parallel
    {
        uint64_t number = 0;
        if (omp_get_thread_num() == 0) {
            leader_run(trial, lead_barrier, &number, 1);
        } else {
            do {
                wait_at_barrier();
            } while (++number != atomic_load_explicit(&last_barrier, memory_order_relaxed));
        }
    }
}

int main(int argc, char **argv)
{
    static const struct small_pattern PATTERNS[] = {{"empty", .round = run_empty_region},
                                                    {"barrier", .run = run_barriers},
                                                    {"loop", .round = run_loop},
                                                    {"imbalance", .round = run_imbalance},
                                                    {"locks", .round = run_locks},
                                                    {"tasks", .round = run_tasks},
                                                    {0}};
    participant_init(argc, argv);
    team_size = participant_option("team", 1);
    omp_init_lock(&lock);
    /* This region also creates the workers, so that the harness can place them. */
    unsigned count = 0;
#pragma omp parallel reduction(+ : count)
    count++;
    check_count("threads", count, team_size);
    small_serve(PATTERNS);
    omp_destroy_lock(&lock);
    return 0;
}
