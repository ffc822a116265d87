#include "pool/sampler.h"

#include "clock/clock.h"
#include "sys/futex.h"
#include "sys/scheduler.h"

#include <stdlib.h>
#include <string.h>

/* A thread that has not run for this long is taken to be asleep. */
#define DORMANT_NS (2 * LULL_SECOND)

/* CPU time that no watched thread used calls for a sweep, beyond what unsynchronised reads give. */
#define UNEXPLAINED_NS LULL_MS

enum {
    UNEXPLAINED_PARTS = 32,
    /* Sweeps take at most one part in so many of a CPU. */
    SWEEP_PARTS = 400,
    /* A thread with one part in so many of the CPU time is always watched. */
    HEAVY_PARTS = 8,
    /* Each look at a thread's state reads a file. */
    MOST_STATE_LOOKS = 4
};

static uint64_t growth(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

static bool is_pools(const struct lull_sampler_pool *pool, pid_t thread)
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
        size_t capacity = 2 * times->capacity + LULL_SAMPLER_WATCHED;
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

static int by_number(const void *first, const void *second)
{
    return ((const struct lull_thread_time *)first)->thread -
           ((const struct lull_thread_time *)second)->thread;
}

/* Replaces the list of threads, and returns the CPU time that they have used since the last. */
static uint64_t list_threads(struct lull_thread_times *old, const struct lull_sampler_pool *pool)
{
    struct lull_thread_times new = {0};
    lull_scheduler_list(append, &new);
    if (new.count != 0) {
        qsort(new.threads, new.count, sizeof *new.threads, by_number);
    }
    uint64_t total = 0;
    size_t place = 0;
    for (size_t index = 0; index < new.count; index++) {
        struct lull_thread_time *time = &new.threads[index];
        while (place < old->count && old->threads[place].thread < time->thread) {
            place++;
        }
        bool known = place < old->count && old->threads[place].thread == time->thread;
        time->recent_ns = growth(known ? old->threads[place].cpu_ns : 0, time->cpu_ns);
        if (time->recent_ns != 0 && is_pools(pool, time->thread)) {
            time->recent_ns = 0;
        }
        total += time->recent_ns;
    }
    free(old->threads);
    *old = new;
    return total;
}

static struct lull_watched *find(struct lull_watched *watched, unsigned count, pid_t thread)
{
    for (unsigned index = 0; index < count; index++) {
        if (watched[index].thread == thread) {
            return &watched[index];
        }
    }
    return NULL;
}

/*
 * Watches each heavy thread, an even sample of the others that have run, and then, if there is
 * room, those that it watched before: a starved thread may not have run since.
 */
static void choose(struct lull_sampler *sampler, uint64_t total_ns, uint64_t now)
{
    struct lull_watched before[LULL_SAMPLER_WATCHED];
    unsigned before_count = sampler->watched_count;
    memcpy(before, sampler->watched, sizeof before);
    const struct lull_thread_time *times = sampler->swept.threads;
    unsigned light = 0;
    for (size_t index = 0; index < sampler->swept.count; index++) {
        light += times[index].recent_ns != 0 && times[index].recent_ns * HEAVY_PARTS < total_ns;
    }
    unsigned stride = light / (LULL_SAMPLER_WATCHED - HEAVY_PARTS + 1) + 1;
    uint64_t turn = sampler->sweeps++;
    unsigned count = 0;
    for (size_t index = 0; index < sampler->swept.count && count < LULL_SAMPLER_WATCHED; index++) {
        const struct lull_thread_time *time = &times[index];
        bool heavy = time->recent_ns * HEAVY_PARTS >= total_ns;
        if (time->recent_ns == 0 || (!heavy && turn++ % stride != 0)) {
            continue;
        }
        const struct lull_watched *known = find(before, before_count, time->thread);
        sampler->watched[count] =
            known != NULL
                ? *known
                : (struct lull_watched){.thread = time->thread,
                                        .cpu_ns = time->cpu_ns,
                                        .waited_ns = lull_scheduler_run_delay_ns(time->thread),
                                        .ran_at = now};
        sampler->watched[count++].stands_for = heavy ? 1 : stride;
    }
    for (unsigned index = 0; index < before_count && stride == 1; index++) {
        if (count < LULL_SAMPLER_WATCHED && now - before[index].ran_at < DORMANT_NS &&
            find(sampler->watched, count, before[index].thread) == NULL) {
            sampler->watched[count] = before[index];
            sampler->watched[count++].stands_for = 1;
        }
    }
    sampler->watched_count = count;
}

static void sweep(struct lull_sampler *sampler, const struct lull_sampler_pool *pool, uint64_t now)
{
    uint64_t start = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    choose(sampler, list_threads(&sampler->swept, pool), now);
    sampler->others_ns = 0;
    sampler->explained_ns = 0;
    sampler->sweep_cost_ns = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    sampler->next_sweep = now + SWEEP_PARTS * sampler->sweep_cost_ns;
}

static void read_clocks(struct lull_sampler *sampler, const struct lull_sampler_pool *pool)
{
    for (unsigned index = 0; index < sampler->watched_count;) {
        struct lull_watched *watched = &sampler->watched[index];
        uint64_t cpu_ns = lull_scheduler_cpu_ns(watched->thread);
        /* A sweep can find a new worker before the pool knows its number. */
        if (cpu_ns < watched->cpu_ns || is_pools(pool, watched->thread)) {
            *watched = sampler->watched[--sampler->watched_count];
            continue;
        }
        watched->ran_ns = cpu_ns - watched->cpu_ns;
        watched->cpu_ns = cpu_ns;
        sampler->explained_ns += watched->ran_ns;
        index++;
    }
}

static uint64_t read_waiting(struct lull_watched *watched, uint64_t application_ns)
{
    uint64_t waited_ns = lull_scheduler_run_delay_ns(watched->thread);
    uint64_t recent_ns = watched->waited_ns <= waited_ns ? waited_ns - watched->waited_ns : 0;
    watched->waited_ns = lull_max(watched->waited_ns, waited_ns);
    /* One that has become busy since the sweep is no longer typical of the others. */
    return recent_ns * lull_min(watched->stands_for, lull_max(application_ns / watched->ran_ns, 1));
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
    unsigned looks = 0;
    for (unsigned index = 0; index < sampler->watched_count && looks < MOST_STATE_LOOKS; index++) {
        const struct lull_watched *watched =
            &sampler->watched[(index + now) % sampler->watched_count];
        if (watched->ran_ns == 0 && now - watched->ran_at < DORMANT_NS) {
            looks++;
            if (lull_scheduler_is_runnable(watched->thread)) {
                return true;
            }
        }
    }
    return false;
}

void lull_sampler_read(struct lull_sampler *sampler, const struct lull_sampler_pool *pool,
                       uint64_t now, struct lull_budget_sample *sample, struct lull_cpu_mask *cpus)
{
    /* The process's clock lags by a tick for a running thread, unless that thread's was read. */
    read_clocks(sampler, pool);
    uint64_t process_ns = lull_read_clock(CLOCK_PROCESS_CPUTIME_ID);
    sample->application_ns =
        growth(pool->cpu_ns - sampler->pool_ns, growth(sampler->process_ns, process_ns));
    /* What the pool used beyond the process's figure is left for the next sample. */
    sampler->process_ns += sample->application_ns + (pool->cpu_ns - sampler->pool_ns);
    sampler->pool_ns = pool->cpu_ns;
    sampler->others_ns += sample->application_ns;

    sample->waiting_ns = 0;
    for (unsigned index = 0; index < sampler->watched_count; index++) {
        struct lull_watched *watched = &sampler->watched[index];
        if (watched->ran_ns != 0) {
            watched->ran_at = now;
            sample->waiting_ns += read_waiting(watched, sample->application_ns);
            add_cpus(watched->thread, cpus);
        }
    }
    sample->stalled = any_is_stalled(sampler, now);

    sampler->sweep_cost_ns = 0;
    uint64_t tolerated_ns =
        UNEXPLAINED_NS + lull_min(sampler->others_ns, LULL_SECOND) / UNEXPLAINED_PARTS;
    bool is_explained = growth(sampler->explained_ns, sampler->others_ns) <= tolerated_ns;
    if (now >= sampler->next_sweep && (!is_explained || sampler->sweeps == 0)) {
        sweep(sampler, pool, now);
    }
}

void lull_sampler_free(struct lull_sampler *sampler)
{
    free(sampler->swept.threads);
}
