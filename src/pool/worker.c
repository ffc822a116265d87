/* The workers, and rousing as many as the queue calls for. */
#include "pool/pool.h"

#include "clock/clock.h"
#include "pool/record.h"
#include "sys/scheduler.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    THREAD_NAME_BYTES = 16,
    /* Pauses for more of a stream to arrive. Going idle costs each submitter the pool's lock. */
    GATHERINGS = 8
};

static void wake_idle(lull_pool *pool)
{
    struct lull_worker *worker = pool->idle;
    pool->idle = worker->next;
    worker->state = LULL_WORKER_AWAKE;
    atomic_store_explicit(&worker->may_go, true, memory_order_relaxed);
    lull_pool_wake_later(pool, &worker->sleepers);
}

static bool ask_for_thread(lull_pool *pool)
{
    for (unsigned number = 0; number < pool->slots && !pool->starts_barred; number++) {
        if (pool->workers[number].state == LULL_WORKER_VACANT) {
            pool->workers[number].state = LULL_WORKER_WANTED;
            pool->slots_used = (unsigned)lull_max(pool->slots_used, number + 1);
            lull_supervisor_call(pool);
            return true;
        }
    }
    return false;
}

/* The idle worker that ran last goes first, so that the others can retire. */
static bool rouse(lull_pool *pool)
{
    if (pool->idle != NULL) {
        wake_idle(pool);
    } else if (!ask_for_thread(pool)) {
        return false;
    }
    pool->awake++;
    pool->seeking++;
    return true;
}

static bool rouse_for_urgent(lull_pool *pool)
{
    for (struct lull_worker *worker = pool->line; worker != NULL; worker = worker->next) {
        if (worker->task == NULL) {
            lull_gate_call_out(worker);
            return true;
        }
    }
    return rouse(pool);
}

static bool needs_worker(const lull_pool *pool)
{
    if (pool->awake >= pool->limit ||
        pool->queue.count <= pool->seeking + pool->lined_without_task) {
        return false;
    }
    uint64_t weight = pool->queue.weight + pool->running_weight;
    return (weight - 1) / pool->options.worker_weight >= pool->awake;
}

void lull_pool_dispatch(lull_pool *pool)
{
    if (lull_pool_is_closing(pool)) {
        return;
    }
    bool eager = pool->awake < pool->limit;
    lull_intake_collect_and_ask(pool, eager);
    while (pool->queue.urgent > pool->seeking && rouse_for_urgent(pool)) {
    }
    while (needs_worker(pool) && rouse(pool)) {
    }
    if (eager && pool->awake >= pool->limit) {
        lull_intake_collect_and_ask(pool, false);
    }
    if (pool->supervisor_rests && pool->awake != 0) {
        lull_supervisor_call(pool);
    }
}

void lull_workers_dismiss(lull_pool *pool)
{
    while (pool->idle != NULL) {
        rouse(pool);
    }
    while (pool->line != NULL) {
        lull_gate_call_out(pool->line);
    }
}

void lull_worker_settle(struct lull_worker *worker)
{
    uint64_t cpu_ns = worker->thread != 0 ? lull_scheduler_cpu_ns(worker->thread) : 0;
    if (cpu_ns > worker->cpu_ns) {
        lull_pool *pool = worker->pool;
        /* Or a stream of short errands would use up the share, and the queue would stand still. */
        bool is_exempt = worker->exemptions != 0 || worker->is_on_errand;
        *(is_exempt ? &pool->exempt_ns : &pool->charged_ns) += cpu_ns - worker->cpu_ns;
        worker->cpu_ns = cpu_ns;
    }
}

static void call_hook(struct lull_worker *worker, lull_worker_fn hook)
{
    if (hook != NULL) {
        worker->in_hook = true;
        hook(worker->number, worker->pool->options.arg);
        worker->in_hook = false;
    }
}

static bool may_go(void *arg)
{
    const struct lull_worker *worker = arg;
    return atomic_load_explicit(&worker->may_go, memory_order_relaxed);
}

LULL_OUT_OF_LINE void lull_worker_pause(struct lull_worker *worker)
{
    /*
     * A hook that enters a native region returns before the region ends. This puts the task's
     * registers in a frame that stands still meanwhile, where a collector finds them.
     */
    __builtin_unwind_init();
    lull_pool *pool = worker->pool;
    bool is_throttled = worker->in_line;
    lull_pool_unlock(pool);
    uint64_t start = lull_now();
    call_hook(worker, pool->options.on_pause);
    if (is_throttled) {
        lull_park(&worker->sleepers, &worker->may_go, LULL_FOREVER);
        lull_record_pause(start);
    } else {
        lull_wait_on(&worker->sleepers, may_go, worker,
                     lull_add_time(start, pool->options.idle_ns));
    }
    call_hook(worker, pool->options.on_resume);
    lull_pool_lock(pool);
}

/* Returns false if the worker has been idle for long enough to retire. */
static bool rest(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    lull_gate_leave(worker);
    pool->awake--;
    pool->seeking--;
    worker->state = LULL_WORKER_IDLE;
    worker->next = pool->idle;
    pool->idle = worker;
    atomic_store_explicit(&worker->may_go, false, memory_order_relaxed);
    lull_pool_dispatch(pool);
    if (worker->state == LULL_WORKER_AWAKE) {
        return true;
    }
    lull_worker_pause(worker);
    if (worker->state == LULL_WORKER_AWAKE) {
        return true;
    }
    struct lull_worker **link = &pool->idle;
    while (*link != worker) {
        link = &(*link)->next;
    }
    *link = worker->next;
    return false;
}

static lull_task *take_next(lull_pool *pool)
{
    /* The clock matters only to an oldest task that is about to be overtaken. */
    uint64_t now = pool->queue.heap[0] != pool->queue.oldest ? lull_now() : 0;
    return (lull_task *)lull_queue_take(&pool->queue, now);
}

/* A stream of urgent tasks could keep every worker from the rest of the queue for ever. */
static lull_task *take_urgent_or_neglected(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    struct lull_queue_entry *oldest = pool->queue.oldest;
    if (worker->is_on_errand && oldest->rank != LULL_RANK_URGENT && pool->allowed != 0 &&
        pool->permits == worker->has_permit && pool->line == NULL &&
        lull_now() >= oldest->queued_at + LULL_QUEUE_PATIENCE_NS) {
        /* With the gate open and no line, this does not pause. */
        lull_gate_pass(worker);
        lull_queue_remove(&pool->queue, oldest);
        return (lull_task *)oldest;
    }
    return take_next(pool);
}

static void run(struct lull_worker *worker, lull_task *task)
{
    lull_pool *pool = worker->pool;
    if (worker->is_on_errand && task->exemptions == 0) {
        lull_worker_settle(worker);
        worker->is_on_errand = false;
    }
    pool->seeking--;
    worker->task = task;
    worker->turn_is_over = false;
    worker->turns++;
    atomic_store_explicit(&worker->must_heed, !worker->has_permit, memory_order_relaxed);
    if (pool->queue.urgent != 0) {
        lull_pool_dispatch(pool);
    }
    lull_task_run(task, worker);
    worker->task = NULL;
    pool->seeking++;
}

static void let_gather(lull_pool *pool)
{
    lull_pool_unlock(pool);
    for (unsigned round = 0; round < GATHERINGS; round++) {
        lull_wait_for_batch();
    }
    lull_pool_lock(pool);
}

static void serve(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    bool has_run = false;
    bool was_admitted = false;
    while (!lull_pool_is_closing(pool)) {
        bool is_admitted = was_admitted && pool->permits <= pool->allowed;
        was_admitted = false;
        if (pool->queue.count == 0 && has_run && pool->drainers == 0) {
            has_run = false;
            let_gather(pool);
            continue;
        }
        if (atomic_load_explicit(&pool->arriving_rank, memory_order_relaxed) >
            lull_queue_top_rank(&pool->queue)) {
            lull_intake_collect(pool);
        }
        if (pool->queue.urgent != 0) {
            run(worker, take_urgent_or_neglected(worker));
        } else if (pool->queue.count == 0 || pool->awake > pool->limit) {
            if (!rest(worker)) {
                return;
            }
        } else if (is_admitted || lull_gate_pass(worker)) {
            run(worker, take_next(pool));
            has_run = true;
        } else {
            /* It has paused, so the queue may have changed. Its new permit is good for one task. */
            was_admitted = worker->has_permit;
        }
    }
    lull_gate_leave(worker);
    pool->awake--;
    pool->seeking--;
}

void *lull_worker_main(void *arg)
{
    struct lull_worker *worker = arg;
    lull_pool *pool = worker->pool;
    struct lull_trace_worker traced;
    lull_trace_worker_begin(&traced);
    pthread_sigmask(SIG_SETMASK, &pool->blocked, NULL);
    char name[2 * THREAD_NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s-%u", pool->name, worker->number);
    name[THREAD_NAME_BYTES - 1] = '\0';
    pthread_setname_np(pthread_self(), name);
    if (pool->options.nice > 0) {
        /* Not in the supervisor, which must get a CPU when it needs one. On Linux, 0 is a thread.
         */
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + pool->options.nice);
    }
    lull_pool_frame = &(struct lull_pool_frame){.pool = pool, .worker = worker};
    lull_pool_lock(pool);
    worker->thread = gettid();
    worker->is_on_errand = false;
    worker->cpu_ns = 0;
    worker->seen_cpu_ns = 0;
    lull_pool_unlock(pool);
    call_hook(worker, pool->options.on_start);

    lull_pool_lock(pool);
    serve(worker);
    worker->state = LULL_WORKER_LEAVING;
    lull_pool_unlock(pool);

    call_hook(worker, pool->options.on_stop);
    lull_pool_frame = NULL;
    lull_pool_lock(pool);
    lull_worker_settle(worker);
    worker->thread = 0;
    worker->state = LULL_WORKER_GONE;
    lull_supervisor_call(pool);
    lull_pool_unlock(pool);
    lull_trace_worker_end(&traced);
    return NULL;
}
