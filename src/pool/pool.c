/* Creating, destroying and freeing a pool. */
#include "pool/pool.h"

#include "init/init.h"
#include "pool/counters.h"
#include "pool/dispatch.h"
#include "pool/drain.h"
#include "pool/options.h"
#include "pool/submit_queue.h"
#include "pool/supervisor.h"
#include "pool/task.h"
#include "sys/memory.h"
#include "wait/sleep_hook.h"

#include <unistd.h>

static void free_pool(lull_pool *pool)
{
    lull_free_list_destroy(lull_free_list_take(pool));
    pthread_mutex_destroy(&pool->mutex);
    pthread_mutex_destroy(&pool->submit_queue.mutex);
    free(pool->queue.heap);
    free(pool->workers);
    free(pool);
}

void lull_pool_unlock_and_unref(lull_pool *pool)
{
    bool is_last = --pool->references == 0;
    /* Wake before unlocking, because afterwards another thread may free the pool. */
    lull_pool_wake_now(pool);
    lull_pool_unlock(pool);
    if (is_last) {
        free_pool(pool);
    }
}

static int allocate_tables(lull_pool *pool)
{
    unsigned max_workers = pool->options.max_workers;
    if (max_workers == 0) {
        max_workers = (unsigned)lull_min((uint64_t)sysconf(_SC_NPROCESSORS_CONF), LULL_MAX_CPUS);
    }
    pool->slots = max_workers + LULL_EXTRA_WORKERS + LULL_REPLACEMENT_WORKERS;
    pool->workers = aligned_alloc(LULL_LINE_BYTES, pool->slots * sizeof *pool->workers);
    pool->queue.heap = reallocarray(NULL, pool->options.queue_capacity, sizeof(void *));
    return pool->workers != NULL && pool->queue.heap != NULL ? 0 : lull_fail_memory();
}

int lull_pool_create(const lull_pool_options *options, lull_pool **out)
{
    if (out == NULL) {
        return lull_fail(-EINVAL, "lull_pool_create needs a non-NULL `out`");
    }
    int result = lull_init();
    if (result < 0) {
        return result;
    }
    lull_pool *pool = lull_fork_count_start() ? lull_allocate_lines(sizeof *pool) : NULL;
    if (pool == NULL) {
        return lull_fail_memory();
    }
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_mutex_init(&pool->submit_queue.mutex, NULL);
    pool->submit_queue.end = &pool->submit_queue.first;
    pool->submit_queue.needs_dispatch = true;
    atomic_init(&pool->submitted_priority, INT64_MIN);
    pool->references = 1;
    pool->fork_count = lull_fork_count;
    struct lull_cpu_mask cpus;
    result = lull_pool_read_options(options, pool, &cpus);
    if (result == 0) {
        result = allocate_tables(pool);
    }
    if (result == 0) {
        result = lull_supervisor_start(pool, &cpus);
    }
    if (result < 0) {
        free_pool(pool);
        return result;
    }
    lull_pool_trace_counters(pool);
    *out = pool;
    return 0;
}

int lull_pool_destroy(lull_pool *pool)
{
    if (pool == NULL) {
        return 0;
    }
    int result =
        lull_pool_is_inherited(pool) ? lull_pool_fail_inherited() : lull_pool_check_may_block(pool);
    if (result < 0) {
        return result;
    }
    lull_pool_lock(pool);
    pthread_mutex_lock(&pool->submit_queue.mutex);
    LULL_SET(&pool->closing, true);
    pthread_mutex_unlock(&pool->submit_queue.mutex);
    lull_submit_queue_transfer(pool);
    lull_pool_wake_all_workers(pool);
    while (pool->queue.count != 0) {
        lull_task_discard((lull_task *)pool->queue.oldest);
    }
    lull_pool_wait_until_drained(pool);
    lull_pool_wake_supervisor(pool);
    lull_pool_unlock(pool);
    lull_sleep_join(pool->supervisor);
    lull_trace_probe_remove(&pool->probe);
    lull_pool_lock(pool);
    lull_pool_unlock_and_unref(pool);
    return 0;
}
