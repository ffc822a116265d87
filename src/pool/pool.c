/* A pool's life, the waits on it as a whole, and its counters. */
#include "pool/pool.h"

#include "clock/clock.h"
#include "init/init.h"
#include "pool/record.h"
#include "sys/memory.h"

#include <unistd.h>

LULL_THREAD_LOCAL const struct lull_pool_frame *lull_pool_frame;

static const char *const counter_names[] = {
    "queued",       "queued_weight", "running",    "workers", "submitted",
    "refused",      "completed",     "cancelled",  "pauses",  "failed_starts",
    "throttled_ns", "worker_ns",     "sampling_ns"};

_Static_assert(sizeof counter_names / sizeof *counter_names == LULL_POOL_COUNTERS,
               "every counter has a name");

static void free_pool(lull_pool *pool)
{
    lull_intake_free_spares(lull_intake_take_spares(pool));
    pthread_mutex_destroy(&pool->mutex);
    pthread_mutex_destroy(&pool->intake.mutex);
    free(pool->queue.heap);
    free(pool->workers);
    free(pool);
}

void lull_pool_let_go(lull_pool *pool)
{
    bool is_last = --pool->references == 0;
    /* Once it is unlocked, another thread may free it. */
    lull_pool_wake_now(pool);
    lull_pool_unlock(pool);
    if (is_last) {
        free_pool(pool);
    }
}

static int allocate_tables(lull_pool *pool)
{
    unsigned most = pool->options.max_workers;
    if (most == 0) {
        most = (unsigned)lull_min((uint64_t)sysconf(_SC_NPROCESSORS_CONF), LULL_MAX_CPUS);
    }
    pool->slots = most + LULL_EXTRA_WORKERS;
    pool->workers = lull_allocate_lines(pool->slots * sizeof *pool->workers);
    pool->queue.heap = reallocarray(NULL, pool->options.queue_capacity, sizeof(void *));
    if (pool->workers == NULL || pool->queue.heap == NULL) {
        return lull_fail_memory();
    }
    for (unsigned number = 0; number < pool->slots; number++) {
        pool->workers[number].pool = pool;
        pool->workers[number].number = number;
    }
    return 0;
}

int lull_pool_create(const lull_pool_options *options, lull_pool **out)
{
    if (out == NULL) {
        return lull_fail(-EINVAL, "lull_pool_create needs a place for the pool");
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
    pthread_mutex_init(&pool->intake.mutex, NULL);
    pool->intake.end = &pool->intake.first;
    pool->intake.top_rank = INT64_MIN;
    pool->intake.eager = true;
    atomic_init(&pool->arriving_rank, INT64_MIN);
    pool->references = 1;
    pool->generation = lull_fork_count;
    struct lull_thread_setup setup;
    result = lull_pool_read_options(options, pool, &setup);
    if (result == 0) {
        result = allocate_tables(pool);
    }
    if (result == 0) {
        result = lull_supervisor_start(pool, &setup);
    }
    if (result < 0) {
        free_pool(pool);
        return result;
    }
    lull_record_pool(pool);
    *out = pool;
    return 0;
}

static bool is_drained(lull_pool *pool)
{
    if (pool->running != 0 || pool->queue.count != 0) {
        return false;
    }
    lull_intake_collect(pool);
    return pool->queue.count == 0;
}

static bool has_room(lull_pool *pool)
{
    if (pool->queue.count > pool->options.queue_capacity / 2) {
        return false;
    }
    lull_intake_collect(pool);
    return pool->queue.count <= pool->options.queue_capacity / 2;
}

static void announce(lull_pool *pool, _Atomic uint64_t *times)
{
    /* The waiter takes the lock before it returns, which orders the tasks' work before that. */
    atomic_fetch_add_explicit(times, 1, memory_order_relaxed);
    lull_pool_wake_later(pool, &pool->progress);
}

void lull_pool_note_progress(lull_pool *pool)
{
    if (pool->drainers != 0 && is_drained(pool)) {
        pool->drainers = 0;
        announce(pool, &pool->drains);
    }
    if (pool->room_seekers != 0 && has_room(pool)) {
        pool->room_seekers = 0;
        announce(pool, &pool->rooms);
    }
}

struct progress_wait {
    _Atomic uint64_t *times;
    uint64_t before;
};

static bool has_come_true(void *arg)
{
    const struct progress_wait *wait = arg;
    return atomic_load_explicit(wait->times, memory_order_relaxed) != wait->before;
}

/* Unlocks while it waits. Whoever announces the condition clears `waiters`. */
static int await_progress(lull_pool *pool, _Atomic uint64_t *times, unsigned *waiters,
                          uint64_t deadline)
{
    struct progress_wait wait = {times, atomic_load_explicit(times, memory_order_relaxed)};
    (*waiters)++;
    lull_pool_unlock(pool);
    lull_wait_on(&pool->progress, has_come_true, &wait, deadline);
    lull_pool_lock(pool);
    if (has_come_true(&wait)) {
        return 0;
    }
    (*waiters)--;
    return lull_fail_timeout();
}

static int check_may_wait(const lull_pool *pool, uint64_t deadline)
{
    if (lull_pool_is_inherited(pool)) {
        return lull_pool_fail_inherited();
    }
    for (const struct lull_pool_frame *frame = lull_pool_frame; frame != NULL && deadline != 0;
         frame = frame->outer) {
        if (frame->pool == pool) {
            return lull_fail(-EDEADLK, "a pool's own task or hook cannot wait for the pool");
        }
    }
    return lull_would_deadlock(deadline) ? lull_fail_in_callback() : 0;
}

int lull_pool_drain(lull_pool *pool, uint64_t deadline)
{
    int result = check_may_wait(pool, deadline);
    if (result == 0) {
        lull_pool_lock(pool);
        result =
            is_drained(pool) ? 0 : await_progress(pool, &pool->drains, &pool->drainers, deadline);
        lull_pool_unlock(pool);
    }
    return result;
}

int lull_pool_wait_for_room(lull_pool *pool, uint64_t deadline)
{
    int result = check_may_wait(pool, deadline);
    if (result == 0) {
        lull_pool_lock(pool);
        result =
            has_room(pool) ? 0 : await_progress(pool, &pool->rooms, &pool->room_seekers, deadline);
        lull_pool_unlock(pool);
    }
    return result;
}

int lull_pool_destroy(lull_pool *pool)
{
    if (pool == NULL) {
        return 0;
    }
    int result = check_may_wait(pool, LULL_FOREVER);
    if (result < 0) {
        return result;
    }
    lull_pool_lock(pool);
    pthread_mutex_lock(&pool->intake.mutex);
    atomic_store_explicit(&pool->closing, true, memory_order_relaxed);
    pthread_mutex_unlock(&pool->intake.mutex);
    lull_intake_collect(pool);
    lull_workers_dismiss(pool);
    while (pool->queue.count != 0) {
        lull_task *task = (lull_task *)pool->queue.oldest;
        lull_queue_remove(&pool->queue, &task->entry);
        lull_task_drop(task);
    }
    if (!is_drained(pool)) {
        await_progress(pool, &pool->drains, &pool->drainers, LULL_FOREVER);
    }
    lull_supervisor_call(pool);
    lull_pool_unlock(pool);
    lull_supervisor_join(pool);
    lull_trace_probe_remove(&pool->probe);
    lull_pool_lock(pool);
    lull_pool_let_go(pool);
    return 0;
}

void lull_pool_set_throttled(lull_pool *pool, bool throttled, uint64_t now)
{
    if (lull_pool_is_throttled(pool) != throttled) {
        atomic_store_explicit(&pool->throttled, throttled, memory_order_relaxed);
        lull_trace_throttle(&pool->probe, now, throttled);
    }
}

bool lull_pool_is_throttled(const lull_pool *pool)
{
    return atomic_load_explicit(&pool->throttled, memory_order_relaxed);
}

uint64_t lull_pool_count(const lull_pool *pool, lull_pool_counter counter)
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
    lull_intake_collect(pool);
    for (unsigned number = 0; number < pool->slots_used && counter == LULL_POOL_WORKER_NS;
         number++) {
        lull_worker_settle(&pool->workers[number]);
    }
    uint64_t value = lull_pool_count(pool, counter);
    lull_pool_unlock(pool);
    return value;
}

const char *lull_pool_counter_name(lull_pool_counter counter)
{
    return (unsigned)counter < LULL_POOL_COUNTERS ? counter_names[counter] : NULL;
}
