/* The thread that starts and joins the workers and runs the controller. See supervisor.h. */
#include "pool/supervisor.h"

#include "pool/controller.h"
#include "pool/counters.h"
#include "pool/dispatch.h"
#include "pool/submit_queue.h"
#include "pool/worker.h"
#include "sys/spawn.h"
#include "wait/sleep_hook.h"

#include <string.h>
#include <sys/resource.h>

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
    worker->state = LULL_WORKER_ACTIVE;
    pool->alive++;
    lull_pool_unlock(pool);
    int error = create_thread(pool, worker);
    lull_pool_lock(pool);
    if (error != 0) {
        worker->state = LULL_WORKER_UNUSED;
        pool->alive--;
        pool->active--;
        pool->searching--;
        pool->failed_starts++;
        pool->start_failed = true;
        lull_pool_dispatch(pool);
    }
}

/* When the last worker exits, this also frees the tasks that were kept for reuse. */
static void join_worker(lull_pool *pool, struct lull_worker *worker)
{
    struct lull_queue_entry *free_list = pool->alive == 1 ? lull_free_list_take(pool) : NULL;
    lull_pool_unlock(pool);
    pthread_join(worker->id, NULL);
    lull_free_list_destroy(free_list);
    lull_pool_lock(pool);
    worker->state = LULL_WORKER_UNUSED;
    pool->alive--;
    lull_pool_dispatch(pool);
}

static void start_and_join_workers(lull_pool *pool)
{
    for (unsigned number = 0; number < pool->slots_used; number++) {
        struct lull_worker *worker = &pool->workers[number];
        if (worker->state == LULL_WORKER_EXITED) {
            join_worker(pool, worker);
        }
        if (worker->state == LULL_WORKER_REQUESTED) {
            start_worker(pool, worker);
        }
    }
}

static void supervise(lull_pool *pool, struct lull_controller *controller)
{
    for (;;) {
        LULL_SET(&pool->supervisor_notified, false);
        start_and_join_workers(pool);
        if (lull_pool_is_closing(pool) && pool->alive == 0 && pool->active == 0) {
            lull_pool_set_throttled(pool, false, lull_now());
            return;
        }
        uint64_t deadline = LULL_FOREVER;
        if (!pool->supervisor_is_idle && !lull_pool_is_closing(pool)) {
            deadline = lull_controller_tick(controller);
        }
        deadline = pool->supervisor_is_idle ? LULL_FOREVER : deadline;
        lull_pool_unlock(pool);
        lull_park(&pool->supervisor_eventcount, &pool->supervisor_notified, deadline);
        lull_pool_lock(pool);
    }
}

/* Gives this thread the scheduling policy and any negative nice value, for workers to inherit. */
static int set_scheduling(const lull_pool *pool)
{
    /*
     * Real-time workers would keep the application's threads from running at all, and the kernel
     * reports a thread's waiting time only once it has run.
     */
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

static void *supervisor_main(void *arg)
{
    lull_pool *pool = arg;
    struct lull_trace_worker traced;
    lull_trace_worker_begin(&traced);
    pthread_setname_np(pthread_self(), pool->name);
    int result = set_scheduling(pool);
    lull_pool_lock(pool);
    struct lull_controller *controller = lull_controller_create(pool);
    pool->start_result = controller != NULL ? result : -ENOMEM;
    pool->supervisor_is_idle = true;
    LULL_SET(&pool->has_started, true);
    lull_pool_wake_later(pool, &pool->eventcount);
    if (pool->start_result == 0) {
        supervise(pool, controller);
    }
    lull_pool_unlock(pool);
    lull_controller_destroy(controller);
    lull_trace_worker_end(&traced);
    return NULL;
}

int lull_supervisor_start(lull_pool *pool, const struct lull_cpu_mask *cpus)
{
    int result = lull_spawn(&pool->supervisor, "the pool's thread", cpus, supervisor_main, pool);
    if (result < 0) {
        return result;
    }
    lull_park(&pool->eventcount, &pool->has_started, LULL_FOREVER);
    lull_pool_lock(pool);
    result = pool->start_result;
    lull_pool_unlock(pool);
    if (result < 0) {
        lull_sleep_join(pool->supervisor);
        return result == -ENOMEM ? lull_fail_memory()
                                 : lull_set_error(result, "cannot give the pool a `nice` of %d: %s",
                                                  pool->options.nice, strerror(-result));
    }
    return 0;
}
