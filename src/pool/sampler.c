/* Measures the application's CPU time and waiting time. See sampler.h. */
#include "pool/sampler.h"

#include "sys/nanoseconds.h"
#include "sys/scheduler.h"

#include <stdlib.h>
#include <string.h>

/* A thread that has not run for this long is taken to be asleep. */
#define DORMANT_NS (2 * LULL_SECOND)

/*
 * A scan is due when the CPU time that no tracked thread used exceeds this plus
 * 1/UNEXPLAINED_DIVISOR of the application's. Less may come from reading the clocks at different
 * moments.
 */
#define UNEXPLAINED_NS LULL_MS

enum {
    UNEXPLAINED_DIVISOR = 32,
    /* Scans take at most 1/SCAN_COST_DIVISOR of a CPU. */
    SCAN_COST_DIVISOR = 400,
    /* A thread with at least 1/HEAVY_DIVISOR of the CPU time is heavy, and always tracked. */
    HEAVY_DIVISOR = 8,
    /* Limits the checks of thread states in one sample, since each reads a file. */
    MAX_STATE_CHECKS = 4
};

static bool is_pool_thread(const struct lull_sampler_pool *pool, pid_t thread)
{
    for (size_t index = 0; index < pool->count; index++) {
        if (pool->threads[index] == thread) {
            return true;
        }
    }
    return false;
}

static bool append(pid_t thread, void *arg)
{
    struct lull_thread_times *times = arg;
    if (times->count == times->capacity) {
        size_t capacity = 2 * times->capacity + LULL_SAMPLER_MAX_TRACKED;
        void *threads = reallocarray(times->threads, capacity, sizeof *times->threads);
        if (threads == NULL) {
            return false;
        }
        times->threads = threads;
        times->capacity = capacity;
    }
    times->threads[times->count++] =
        (struct lull_thread_time){.thread = thread, .cpu_ns = lull_scheduler_cpu_ns(thread)};
    return true;
}

static int compare_thread_ids(const void *first, const void *second)
{
    return ((const struct lull_thread_time *)first)->thread -
           ((const struct lull_thread_time *)second)->thread;
}

/*
 * Replaces the list of threads. Returns the CPU time that the application's threads have used since
 * the previous list.
 */
static uint64_t list_threads(struct lull_thread_times *old, const struct lull_sampler_pool *pool)
{
    struct lull_thread_times new = {0};
    lull_scheduler_list(append, &new);
    if (new.count != 0) {
        qsort(new.threads, new.count, sizeof *new.threads, compare_thread_ids);
    }
    uint64_t total = 0;
    size_t old_index = 0;
    for (size_t index = 0; index < new.count; index++) {
        struct lull_thread_time *time = &new.threads[index];
        while (old_index < old->count && old->threads[old_index].thread < time->thread) {
            old_index++;
        }
        bool known = old_index < old->count && old->threads[old_index].thread == time->thread;
        time->recent_ns = lull_sub_time(time->cpu_ns, known ? old->threads[old_index].cpu_ns : 0);
        if (time->recent_ns != 0 && is_pool_thread(pool, time->thread)) {
            time->recent_ns = 0;
        }
        total += time->recent_ns;
    }
    free(old->threads);
    *old = new;
    return total;
}

static struct lull_tracked_thread *find(struct lull_tracked_thread *tracked, unsigned count,
                                        pid_t thread)
{
    for (unsigned index = 0; index < count; index++) {
        if (tracked[index].thread == thread) {
            return &tracked[index];
        }
    }
    return NULL;
}

/*
 * Tracks every heavy thread and an evenly spaced sample of the other threads that have run. If
 * there is room, it also keeps those that were tracked before, because a starved thread may not
 * have run since.
 */
static void choose_tracked(struct lull_sampler *sampler, uint64_t total_ns, uint64_t now)
{
    struct lull_tracked_thread before[LULL_SAMPLER_MAX_TRACKED];
    unsigned before_count = sampler->tracked_count;
    memcpy(before, sampler->tracked, sizeof before);
    const struct lull_thread_time *times = sampler->scanned.threads;
    unsigned light = 0;
    for (size_t index = 0; index < sampler->scanned.count; index++) {
        light += times[index].recent_ns != 0 && times[index].recent_ns * HEAVY_DIVISOR < total_ns;
    }
    unsigned stride = light / (LULL_SAMPLER_MAX_TRACKED - HEAVY_DIVISOR + 1) + 1;
    uint64_t rotation = sampler->scans++;
    unsigned count = 0;
    for (size_t index = 0; index < sampler->scanned.count && count < LULL_SAMPLER_MAX_TRACKED;
         index++) {
        const struct lull_thread_time *time = &times[index];
        bool heavy = time->recent_ns * HEAVY_DIVISOR >= total_ns;
        if (time->recent_ns == 0 || (!heavy && rotation++ % stride != 0)) {
            continue;
        }
        const struct lull_tracked_thread *known = find(before, before_count, time->thread);
        sampler->tracked[count] = known != NULL
                                      ? *known
                                      : (struct lull_tracked_thread){
                                            .thread = time->thread,
                                            .cpu_ns = time->cpu_ns,
                                            .waited_ns = lull_scheduler_run_delay_ns(time->thread),
                                            .ran_at = now};
        sampler->tracked[count++].represents = heavy ? 1 : stride;
    }
    for (unsigned index = 0; index < before_count && stride == 1; index++) {
        if (count < LULL_SAMPLER_MAX_TRACKED && now - before[index].ran_at < DORMANT_NS &&
            find(sampler->tracked, count, before[index].thread) == NULL) {
            sampler->tracked[count] = before[index];
            sampler->tracked[count++].represents = 1;
        }
    }
    sampler->tracked_count = count;
}

static void scan(struct lull_sampler *sampler, const struct lull_sampler_pool *pool, uint64_t now)
{
    uint64_t start = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    choose_tracked(sampler, list_threads(&sampler->scanned, pool), now);
    sampler->others_ns = 0;
    sampler->explained_ns = 0;
    sampler->scan_cost_ns = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    sampler->next_scan = now + SCAN_COST_DIVISOR * sampler->scan_cost_ns;
}

static void read_clocks(struct lull_sampler *sampler, const struct lull_sampler_pool *pool)
{
    for (unsigned index = 0; index < sampler->tracked_count;) {
        struct lull_tracked_thread *tracked = &sampler->tracked[index];
        uint64_t cpu_ns = lull_scheduler_cpu_ns(tracked->thread);
        /*
         * Drop a thread that has exited, or that is a worker: a scan can find a new worker before
         * the pool knows its thread id.
         */
        if (cpu_ns < tracked->cpu_ns || is_pool_thread(pool, tracked->thread)) {
            *tracked = sampler->tracked[--sampler->tracked_count];
            continue;
        }
        tracked->ran_ns = cpu_ns - tracked->cpu_ns;
        tracked->cpu_ns = cpu_ns;
        sampler->explained_ns += tracked->ran_ns;
        index++;
    }
}

static uint64_t read_waiting(struct lull_tracked_thread *tracked, uint64_t application_ns)
{
    uint64_t waited_ns = lull_scheduler_run_delay_ns(tracked->thread);
    uint64_t recent_ns = lull_sub_time(waited_ns, tracked->waited_ns);
    tracked->waited_ns = lull_max(tracked->waited_ns, waited_ns);
    /*
     * A thread that has become busy since the scan is no longer typical of those that it
     * represents, so limit its weight.
     */
    return recent_ns * lull_min(tracked->represents, lull_max(application_ns / tracked->ran_ns, 1));
}

static void add_cpus(pid_t thread, struct lull_cpu_mask *cpus)
{
    struct lull_cpu_mask own;
    if (sched_getaffinity(thread, sizeof own, own.sets) == 0) {
        CPU_OR_S(sizeof own, cpus->sets, cpus->sets, own.sets);
    }
}

static bool any_is_stalled(const struct lull_sampler *sampler, uint64_t now)
{
    unsigned checks = 0;
    for (unsigned index = 0; index < sampler->tracked_count && checks < MAX_STATE_CHECKS; index++) {
        const struct lull_tracked_thread *tracked =
            &sampler->tracked[(index + now) % sampler->tracked_count];
        if (tracked->ran_ns == 0 && now - tracked->ran_at < DORMANT_NS) {
            checks++;
            if (lull_scheduler_is_runnable(tracked->thread)) {
                return true;
            }
        }
    }
    return false;
}

void lull_sampler_read(struct lull_sampler *sampler, const struct lull_sampler_pool *pool,
                       uint64_t now, struct lull_budget_sample *sample, struct lull_cpu_mask *cpus)
{
    /*
     * Read the threads' clocks first. The process's clock lags by up to a tick for each running
     * thread whose own clock has not just been read.
     */
    read_clocks(sampler, pool);
    uint64_t process_ns = lull_read_clock(CLOCK_PROCESS_CPUTIME_ID);
    sample->application_ns = lull_sub_time(lull_sub_time(process_ns, sampler->process_ns),
                                           pool->cpu_ns - sampler->pool_ns);
    /* Any growth of the pool's CPU time beyond the process's counts in the next sample. */
    sampler->process_ns += sample->application_ns + (pool->cpu_ns - sampler->pool_ns);
    sampler->pool_ns = pool->cpu_ns;
    sampler->others_ns += sample->application_ns;

    sample->waiting_ns = 0;
    for (unsigned index = 0; index < sampler->tracked_count; index++) {
        struct lull_tracked_thread *tracked = &sampler->tracked[index];
        if (tracked->ran_ns != 0) {
            tracked->ran_at = now;
            sample->waiting_ns += read_waiting(tracked, sample->application_ns);
            add_cpus(tracked->thread, cpus);
        }
    }
    sample->stalled = any_is_stalled(sampler, now);

    sampler->scan_cost_ns = 0;
    uint64_t tolerated_ns =
        UNEXPLAINED_NS + lull_min(sampler->others_ns, LULL_SECOND) / UNEXPLAINED_DIVISOR;
    bool is_explained = lull_sub_time(sampler->others_ns, sampler->explained_ns) <= tolerated_ns;
    if (now >= sampler->next_scan && (!is_explained || sampler->scans == 0)) {
        scan(sampler, pool, now);
    }
}

void lull_sampler_free(struct lull_sampler *sampler)
{
    free(sampler->scanned.threads);
}
