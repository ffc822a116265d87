/*
 * The pool's first thread. It starts every worker, so that they inherit from it and not from a
 * submitter: an unprivileged thread cannot undo an inherited nice value. While there is work it
 * keeps the meter. With none, it sleeps until it is called.
 */
#include "pool/pool.h"

#include "pool/meter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

struct lull_supervisor {
    pthread_t id;
    int start_result; /* under the pool's lock */
    atomic_bool has_started;
    struct lull_eventcount starter;
};

void lull_supervisor_call(lull_pool *pool)
{
    pool->supervisor_rests = false;
    atomic_store_explicit(&pool->supervisor_called, true, memory_order_relaxed);
    lull_pool_wake_later(pool, &pool->supervision);
}

static int create_thread(lull_pool *pool, struct lull_worker *worker)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (pool->options.stack_size != 0) {
        pthread_attr_setstacksize(&attributes, pool->options.stack_size);
    }
    int error = pthread_create(&worker->id, &attributes, lull_worker_main, worker);
    pthread_attr_destroy(&attributes);
    return error;
}

static void start_worker(lull_pool *pool, struct lull_worker *worker)
{
    worker->state = LULL_WORKER_AWAKE;
    pool->alive++;
    lull_pool_unlock(pool);
    int error = create_thread(pool, worker);
    lull_pool_lock(pool);
    if (error != 0) {
        worker->state = LULL_WORKER_VACANT;
        pool->alive--;
        pool->awake--;
        pool->seeking--;
        pool->failed_starts++;
        pool->starts_barred = true;
        lull_pool_dispatch(pool);
    }
}

static void join_worker(lull_pool *pool, struct lull_worker *worker)
{
    struct lull_queue_entry *spares = pool->alive == 1 ? lull_intake_take_spares(pool) : NULL;
    lull_pool_unlock(pool);
    pthread_join(worker->id, NULL);
    lull_intake_free_spares(spares);
    lull_pool_lock(pool);
    worker->state = LULL_WORKER_VACANT;
    pool->alive--;
    lull_pool_dispatch(pool);
}

static void tend_workers(lull_pool *pool)
{
    for (unsigned number = 0; number < pool->slots_used; number++) {
        struct lull_worker *worker = &pool->workers[number];
        if (worker->state == LULL_WORKER_GONE) {
            join_worker(pool, worker);
        }
        if (worker->state == LULL_WORKER_WANTED) {
            start_worker(pool, worker);
        }
    }
}

static void supervise(lull_pool *pool, struct lull_meter *meter)
{
    for (;;) {
        atomic_store_explicit(&pool->supervisor_called, false, memory_order_relaxed);
        tend_workers(pool);
        if (lull_pool_is_closing(pool) && pool->alive == 0 && pool->awake == 0) {
            lull_pool_set_throttled(pool, false, lull_now());
            return;
        }
        uint64_t deadline = LULL_FOREVER;
        if (!pool->supervisor_rests && !lull_pool_is_closing(pool)) {
            deadline = lull_meter_tick(meter);
        }
        deadline = pool->supervisor_rests ? LULL_FOREVER : deadline;
        lull_pool_unlock(pool);
        lull_park(&pool->supervision, &pool->supervisor_called, deadline);
        lull_pool_lock(pool);
    }
}

/* Takes on what the workers are to inherit. */
static int take_priority(const lull_pool *pool)
{
    /* Under a real-time policy, workers would keep the others from ever showing that they wait. */
    int policy = sched_getscheduler(0);
    if (policy == SCHED_FIFO || policy == SCHED_RR) {
        pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
    }
    if (pool->options.nice < 0 &&
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + pool->options.nice) != 0) {
        return -errno;
    }
    return 0;
}

static void *run(void *arg)
{
    lull_pool *pool = arg;
    struct lull_supervisor *self = pool->supervisor;
    struct lull_trace_worker traced;
    lull_trace_worker_begin(&traced);
    pthread_setname_np(pthread_self(), pool->name);
    int result = take_priority(pool);
    lull_pool_lock(pool);
    struct lull_meter *meter = lull_meter_create(pool);
    self->start_result = meter != NULL ? result : -ENOMEM;
    pool->supervisor_rests = true;
    atomic_store_explicit(&self->has_started, true, memory_order_relaxed);
    lull_pool_wake_later(pool, &self->starter);
    if (self->start_result == 0) {
        supervise(pool, meter);
    }
    lull_pool_unlock(pool);
    lull_meter_destroy(meter);
    lull_trace_worker_end(&traced);
    return NULL;
}

static int create(lull_pool *pool, const struct lull_thread_setup *setup)
{
    sigset_t own;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = pthread_attr_setaffinity_np(&attributes, sizeof setup->cpus, setup->cpus.sets);
    if (error == 0) {
        pthread_sigmask(SIG_SETMASK, &setup->blocked, &own);
        error = pthread_create(&pool->supervisor->id, &attributes, run, pool);
        pthread_sigmask(SIG_SETMASK, &own, NULL);
    }
    pthread_attr_destroy(&attributes);
    return error == 0 ? 0
                      : lull_set_error(-error, "cannot start the pool's thread: %s",
                                       error == EINVAL ? "the process may use none of its CPUs"
                                                       : strerror(error));
}

int lull_supervisor_start(lull_pool *pool, const struct lull_thread_setup *setup)
{
    struct lull_supervisor *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return lull_fail_memory();
    }
    pool->supervisor = self;
    int result = create(pool, setup);
    if (result < 0) {
        free(self);
        return result;
    }
    lull_park(&self->starter, &self->has_started, LULL_FOREVER);
    lull_pool_lock(pool);
    result = self->start_result;
    lull_pool_unlock(pool);
    if (result < 0) {
        lull_supervisor_join(pool);
        return result == -ENOMEM ? lull_fail_memory()
                                 : lull_set_error(result, "cannot give the pool a `nice` of %d: %s",
                                                  pool->options.nice, strerror(-result));
    }
    return 0;
}

void lull_supervisor_join(lull_pool *pool)
{
    pthread_join(pool->supervisor->id, NULL);
    free(pool->supervisor);
}
