/* Submitting, and the way from there to the queue. pool.h says why a worker always comes. */
#include "pool/pool.h"

#include "pool/record.h"
#include "sys/memory.h"

_Static_assert(offsetof(struct lull_task, entry) == 0, "an entry's address is its task's");

/* Both locks are held. */
static struct lull_queue_entry *empty_intake(lull_pool *pool)
{
    struct lull_intake *intake = &pool->intake;
    struct lull_queue_entry *first = intake->first;
    pool->refused = intake->refused;
    if (first != NULL) {
        intake->first = NULL;
        intake->end = &intake->first;
        intake->top_rank = INT64_MIN;
        atomic_store_explicit(&pool->arriving_rank, INT64_MIN, memory_order_relaxed);
    }
    if (pool->spare != NULL) {
        pool->last_spare->newer = intake->spare;
        intake->spare = pool->spare;
        pool->spare = NULL;
    }
    return first;
}

static void enqueue(lull_pool *pool, struct lull_queue_entry *entry)
{
    while (entry != NULL) {
        struct lull_queue_entry *next = entry->newer;
        lull_task *task = (lull_task *)entry;
        atomic_store_explicit(&task->state, LULL_TASK_QUEUED, memory_order_relaxed);
        pool->references += task->has_handle;
        lull_queue_insert(&pool->queue, entry);
        entry = next;
    }
}

void lull_intake_collect(lull_pool *pool)
{
    pthread_mutex_lock(&pool->intake.mutex);
    struct lull_queue_entry *first = empty_intake(pool);
    pthread_mutex_unlock(&pool->intake.mutex);
    enqueue(pool, first);
}

void lull_intake_collect_and_ask(lull_pool *pool, bool eager)
{
    pthread_mutex_lock(&pool->intake.mutex);
    struct lull_queue_entry *first = empty_intake(pool);
    pool->intake.eager = eager;
    pthread_mutex_unlock(&pool->intake.mutex);
    enqueue(pool, first);
}

/* Memory that one thread allocates and another frees would cost more than all the rest. */
void lull_intake_recycle(lull_pool *pool, lull_task *task)
{
    if (pool->spare == NULL) {
        pool->last_spare = &task->entry;
    }
    task->entry.newer = pool->spare;
    pool->spare = &task->entry;
}

struct lull_queue_entry *lull_intake_take_spares(lull_pool *pool)
{
    pthread_mutex_lock(&pool->intake.mutex);
    struct lull_queue_entry *first = empty_intake(pool);
    struct lull_queue_entry *spares = pool->intake.spare;
    pool->intake.spare = NULL;
    pthread_mutex_unlock(&pool->intake.mutex);
    enqueue(pool, first);
    return spares;
}

void lull_intake_free_spares(struct lull_queue_entry *spares)
{
    while (spares != NULL) {
        struct lull_queue_entry *next = spares->newer;
        free(spares);
        spares = next;
    }
}

static bool is_full(lull_pool *pool)
{
    struct lull_intake *intake = &pool->intake;
    if (intake->submitted - intake->departures >= pool->options.queue_capacity) {
        intake->departures = atomic_load_explicit(&pool->departures, memory_order_relaxed);
    }
    return intake->submitted - intake->departures >= pool->options.queue_capacity;
}

/* Under the intake's lock. */
static int admit(lull_pool *pool, lull_task **task)
{
    struct lull_intake *intake = &pool->intake;
    if (lull_pool_is_closing(pool)) {
        return lull_fail(-ESHUTDOWN, "the pool is being destroyed");
    }
    if (is_full(pool)) {
        intake->refused++;
        return lull_fail(-EAGAIN, "the pool's queue is full; see `queue_capacity`");
    }
    *task = (lull_task *)intake->spare;
    if (*task == NULL) {
        *task = malloc(sizeof **task);
        return *task != NULL ? 0 : lull_fail_memory();
    }
    intake->spare = intake->spare->newer;
    /* A worker wrote it last. */
    lull_prefetch_to_write(intake->spare);
    return 0;
}

static void append(lull_pool *pool, lull_task *task)
{
    struct lull_intake *intake = &pool->intake;
    *intake->end = &task->entry;
    intake->end = &task->entry.newer;
    intake->submitted++;
    if (task->entry.rank > intake->top_rank) {
        intake->top_rank = task->entry.rank;
        atomic_store_explicit(&pool->arriving_rank, task->entry.rank, memory_order_relaxed);
    }
}

int lull_pool_submit(lull_pool *pool, const lull_task_options *options, lull_task **out)
{
    if (lull_pool_is_inherited(pool)) {
        return lull_pool_fail_inherited();
    }
    lull_task_options copy;
    if (options == NULL || options->size != sizeof copy) {
        int result = lull_options_copy(&copy, sizeof copy, options, "lull_task_options");
        if (result < 0) {
            return result;
        }
        options = &copy;
    }
    if (options->run == NULL) {
        return lull_fail(-EINVAL, "a task needs a `run` function");
    }
    struct lull_task_record *record = lull_tracing() ? lull_record_create(options) : NULL;
    uint64_t now = lull_now();
    lull_task *task = NULL;
    pthread_mutex_lock(&pool->intake.mutex);
    int result = admit(pool, &task);
    if (result == 0) {
        *task = (lull_task){.entry = {.rank = options->priority,
                                      .queued_at = now,
                                      .weight = options->weight != 0 ? options->weight : 1},
                            .run = options->run,
                            .cancelled = options->cancelled,
                            .arg = options->arg,
                            .pool = pool,
                            .record = record,
                            .priority = options->priority,
                            .has_handle = out != NULL};
        append(pool, task);
        if (out != NULL) {
            *out = task;
        }
    }
    bool must_dispatch = result == 0 && pool->intake.eager;
    pthread_mutex_unlock(&pool->intake.mutex);
    if (must_dispatch) {
        lull_pool_lock(pool);
        lull_pool_dispatch(pool);
        lull_pool_unlock(pool);
    }
    if (result < 0) {
        free(record);
    }
    return result;
}
