/*
 * Uses each OpenMP construct that makes a thread wait, and prints results whose bits depend on the
 * size of the team and on the promised order, but not on timing. The loops are short, because a
 * spinning thread on a busy machine can lose a time slice at every hand-over.
 */
#include "common.h"

#include <omp.h>
#include <sched.h>
#include <stdio.h>

enum {
    VALUES = 1024,
    MAX_THREADS = 16,
    STEPS = 8
};

static double values[VALUES];

static omp_lock_t lock;
static omp_nest_lock_t nest_lock;
static int counts[4];

/* The yield lets other threads arrive while this one holds the lock, even on one CPU. */
static void increment_slowly(int *count)
{
    int old = *count;
    sched_yield();
    *count = old + 1;
}

static void *contend(void *unused)
{
    for (int step = 0; step < STEPS / 2; step++) {
        omp_set_lock(&lock);
        increment_slowly(&counts[0]);
        omp_unset_lock(&lock);
        omp_set_nest_lock(&nest_lock);
        omp_set_nest_lock(&nest_lock);
        increment_slowly(&counts[1]);
        omp_unset_nest_lock(&nest_lock);
        omp_unset_nest_lock(&nest_lock);
#pragma omp critical
        increment_slowly(&counts[2]);
#pragma omp critical(named)
        increment_slowly(&counts[3]);
    }
    return unused;
}

static void check_counts(const char *name, int threads)
{
    for (size_t index = 0; index < COUNT(counts); index++) {
        require(counts[index] == threads * (STEPS / 2), name);
        counts[index] = 0;
    }
    printf("%s %d\n", name, threads);
}

/* This must run first, because it is about the locks of a runtime that has no team yet. */
static void locks(void)
{
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest_lock);
    run_on_threads(3, contend);
    check_counts("locks of the program's threads", 3);
#pragma omp parallel
    contend(NULL);
    check_counts("locks of a team", omp_get_max_threads());
    omp_destroy_nest_lock(&nest_lock);
    omp_destroy_lock(&lock);
}

/* Each loop reads what other threads wrote in the one before, so it depends on the barrier. */
static void schedules(void)
{
    static double first[VALUES];
    static double second[VALUES];
    omp_set_schedule(omp_sched_dynamic, 5);
#pragma omp parallel
    {
#pragma omp for schedule(static)
        for (int i = 0; i < VALUES; i++)
            first[i] = values[i] / 3;
#pragma omp for schedule(static, 7)
        for (int i = 0; i < VALUES; i++)
            second[i] = first[i] + first[VALUES - 1 - i] / 3;
#pragma omp for schedule(dynamic, 3)
        for (int i = 0; i < VALUES; i++)
            first[i] = second[i] + second[VALUES - 1 - i] / 5;
#pragma omp for schedule(guided)
        for (int i = 0; i < VALUES; i++)
            second[i] = first[i] + first[VALUES - 1 - i] / 7;
#pragma omp for schedule(runtime)
        for (int i = 0; i < VALUES; i++)
            first[i] = second[i] + second[VALUES - 1 - i] / 9;
#pragma omp for schedule(auto)
        for (int i = 0; i < VALUES; i++)
            second[i] = first[i] + first[VALUES - 1 - i] / 11;
    }
    print_digest("schedules", second, sizeof second);
}

/* A runtime may combine partial sums in any order, so those of floating point are kept apart. */
static void reductions(void)
{
    double partial_sums[MAX_THREADS] = {0};
    double largest = 0;
    long sum = 0;
#pragma omp parallel for schedule(static) reduction(+ : sum) reduction(max : largest)
    for (int i = 0; i < VALUES; i++) {
        partial_sums[omp_get_thread_num()] += values[i];
        sum += (long)values[i];
        largest = values[i] > largest ? values[i] : largest;
    }
    print_digest("partial sums", partial_sums, sizeof partial_sums);
    printf("reductions %ld %a\n", sum, largest);
}

static void ordered(void)
{
    double sum = 0;
#pragma omp parallel for ordered schedule(static, 1)
    for (int i = 0; i < 2 * STEPS; i++) {
#pragma omp ordered
        sum = sum / 3 + values[i];
    }
#pragma omp parallel for ordered schedule(dynamic)
    for (int i = 0; i < 2 * STEPS; i++) {
#pragma omp ordered
        sum = sum / 3 + values[i];
    }
    printf("ordered %a\n", sum);
}

static void single_and_sections(void)
{
    double copies[MAX_THREADS] = {0};
    double parts[2] = {0};
#pragma omp parallel
    {
        double own = 0;
#pragma omp sections
        {
#pragma omp section
            parts[0] = values[0];
#pragma omp section
            parts[1] = values[1];
        }
#pragma omp single copyprivate(own)
        own = parts[0] + parts[1];
        copies[omp_get_thread_num()] = own;
    }
    print_digest("single and sections", copies, sizeof copies);
}

static void tasks(void)
{
    static double cells[STEPS];
#pragma omp parallel
#pragma omp single
    {
        for (int i = 0; i < STEPS * STEPS; i++) {
            double *from = &cells[(i * 3 + 1) % STEPS];
            double *to = &cells[i % STEPS];
#pragma omp task depend(in : from[0]) depend(inout : to[0])
            *to = *to / 3 + *from + values[i];
        }
#pragma omp taskwait
#pragma omp taskloop grainsize(1)
        for (int i = 0; i < STEPS; i++) /* NOLINT(clang-diagnostic-*): clang's own conversions */
            cells[i] /= 7;
    }
    print_digest("tasks", cells, sizeof cells);
}

static void nested_teams(void)
{
    double cells[2][2] = {{0}};
    double sums[2][2] = {{0}};
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        int outer = omp_get_thread_num();
#pragma omp parallel num_threads(2)
        {
            int inner = omp_get_thread_num();
            require(omp_get_active_level() == 2, "nested teams");
            cells[outer][inner] = values[2 * outer + inner];
#pragma omp barrier
            sums[outer][inner] = cells[outer][inner] + cells[outer][1 - inner] / 3;
        }
    }
    print_digest("nested teams", sums, sizeof sums);
}

/* The other threads wait at a barrier that thread 0 never reaches. */
static void cancellation(void)
{
    int passed = 0;
    int found = -1;
    require(omp_get_cancellation(), "OMP_CANCELLATION is not set");
#pragma omp parallel shared(passed)
    {
        if (omp_get_thread_num() == 0) {
            sched_yield();
#pragma omp cancel parallel
        }
#pragma omp barrier
#pragma omp atomic
        passed++;
    }
#pragma omp parallel shared(found)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < VALUES; i++) {
            if (i == STEPS) {
                found = i;
#pragma omp cancel for
            }
#pragma omp cancellation point for
        }
#pragma omp barrier
    }
    printf("cancellation %d %d\n", passed, found);
}

static void doacross(void)
{
    static double grid[STEPS][STEPS];
#pragma omp parallel for ordered(2) schedule(static, 1)
    for (int i = 1; i < STEPS; i++) {
        for (int j = 1; j < STEPS; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
            grid[i][j] = grid[i - 1][j] / 3 + grid[i][j - 1] + values[i * STEPS + j];
#pragma omp ordered depend(source)
        }
    }
    print_digest("doacross", grid, sizeof grid);
}

int main(void)
{
    fill(values, VALUES, 1);
    locks();
    require(omp_get_max_threads() <= MAX_THREADS, "too many threads");
    schedules();
    reductions();
    ordered();
    single_and_sections();
    tasks();
    nested_teams();
    doacross();
    cancellation();
    puts("done");
    return 0;
}
