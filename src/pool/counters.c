/* The pool's counters, and the accounting of its workers' CPU time. */
#include "pool/counters.h"

#include "pool/submit_queue.h"
#include "sys/scheduler.h"

enum {
    LULL_POOL_COUNTERS = LULL_POOL_SAMPLING_NS + 1
};

static const char *const counter_names[] = {
    "queued",       "queued_weight", "running",    "workers", "submitted",
    "refused",      "completed",     "cancelled",  "pauses",  "failed_starts",
    "throttled_ns", "worker_ns",     "sampling_ns"};

_Static_assert(sizeof counter_names / sizeof *counter_names == LULL_POOL_COUNTERS,
               "every counter has a name");

void lull_worker_account_cpu(struct lull_worker *worker)
{
    uint64_t cpu_ns = worker->thread != 0 ? lull_scheduler_cpu_ns(worker->thread) : 0;
    if (cpu_ns > worker->cpu_ns) {
        lull_pool *pool = worker->pool;
        /*
         * The time between exempt tasks is exempt too. Otherwise a stream of short ones would use
         * up the share, and the rest of the queue would never run.
         */
        bool is_exempt = worker->exemptions != 0 || worker->is_after_exempt_task;
        *(is_exempt ? &pool->exempt_ns : &pool->charged_ns) += cpu_ns - worker->cpu_ns;
        worker->cpu_ns = cpu_ns;
    }
}

void lull_pool_account_cpu(lull_pool *pool)
{
    for (unsigned number = 0; number < pool->slots_used; number++) {
        lull_worker_account_cpu(&pool->workers[number]);
    }
}

void lull_pool_set_throttled(lull_pool *pool, bool throttled, uint64_t now)
{
    if (lull_pool_is_throttled(pool) != throttled) {
        LULL_SET(&pool->throttled, throttled);
        lull_trace_throttle(&pool->probe, now, throttled);
    }
}

bool lull_pool_is_throttled(const lull_pool *pool)
{
    return LULL_GET(&pool->throttled);
}

static uint64_t counter_value(const lull_pool *pool, lull_pool_counter counter)
{
    const uint64_t values[LULL_POOL_COUNTERS] = {[LULL_POOL_QUEUED] = pool->queue.count,
                                                 [LULL_POOL_QUEUED_WEIGHT] = pool->queue.weight,
                                                 [LULL_POOL_RUNNING] = pool->running,
                                                 [LULL_POOL_WORKERS] = pool->alive,
                                                 [LULL_POOL_SUBMITTED] = pool->queue.insertions,
                                                 [LULL_POOL_REFUSED] = pool->refused,
                                                 [LULL_POOL_COMPLETED] = pool->completed,
                                                 [LULL_POOL_CANCELLED] = pool->cancelled,
                                                 [LULL_POOL_PAUSES] = pool->pauses,
                                                 [LULL_POOL_FAILED_STARTS] = pool->failed_starts,
                                                 [LULL_POOL_THROTTLED_NS] = pool->throttled_ns,
                                                 [LULL_POOL_WORKER_NS] =
                                                     pool->charged_ns + pool->exempt_ns,
                                                 [LULL_POOL_SAMPLING_NS] = pool->sampling_ns};
    return (unsigned)counter < LULL_POOL_COUNTERS ? values[counter] : 0;
}

uint64_t lull_pool_counter_read(lull_pool *pool, lull_pool_counter counter)
{
    if (lull_pool_is_inherited(pool)) {
        return 0;
    }
    lull_pool_lock(pool);
    lull_submit_queue_transfer(pool);
    if (counter == LULL_POOL_WORKER_NS) {
        lull_pool_account_cpu(pool);
    }
    uint64_t value = counter_value(pool, counter);
    lull_pool_unlock(pool);
    return value;
}

const char *lull_pool_counter_name(lull_pool_counter counter)
{
    return (unsigned)counter < LULL_POOL_COUNTERS ? counter_names[counter] : NULL;
}

static void read_counters(const struct lull_trace_probe *probe, void *arg)
{
    lull_pool *pool = arg;
    struct lull_trace_count counts[LULL_POOL_COUNTERS];
    lull_pool_lock(pool);
    lull_submit_queue_transfer(pool);
    for (lull_pool_counter counter = 0; (unsigned)counter < LULL_POOL_COUNTERS; counter++) {
        counts[counter] =
            (struct lull_trace_count){counter_names[counter], counter_value(pool, counter)};
    }
    lull_pool_unlock(pool);
    lull_trace_counters(probe, counts, LULL_POOL_COUNTERS);
}

void lull_pool_trace_counters(lull_pool *pool)
{
    pool->probe = (struct lull_trace_probe){.part = "pool", .read = read_counters, .arg = pool};
    lull_trace_probe_add(&pool->probe);
}
