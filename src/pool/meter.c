#include "pool/meter.h"

#include "clock/clock.h"
#include "pool/pool.h"
#include "pool/sampler.h"
#include "sys/cgroup.h"
#include "sys/scheduler.h"

#include <stdlib.h>
#include <unistd.h>

#define LEAST_INTERVAL_NS (10 * LULL_MS)
/* Samples that were not taken can be made up for, this far back. */
#define MOST_SAVED_NS (200 * LULL_MS)
/* Where samples are dear and so far apart, the gate is set this often between them. */
#define COASTING_NS (30 * LULL_MS)
/* How long a task keeps its permit while others stand in line. */
#define TURN_NS (100 * LULL_MS)
/* A pool counts as having work for this long after it last had some. */
#define AFTERGLOW_NS (100 * LULL_MS)
#define QUOTA_INTERVAL_NS LULL_SECOND

enum {
    /* Samples take at most one part in so many of a CPU, beside the sampler's sweeps. */
    SAMPLING_PARTS = 200,
    /* For each sample. They count in its cost, so with no bound they would put it off for ever. */
    MOST_TICKS = 6,
    /* The supervisor's and the event log's. */
    OTHER_THREADS = 2
};

struct lull_meter {
    lull_pool *pool;
    struct lull_budget budget;
    struct lull_budget_sample sample; /* the last */
    struct lull_sampler sampler;

    uint64_t sampled_at;
    uint64_t next_sample;
    uint64_t next_tick;
    uint64_t cost_ns; /* of a sample, on average */
    uint64_t paid_at; /* when the samples so far will have cost no more than their part */

    /* At the last sample. */
    uint64_t charged_ns;
    uint64_t exempt_ns;
    uint64_t tracing_ns;
    uint64_t completed;
    uint64_t had_work_at;

    uint64_t machine_read_at;
    uint64_t quota_millicpus;
    unsigned limit;
    struct lull_cpu_mask cpus; /* the pool's then, and those of the threads that have run since */
    struct lull_cgroup_scratch scratch;

    size_t thread_count;
    unsigned suspect_count;
    pid_t *suspects; /* workers that may be blocked */
    pid_t threads[]; /* all that are not the application's */
};

static unsigned count_cpus(const struct lull_cpu_mask *mask)
{
    return (unsigned)lull_max((uint64_t)CPU_COUNT_S(sizeof *mask, mask->sets), 1);
}

static void read_machine(struct lull_meter *meter, uint64_t now)
{
    const lull_pool *pool = meter->pool;
    meter->machine_read_at = now;
    meter->quota_millicpus = lull_cgroup_quota(&meter->scratch).millicpus;
    sched_getaffinity(0, sizeof meter->cpus, meter->cpus.sets);
    uint64_t usable = lull_min(count_cpus(&meter->cpus), pool->slots - LULL_EXTRA_WORKERS);
    if (meter->quota_millicpus != 0) {
        usable = lull_min(usable, (meter->quota_millicpus + 999) / 1000);
    }
    meter->limit = pool->options.max_workers != 0 ? pool->options.max_workers : (unsigned)usable;
}

static void read_application(struct lull_meter *meter, uint64_t pool_ns, uint64_t now)
{
    meter->threads[1] = lull_trace_writer_tid();
    if (meter->threads[1] != 0) {
        meter->tracing_ns = lull_max(meter->tracing_ns, lull_scheduler_cpu_ns(meter->threads[1]));
    }
    struct lull_sampler_pool own = {meter->threads, meter->thread_count,
                                    pool_ns + meter->tracing_ns};
    if (meter->pool->options.share_percent < 100) {
        lull_sampler_read(&meter->sampler, &own, now, &meter->sample, &meter->cpus);
    }
}

struct lull_meter *lull_meter_create(lull_pool *pool)
{
    size_t room = pool->slots + OTHER_THREADS;
    struct lull_meter *meter = calloc(1, sizeof *meter + 2 * room * sizeof(pid_t));
    if (meter == NULL) {
        return NULL;
    }
    uint64_t now = lull_now();
    meter->pool = pool;
    meter->suspects = meter->threads + room;
    meter->threads[0] = gettid();
    meter->thread_count = OTHER_THREADS;
    read_machine(meter, now);
    /* Waiting shows only from a thread's second reading. */
    read_application(meter, 0, now);
    meter->sampled_at = now;
    meter->next_sample = now + LEAST_INTERVAL_NS;
    meter->next_tick = meter->next_sample;
    pool->limit = meter->limit;
    pool->allowed = meter->limit;
    return meter;
}

void lull_meter_destroy(struct lull_meter *meter)
{
    if (meter != NULL) {
        lull_sampler_free(&meter->sampler);
        free(meter);
    }
}

static void review_worker(struct lull_meter *meter, struct lull_worker *worker, uint64_t now)
{
    meter->threads[meter->thread_count++] = worker->thread;
    lull_worker_settle(worker);
    /* Whether it is blocked matters only if another could run instead, or already does. */
    bool is_slow = 4 * (worker->cpu_ns - worker->seen_cpu_ns) < 3 * (now - meter->sampled_at);
    if (worker->has_permit && is_slow &&
        (meter->pool->line != NULL || meter->sample.blocked != 0)) {
        meter->suspects[meter->suspect_count++] = worker->thread;
    }
    worker->seen_cpu_ns = worker->cpu_ns;
    if (worker->seen_turns != worker->turns) {
        worker->seen_turns = worker->turns;
        worker->turn_began = now;
    }
    worker->turn_is_over = now - worker->turn_began >= TURN_NS;
}

/* A worker that gets little done is starved or asleep, and only its state tells which. */
static unsigned count_blocked(const struct lull_meter *meter)
{
    unsigned blocked = 0;
    for (unsigned index = 0; index < meter->suspect_count; index++) {
        blocked += !lull_scheduler_is_runnable(meter->suspects[index]);
    }
    return blocked;
}

static double find_cpus(const struct lull_meter *meter)
{
    uint64_t millicpus = 1000 * (uint64_t)count_cpus(&meter->cpus);
    if (meter->quota_millicpus != 0) {
        millicpus = lull_min(millicpus, meter->quota_millicpus);
    }
    return (double)millicpus / 1000;
}

static void observe(struct lull_meter *meter, uint64_t now)
{
    lull_pool *pool = meter->pool;
    meter->thread_count = OTHER_THREADS;
    meter->suspect_count = 0;
    for (unsigned number = 0; number < pool->slots_used; number++) {
        if (pool->workers[number].thread != 0) {
            review_worker(meter, &pool->workers[number], now);
        }
    }
    pool->sampling_ns = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    /* Sampling is not charged, since it could be more than a starved application earns. */
    uint64_t sampling_ns = pool->sampling_ns;
    uint64_t charged_ns = pool->charged_ns;
    uint64_t exempt_ns = pool->exempt_ns;
    lull_pool_unlock(pool);

    if (now - meter->machine_read_at >= QUOTA_INTERVAL_NS) {
        read_machine(meter, now);
    }
    meter->sample = (struct lull_budget_sample){.elapsed_ns = now - meter->sampled_at,
                                                .worker_ns = charged_ns - meter->charged_ns,
                                                .limit = meter->limit,
                                                .share_percent = pool->options.share_percent};
    read_application(meter, charged_ns + exempt_ns + sampling_ns, now);
    meter->sample.application_ns += exempt_ns - meter->exempt_ns;
    meter->sample.blocked = count_blocked(meter);
    meter->sample.cpus = find_cpus(meter);
    meter->sampled_at = now;
    meter->charged_ns = charged_ns;
    meter->exempt_ns = exempt_ns;
    lull_pool_lock(pool);
}

/* A steady process is sampled less often than it could be, which saves up for its changes. */
static void plan_next_sample(struct lull_meter *meter, uint64_t now, uint64_t cost_ns)
{
    /* One dear sample, as when threads have been started, moves the average only a little. */
    cost_ns = lull_min(cost_ns, 4 * lull_max(meter->cost_ns, LEAST_INTERVAL_NS / SAMPLING_PARTS));
    meter->cost_ns = (3 * meter->cost_ns + cost_ns) / 4;
    uint64_t interval_ns = SAMPLING_PARTS * meter->cost_ns;
    meter->paid_at = lull_max(meter->paid_at, now - lull_min(now, MOST_SAVED_NS)) + interval_ns;
    uint64_t wanted =
        meter->budget.unsettled ? meter->paid_at : now + interval_ns + interval_ns / 4;
    meter->next_sample = lull_max(now + LEAST_INTERVAL_NS, wanted);
}

static bool has_work(struct lull_meter *meter, uint64_t now)
{
    const lull_pool *pool = meter->pool;
    if (pool->awake != 0 || pool->queue.count != 0 || pool->completed != meter->completed) {
        meter->completed = pool->completed;
        meter->had_work_at = now;
    }
    return now - meter->had_work_at < AFTERGLOW_NS;
}

static void take_sample(struct lull_meter *meter, uint64_t now)
{
    lull_pool *pool = meter->pool;
    /* A sample's cost runs from the last one, so that it includes going to sleep and waking. */
    uint64_t before_ns = pool->sampling_ns + meter->sampler.sweep_cost_ns;
    observe(meter, now);
    meter->budget = lull_budget_decide(meter->budget, &meter->sample);
    plan_next_sample(meter, now, pool->sampling_ns - lull_min(before_ns, pool->sampling_ns));

    pool->limit = meter->limit;
    pool->starts_barred = false;
    lull_gate_set(pool, meter->budget.allowed);
    lull_pool_dispatch(pool);
    if (lull_pool_is_throttled(pool)) {
        pool->throttled_ns += meter->sample.elapsed_ns;
    }
    pool->supervisor_rests = !has_work(meter, now);
    lull_pool_set_throttled(pool, meter->budget.rationed && !pool->supervisor_rests, now);
}

/* Reads the workers' clocks alone, and supposes that the application has gone on as before. */
static void coast(struct lull_meter *meter, uint64_t now)
{
    lull_pool *pool = meter->pool;
    for (unsigned number = 0; number < pool->slots_used; number++) {
        lull_worker_settle(&pool->workers[number]);
    }
    struct lull_budget_sample guess = meter->sample;
    guess.elapsed_ns = now - meter->sampled_at;
    guess.application_ns = (uint64_t)(meter->budget.application * (double)guess.elapsed_ns);
    guess.waiting_ns = (uint64_t)(meter->budget.waiting * (double)guess.elapsed_ns);
    guess.worker_ns = pool->charged_ns - meter->charged_ns;
    lull_gate_set(pool, lull_budget_decide(meter->budget, &guess).allowed);
}

uint64_t lull_meter_tick(struct lull_meter *meter)
{
    uint64_t now = lull_now();
    if (now < meter->next_tick) {
        return meter->next_tick;
    }
    if (now >= meter->next_sample) {
        take_sample(meter, now);
    } else {
        coast(meter, now);
    }
    uint64_t step_ns = lull_max(COASTING_NS, (meter->next_sample - meter->sampled_at) / MOST_TICKS);
    bool coasts = meter->budget.rationed && now + 3 * step_ns / 2 <= meter->next_sample;
    meter->next_tick = coasts ? now + step_ns : meter->next_sample;
    return meter->next_tick;
}
