/* The budget's control loop. See controller.h. */
#include "pool/controller.h"

#include "clock/clock.h"
#include "pool/cooldown.h"
#include "pool/counters.h"
#include "pool/dispatch.h"
#include "pool/sampler.h"
#include "pool/throttle.h"
#include "sys/cgroup.h"
#include "sys/scheduler.h"
#include "sys/thread.h"

#include <stdlib.h>
#include <unistd.h>

#define MIN_INTERVAL_NS (10 * LULL_MS)
/* Sampling time that went unused can be spent later, but only this much is saved up. */
#define MAX_SAVED_NS (200 * LULL_MS)
/*
 * When samples are expensive and therefore far apart, the throttle is adjusted this often between
 * them.
 */
#define EXTRAPOLATION_NS (30 * LULL_MS)
/* The time slice: how long a task keeps its permit while other workers wait for one. */
#define SLICE_NS (100 * LULL_MS)
/* A pool counts as having work for this long after it last had some. */
#define LINGER_NS (100 * LULL_MS)
#define QUOTA_INTERVAL_NS LULL_SECOND
/*
 * The application is not sampled until the pool's tasks have used this much CPU time. A sample
 * costs time for each thread of the process, which for little work would exceed the work itself.
 */
#define MIN_WORK_NS LULL_MS

enum {
    /* Samples take at most 1/SAMPLING_COST_DIVISOR of a CPU, not counting the sampler's scans. */
    SAMPLING_COST_DIVISOR = 200,
    /*
     * The most ticks per sample. Ticks count towards a sample's cost, so without a bound they would
     * postpone the sample for ever.
     */
    MAX_TICKS = 6,
    /* The supervisor and the trace writer, which are not the application's threads either. */
    OTHER_THREADS = 2
};

struct lull_controller {
    lull_pool *pool;
    struct lull_budget budget;
    struct lull_budget_sample sample; /* the latest sample */
    struct lull_sampler sampler;

    uint64_t sampled_at;
    uint64_t next_sample;
    uint64_t next_tick;
    uint64_t cost_ns; /* the average CPU time of a sample */
    /* The time from which another sample stays within the limit on their cost. */
    uint64_t earliest_sample;

    /* Totals at the last sample. */
    uint64_t charged_ns;
    uint64_t exempt_ns;
    uint64_t tracing_ns;
    uint64_t completed;
    uint64_t had_work_at;

    uint64_t machine_read_at;
    uint64_t quota_millicpus;
    unsigned limit;
    /* The pool's affinity at `machine_read_at`, plus that of the threads which have run since. */
    struct lull_cpu_mask cpus;
    struct lull_cgroup_scratch scratch;

    size_t thread_count;
    unsigned slow_count;
    pid_t *slow_workers; /* workers that may be blocked */
    pid_t threads[];     /* the supervisor, the trace writer, and then the workers */
};

static unsigned count_cpus(const struct lull_cpu_mask *mask)
{
    return (unsigned)lull_max((uint64_t)CPU_COUNT_S(sizeof *mask, mask->sets), 1);
}

/* Reads the CPU quota and the affinity, and derives the worker limit from them. */
static void read_machine(struct lull_controller *self, uint64_t now)
{
    const lull_pool *pool = self->pool;
    self->machine_read_at = now;
    self->quota_millicpus = lull_cgroup_quota(&self->scratch).millicpus;
    sched_getaffinity(0, sizeof self->cpus, self->cpus.sets);
    uint64_t usable = lull_min(count_cpus(&self->cpus), lull_pool_max_workers(pool));
    if (self->quota_millicpus != 0) {
        usable = lull_min(usable, (self->quota_millicpus + 999) / 1000);
    }
    self->limit = pool->options.max_workers != 0 ? pool->options.max_workers : (unsigned)usable;
}

static void read_application(struct lull_controller *self, uint64_t work_ns, uint64_t sampling_ns,
                             uint64_t now)
{
    self->threads[1] = lull_trace_writer_tid();
    if (self->threads[1] != 0) {
        self->tracing_ns = lull_max(self->tracing_ns, lull_scheduler_cpu_ns(self->threads[1]));
    }
    struct lull_sampler_pool pool_threads = {self->threads, self->thread_count,
                                             work_ns + sampling_ns + self->tracing_ns};
    if (self->pool->options.share_percent == 100 || work_ns < MIN_WORK_NS) {
        return;
    }
    bool is_first = self->sampler.scans == 0;
    lull_sampler_read(&self->sampler, &pool_threads, now, &self->sample, &self->cpus);
    if (is_first) {
        /* The first reading is only a baseline. It covers the whole life of the process. */
        self->sample.application_ns = 0;
    }
}

struct lull_controller *lull_controller_create(lull_pool *pool)
{
    size_t capacity = pool->slots + OTHER_THREADS;
    struct lull_controller *self = calloc(1, sizeof *self + 2 * capacity * sizeof(pid_t));
    if (self == NULL) {
        return NULL;
    }
    uint64_t now = lull_now();
    self->pool = pool;
    self->slow_workers = self->threads + capacity;
    self->threads[0] = lull_thread_id();
    self->thread_count = OTHER_THREADS;
    read_machine(self, now);
    self->sampled_at = now;
    self->next_sample = now + MIN_INTERVAL_NS;
    self->next_tick = self->next_sample;
    pool->limit = self->limit;
    pool->allowed = self->limit;
    return self;
}

void lull_controller_destroy(struct lull_controller *self)
{
    if (self != NULL) {
        lull_sampler_free(&self->sampler);
        free(self);
    }
}

static void observe_worker(struct lull_controller *self, struct lull_worker *worker, uint64_t now)
{
    self->threads[self->thread_count++] = worker->thread;
    lull_worker_account_cpu(worker);
    bool is_slow = 4 * (worker->cpu_ns - worker->seen_cpu_ns) < 3 * (now - self->sampled_at);
    /*
     * Whether the worker is blocked matters only if another could run in its place, or already
     * does.
     */
    if (worker->has_permit && is_slow &&
        (self->pool->permit_waiters != NULL || self->sample.blocked != 0)) {
        self->slow_workers[self->slow_count++] = worker->thread;
    }
    worker->seen_cpu_ns = worker->cpu_ns;
    if (worker->seen_slices != worker->slices) {
        worker->seen_slices = worker->slices;
        worker->slice_began_at = now;
    }
    worker->slice_expired = now - worker->slice_began_at >= SLICE_NS;
}

/*
 * A worker that used little CPU time is either starved or asleep. Only its scheduler state shows
 * which.
 */
static unsigned count_blocked(const struct lull_controller *self)
{
    unsigned blocked = 0;
    for (unsigned index = 0; index < self->slow_count; index++) {
        blocked += !lull_scheduler_is_runnable(self->slow_workers[index]);
    }
    return blocked;
}

static double find_cpus(const struct lull_controller *self)
{
    uint64_t millicpus = 1000 * (uint64_t)count_cpus(&self->cpus);
    if (self->quota_millicpus != 0) {
        millicpus = lull_min(millicpus, self->quota_millicpus);
    }
    return (double)millicpus / 1000;
}

/* Fills in the sample. It drops the pool's lock while it reads the kernel's figures. */
static void observe(struct lull_controller *self, uint64_t now)
{
    lull_pool *pool = self->pool;
    self->thread_count = OTHER_THREADS;
    self->slow_count = 0;
    for (unsigned number = 0; number < pool->slots_used; number++) {
        if (pool->workers[number].thread != 0) {
            observe_worker(self, &pool->workers[number], now);
        }
    }
    pool->sampling_ns = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    /*
     * Sampling is not charged to the workers, since it could cost more than the credit that a
     * starved application earns them.
     */
    uint64_t sampling_ns = pool->sampling_ns;
    uint64_t charged_ns = pool->charged_ns;
    uint64_t exempt_ns = pool->exempt_ns;
    lull_pool_unlock(pool);

    if (now - self->machine_read_at >= QUOTA_INTERVAL_NS) {
        read_machine(self, now);
    }
    self->sample = (struct lull_budget_sample){.elapsed_ns = now - self->sampled_at,
                                               .worker_ns = charged_ns - self->charged_ns,
                                               .limit = self->limit,
                                               .share_percent = pool->options.share_percent};
    read_application(self, charged_ns + exempt_ns, sampling_ns, now);
    self->sample.application_ns += exempt_ns - self->exempt_ns;
    self->sample.blocked = count_blocked(self);
    self->sample.cpus = find_cpus(self);
    self->sampled_at = now;
    self->charged_ns = charged_ns;
    self->exempt_ns = exempt_ns;
    lull_pool_lock(pool);
}

/*
 * A process with a steady load is sampled less often than the cost allows, which saves sampling
 * time for when the load changes.
 */
static void plan_next_sample(struct lull_controller *self, uint64_t now, uint64_t cost_ns)
{
    /* One expensive sample, as after threads were started, moves the average only a little. */
    cost_ns =
        lull_min(cost_ns, 4 * lull_max(self->cost_ns, MIN_INTERVAL_NS / SAMPLING_COST_DIVISOR));
    self->cost_ns = (3 * self->cost_ns + cost_ns) / 4;
    uint64_t interval_ns = SAMPLING_COST_DIVISOR * self->cost_ns;
    self->earliest_sample =
        lull_max(self->earliest_sample, now - lull_min(now, MAX_SAVED_NS)) + interval_ns;
    uint64_t wanted =
        self->budget.is_changing ? self->earliest_sample : now + interval_ns + interval_ns / 4;
    self->next_sample = lull_max(now + MIN_INTERVAL_NS, wanted);
}

static bool has_work(struct lull_controller *self, uint64_t now)
{
    const lull_pool *pool = self->pool;
    if (pool->active != 0 || pool->queue.count != 0 || pool->completed != self->completed) {
        self->completed = pool->completed;
        self->had_work_at = now;
    }
    return now - self->had_work_at < LINGER_NS;
}

static void take_sample(struct lull_controller *self, uint64_t now)
{
    lull_pool *pool = self->pool;
    /* Measure the cost from the previous sample, so that it includes sleeping and waking. */
    uint64_t before_ns = pool->sampling_ns + self->sampler.scan_cost_ns;
    observe(self, now);
    self->budget = lull_budget_decide(self->budget, &self->sample);
    plan_next_sample(self, now, pool->sampling_ns - lull_min(before_ns, pool->sampling_ns));

    pool->limit = self->limit;
    pool->start_failed = false;
    lull_throttle_set_allowed(pool, self->budget.allowed);
    lull_pool_dispatch(pool);
    if (lull_pool_is_throttled(pool)) {
        pool->throttled_ns += self->sample.elapsed_ns;
    }
    pool->supervisor_is_idle = !has_work(self, now);
    lull_cooldown_review(pool, now);
    lull_pool_set_throttled(pool, self->budget.throttled && !pool->supervisor_is_idle, now);
}

/*
 * Adjusts the throttle between samples. It reads only the workers' clocks, and assumes that the
 * application behaves as before.
 */
static void extrapolate(struct lull_controller *self, uint64_t now)
{
    lull_pool *pool = self->pool;
    lull_pool_account_cpu(pool);
    struct lull_budget_sample estimate = self->sample;
    estimate.elapsed_ns = now - self->sampled_at;
    estimate.application_ns = (uint64_t)(self->budget.application * (double)estimate.elapsed_ns);
    estimate.waiting_ns = (uint64_t)(self->budget.waiting * (double)estimate.elapsed_ns);
    estimate.worker_ns = pool->charged_ns - self->charged_ns;
    lull_throttle_set_allowed(pool, lull_budget_decide(self->budget, &estimate).allowed);
}

uint64_t lull_controller_tick(struct lull_controller *self)
{
    uint64_t now = lull_now();
    if (now < self->next_tick) {
        return self->next_tick;
    }
    if (now >= self->next_sample) {
        take_sample(self, now);
    } else {
        extrapolate(self, now);
    }
    uint64_t step_ns =
        lull_max(EXTRAPOLATION_NS, (self->next_sample - self->sampled_at) / MAX_TICKS);
    bool extrapolates = self->budget.throttled && now + 3 * step_ns / 2 <= self->next_sample;
    self->next_tick = extrapolates ? now + step_ns : self->next_sample;
    return self->next_tick;
}
