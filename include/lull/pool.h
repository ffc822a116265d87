/*
 * A thread pool for background work on a CPU budget. While the process's other threads are waiting
 * for a CPU, the pool's workers together get `share_percent` of the process's CPU time. The workers
 * may also use any CPUs that are free.
 *
 * Unless its comment says otherwise, any thread, task or hook may call any function here, and no
 * signal handler may. An engine's callback may call the functions that take no deadline, except
 * lull_pool_destroy(). The other functions return -EDEADLK there if they would have to wait and the
 * deadline is not 0. Tasks and hooks run with none of lull's locks held, and must return on the
 * thread that called them. A task that leaves by longjmp or an exception instead never ends, so its
 * pool can no longer be drained or destroyed.
 *
 * In the child of a fork, calls on an inherited pool or its tasks return -ECHILD or do nothing.
 */
#ifndef LULL_POOL_H
#define LULL_POOL_H

#include <lull/clock.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lull_pool lull_pool;
typedef struct lull_task lull_task;

/* ---- Pools ---- */

/*
 * With this flag only workers run tasks, and a thread that waits for a task never runs it itself.
 * An `on_start` hook or a `stack_size` implies the flag, since tasks may then depend on how a
 * worker was set up.
 */
#define LULL_POOL_WORKERS_ONLY 1U

/* A hook, which runs on the worker's thread. No two live workers of a pool have the same number. */
typedef void (*lull_worker_fn)(unsigned worker, void *arg);

typedef struct lull_pool_options {
    size_t size;
    /* At most 4096. The default is the number of usable CPUs, and follows changes to it. */
    unsigned max_workers;
    unsigned share_percent; /* at most 100, which never throttles. The default is 25 */
    /* How many tasks may be waiting to start, at most 2^24. The default is 65536. */
    size_t queue_capacity;
    /* The total weight of unfinished tasks that warrants one worker. The default is 1. */
    uint64_t worker_weight;
    /* How long a worker may be idle before it exits, or LULL_FOREVER. The default is 1 s. */
    uint64_t idle_ns;
    const char *name; /* the threads' name, cut to 10 bytes. The default is "lull-pool" */
    unsigned flags;

    /* Settings of the worker threads. They do not depend on which thread submits a task. */
    int nice;          /* added to the nice value of the thread that creates the pool */
    size_t stack_size; /* at most 1 GiB. The default is that of pthread_create() */
    const int *cpus;   /* the default is the CPUs of the process's main thread */
    size_t cpu_count;
    /* Signals to unblock in workers. All others are blocked, except faults such as SIGSEGV. */
    const int *signals;
    size_t signal_count;

    /*
     * Optional hooks, and the argument that they get. A worker calls on_start first and on_stop
     * last. It calls on_pause before it waits for work or for the budget. After the wait it calls
     * on_resume, which may block, before it does anything else.
     */
    void *arg;
    lull_worker_fn on_start;
    lull_worker_fn on_stop;
    lull_worker_fn on_pause;
    lull_worker_fn on_resume;
} lull_pool_options;

/*
 * Creates a pool. It starts one thread, which starts workers when there is work and enforces their
 * budget. Returns -EINVAL for a bad option or LULL_* variable, and -EACCES for a `nice` that needs
 * privilege. Any thread or callback may call it.
 */
LULL_API int lull_pool_create(const lull_pool_options *options, lull_pool **out);

/*
 * Cancels every task as lull_task_cancel() would, waits for the running ones to return, and ends
 * the pool's threads. To have every task run, call lull_pool_drain() first. NULL is ignored.
 *
 * Only the pool's own tasks and hooks may use `pool` during the call. Task handles stay usable
 * during and after it. Any thread may call it, but in one of the pool's own tasks or hooks, or in
 * an engine's callback, it does nothing and returns -EDEADLK.
 */
LULL_API int lull_pool_destroy(lull_pool *pool);

/*
 * Waits until no task is queued or running, including tasks that other tasks submit. Returns 0 or
 * -ETIMEDOUT. The budget stays in force meanwhile. Any thread may call it. In the pool's own tasks
 * and hooks and in an engine's callback, it returns -EDEADLK if it would have to wait and the
 * deadline is not 0.
 */
LULL_API int lull_pool_drain(lull_pool *pool, uint64_t deadline);

/*
 * Waits until the queue is at most half full. Its results, and the threads that may call it, are
 * those of lull_pool_drain().
 */
LULL_API int lull_pool_wait_for_room(lull_pool *pool, uint64_t deadline);

/*
 * Returns whether the pool has work and is limited to its share, in which case the caller may
 * prefer cheaper work. It stays true while workers run within that share. The call is a single
 * load. Any thread or callback may call it.
 */
LULL_API bool lull_pool_is_throttled(const lull_pool *pool);

typedef enum lull_pool_counter {
    LULL_POOL_QUEUED,        /* tasks in the queue now */
    LULL_POOL_QUEUED_WEIGHT, /* the total weight of those tasks */
    LULL_POOL_RUNNING,       /* tasks that have started and not ended, including paused ones */
    LULL_POOL_WORKERS,       /* workers alive now */
    LULL_POOL_SUBMITTED,     /* tasks accepted so far */
    LULL_POOL_REFUSED,       /* tasks that found the queue full */
    LULL_POOL_COMPLETED,     /* tasks that have run */
    LULL_POOL_CANCELLED,     /* tasks that were cancelled before they started */
    LULL_POOL_PAUSES,        /* times that a worker paused for the budget */
    LULL_POOL_FAILED_STARTS, /* times that the system refused a thread; the pool tries again */
    LULL_POOL_THROTTLED_NS,  /* time for which lull_pool_is_throttled() was true */
    LULL_POOL_WORKER_NS,     /* the workers' CPU time */
    LULL_POOL_SAMPLING_NS    /* the CPU time of the thread that enforces the budget */
} lull_pool_counter;

/*
 * Returns a counter's value, or 0 for an unknown counter. It takes the pool's lock, so keep it off
 * hot paths. Any thread or callback may call it.
 */
LULL_API uint64_t lull_pool_counter_read(lull_pool *pool, lull_pool_counter counter);

/*
 * Returns a counter's name, such as "queued" or "throttled_ns", or NULL past the last counter. Any
 * thread or callback may call it.
 */
LULL_API const char *lull_pool_counter_name(lull_pool_counter counter);

/* ---- Tasks ---- */

/*
 * A task's callback. `task` is valid until the callback returns, whether or not the submitter kept
 * a handle.
 */
typedef void (*lull_task_fn)(lull_task *task, void *arg);

typedef struct lull_task_options {
    size_t size;
    lull_task_fn run;
    void *arg;
    const char *kind; /* what `lull report` groups by, such as "compile". It is copied */
    /* A name for this task, such as that of the method to compile. It is copied. */
    const char *name;
    /* Higher priorities run first, and equal ones in the order of submission. */
    int priority;
    /* The expected cost, in the unit of `worker_weight`. The default is 1. */
    unsigned weight;
    lull_task_fn cancelled; /* optional: runs instead of `run`, on the thread that cancels */
} lull_task_options;

/*
 * Queues a task, which is then either run or cancelled, exactly once. The call never waits. If
 * `out` is not NULL, a handle is stored there before the task can start; release it with
 * lull_task_release(). Returns -EAGAIN if the queue is full, and -ESHUTDOWN if the pool is being
 * destroyed. Any thread or callback may call it.
 */
LULL_API int lull_pool_submit(lull_pool *pool, const lull_task_options *options, lull_task **out);

/*
 * Lets the pool pause a running task to keep to the budget. Call it about every millisecond, where
 * the task holds no lock. Returns -ECANCELED, without pausing, when the task should return, and
 * otherwise 0. When there is nothing to do it costs a few loads.
 *
 * Any thread or callback may call it, but it pauses only on the task's own thread and outside an
 * engine's callback.
 */
LULL_API int lull_task_checkpoint(lull_task *task);

/*
 * Waits for a task to end. Returns 0 once the task has run, -ECANCELED once it has been cancelled
 * instead, or -ETIMEDOUT. Any thread may call it. Inside the task itself, in its pool's hooks and
 * in an engine's callback, it returns -EDEADLK if the task has not ended and the deadline is not 0.
 *
 * With any deadline but 0, the task is exempt from the budget for as long as the call waits, unless
 * the caller is itself a task within that budget. A task that is still queued starts at once, even
 * beyond `max_workers`. It runs on the calling thread if the deadline is LULL_FOREVER and either
 * the caller is one of the pool's workers or the pool lacks LULL_POOL_WORKERS_ONLY. Otherwise it
 * runs on a worker, as it also does if the caller is a task with less than half of its stack left.
 *
 * Once such a wait has timed out, waits of up to twice its length only put their tasks first in
 * line, until the pool is back within `max_workers` and its budget. Polling with short deadlines
 * therefore lifts neither. On a worker such a wait may also time out late, if many workers are
 * waiting or their pool is out of budget.
 *
 * Returns -EAGAIN to a task if waits are nested so deeply that the pool cannot get another worker.
 * The awaited task then stays queued.
 */
LULL_API int lull_task_wait(lull_task *task, uint64_t deadline);

/*
 * Cancels a task. Returns 0 if the task was still queued: it will never run, and its `cancelled`
 * callback has been called. Returns -EINPROGRESS if it is running: its checkpoints now return
 * -ECANCELED. Returns -EALREADY if it has ended or been cancelled. Any thread or callback may call
 * it.
 */
LULL_API int lull_task_cancel(lull_task *task);

/*
 * Changes a task's priority. Among tasks of the new priority, a queued task is still ordered by
 * when it was submitted. A running task's priority matters when the budget lets fewer workers run
 * than have tasks. Returns -EALREADY if the task has ended or been cancelled. Any thread or
 * callback may call it.
 */
LULL_API int lull_task_set_priority(lull_task *task, int priority);

/*
 * Reports how much memory a task uses. The trace shows the largest figure reported. Only the
 * running task may call it; on another thread it does nothing.
 */
LULL_API void lull_task_report_memory(lull_task *task, uint64_t bytes);

/*
 * Releases a task's handle, which no other call may be using. The task itself is not affected. NULL
 * is ignored. Any thread or callback may call it.
 */
LULL_API void lull_task_release(lull_task *task);

#ifdef __cplusplus
}
#endif
#endif
