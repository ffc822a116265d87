/*
 * Background work on a CPU budget. While the process's other threads are waiting for a CPU, a
 * pool's workers together get `share_percent` of the process's CPU time. CPUs that are free are
 * theirs.
 *
 * Any thread, task or hook may call everything here unless it says otherwise; no signal handler
 * may. An engine's callback may make the calls that take no deadline, except to destroy a pool, and
 * gets -EDEADLK from the others unless the deadline is 0. Tasks and hooks run with none of lull's
 * locks held, and must return on the thread that called them.
 *
 * In the child of a fork, calls on an inherited pool or its tasks return -ECHILD, or do nothing.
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
 * Only workers run tasks: a thread that waits for one never runs it itself. An `on_start` hook or
 * a `stack_size` implies this, since tasks then count on what a worker has.
 */
#define LULL_POOL_WORKERS_ONLY 1U

/* Runs on the worker. No two live workers of a pool have the same number. */
typedef void (*lull_worker_fn)(unsigned worker, void *arg);

typedef struct lull_pool_options {
    size_t size;
    unsigned max_workers;   /* up to 4096. Default: the usable CPUs, followed as they change */
    unsigned share_percent; /* up to 100, which never throttles. Default 25 */
    size_t queue_capacity;  /* tasks that have not started, up to 2^24. Default 65536 */
    uint64_t worker_weight; /* the weight of unfinished tasks that one worker is for. Default 1 */
    uint64_t idle_ns;       /* before an idle worker retires, or LULL_FOREVER. Default 1 s */
    const char *name;       /* of the threads, cut to 10 bytes. Default "lull-pool" */
    unsigned flags;

    /* What workers get, whichever thread submits. */
    int nice;          /* added to the nice value of the thread that creates the pool */
    size_t stack_size; /* up to 1 GiB. Default: that of pthread_create() */
    const int *cpus;   /* default: those of the process's main thread */
    size_t cpu_count;
    const int *signals; /* that workers take. All others are blocked, except the faults */
    size_t signal_count;

    /*
     * Optional. A worker calls on_start first and on_stop last. It calls on_pause before it waits
     * for work or for the budget, and on_resume, which may block, before it does anything else.
     */
    void *arg;
    lull_worker_fn on_start;
    lull_worker_fn on_stop;
    lull_worker_fn on_pause;
    lull_worker_fn on_resume;
} lull_pool_options;

/*
 * Starts one thread, which starts the workers when there is work and keeps their budget. Returns
 * -EINVAL for a bad option or LULL_* variable, and -EACCES for a `nice` that needs privilege.
 */
LULL_API int lull_pool_create(const lull_pool_options *options, lull_pool **out);

/*
 * Cancels every task as lull_task_cancel() would, waits for those that are running, and ends the
 * threads. Drain first to have them all run. Only the pool's own tasks and hooks may be using
 * `pool` meanwhile; handles of tasks stay usable, during and after. NULL is ignored. Returns
 * -EDEADLK, and does nothing, in one of its own tasks or hooks.
 */
LULL_API int lull_pool_destroy(lull_pool *pool);

/*
 * Returns 0 once no task is queued or running, those that tasks submit included, or -ETIMEDOUT. The
 * budget stays in force. Returns -EDEADLK in one of the pool's own tasks or hooks.
 */
LULL_API int lull_pool_drain(lull_pool *pool, uint64_t deadline);

/* As lull_pool_drain(), but only until the queue is at most half full. */
LULL_API int lull_pool_wait_for_room(lull_pool *pool, uint64_t deadline);

/*
 * Whether the pool has work and is being held to its share, so that cheaper work is the better
 * choice. It stays true while workers run within that share. One load.
 */
LULL_API bool lull_pool_is_throttled(const lull_pool *pool);

typedef enum lull_pool_counter {
    LULL_POOL_QUEUED,        /* tasks in the queue now */
    LULL_POOL_QUEUED_WEIGHT, /* their weight */
    LULL_POOL_RUNNING,       /* tasks that have started and not ended, paused ones too */
    LULL_POOL_WORKERS,       /* workers alive now */
    LULL_POOL_SUBMITTED,     /* tasks accepted so far */
    LULL_POOL_REFUSED,       /* tasks that found the queue full */
    LULL_POOL_COMPLETED,     /* tasks that have run */
    LULL_POOL_CANCELLED,     /* tasks that were cancelled before they started */
    LULL_POOL_PAUSES,        /* times that a worker paused for the budget */
    LULL_POOL_FAILED_STARTS, /* times that the system refused a thread; the pool tries again */
    LULL_POOL_THROTTLED_NS,  /* time for which lull_pool_is_throttled() was true */
    LULL_POOL_WORKER_NS,     /* the workers' CPU time */
    LULL_POOL_SAMPLING_NS    /* the CPU time of the thread that keeps the budget */
} lull_pool_counter;

/* 0 for an unknown counter. It takes the pool's lock, so keep it off hot paths. */
LULL_API uint64_t lull_pool_counter_read(lull_pool *pool, lull_pool_counter counter);

/* A name such as "queued" or "throttled_ns", or NULL past the last counter. */
LULL_API const char *lull_pool_counter_name(lull_pool_counter counter);

/* ---- Tasks ---- */

/* `task` is valid until the call returns, whether or not the submitter kept a handle. */
typedef void (*lull_task_fn)(lull_task *task, void *arg);

typedef struct lull_task_options {
    size_t size;
    lull_task_fn run;
    void *arg;
    const char *kind;       /* what `lull report` groups by, such as "compile". Copied */
    const char *name;       /* of this task, such as the method's. Copied */
    int priority;           /* higher runs first, and equal ones in the order of submission */
    unsigned weight;        /* its expected cost, in the unit of `worker_weight`. Default 1 */
    lull_task_fn cancelled; /* optional: runs instead of `run`, on the thread that cancels */
} lull_task_options;

/*
 * Queues a task, which is then run or cancelled, exactly once. It never waits. If `out` is not NULL
 * it gets a handle for lull_task_release(), before the task can start. Returns -EAGAIN if the queue
 * is full, and -ESHUTDOWN if the pool is being destroyed.
 */
LULL_API int lull_pool_submit(lull_pool *pool, const lull_task_options *options, lull_task **out);

/*
 * For a running task to call every millisecond or so, where it holds no lock. It may pause.
 * Returns -ECANCELED, without pausing, when the task should return. On another thread than the
 * task's, or in an engine's callback, it never pauses. A few loads when there is nothing to do.
 */
LULL_API int lull_task_checkpoint(lull_task *task);

/*
 * Returns 0 once the task has run, -ECANCELED once it has been cancelled instead, or -ETIMEDOUT.
 * Returns -EDEADLK inside the task itself, and in its pool's hooks.
 *
 * With any deadline but 0, the task is outside the budget for as long as the call waits, unless the
 * caller is itself a task within that budget. If it is still queued it starts at once, even beyond
 * `max_workers`: on the calling thread if the deadline is LULL_FOREVER and the caller is one of the
 * pool's workers or the pool is not LULL_POOL_WORKERS_ONLY, and otherwise on a worker.
 */
LULL_API int lull_task_wait(lull_task *task, uint64_t deadline);

/*
 * Returns 0 if the task was still queued: it will never run, and its `cancelled` has been called.
 * Returns -EINPROGRESS if it is running: its checkpoints now return -ECANCELED. Returns -EALREADY
 * if it has ended or been cancelled.
 */
LULL_API int lull_task_cancel(lull_task *task);

/*
 * A queued task keeps its age among its new equals. A running one's priority counts when the budget
 * makes tasks take turns. Returns -EALREADY if it has ended or been cancelled.
 */
LULL_API int lull_task_set_priority(lull_task *task, int priority);

/* For the running task's own thread. The trace shows the largest figure that it has reported. */
LULL_API void lull_task_report_memory(lull_task *task, uint64_t bytes);

/* Gives up the handle, which no other call may be using. The task goes on. NULL is ignored. */
LULL_API void lull_task_release(lull_task *task);

#ifdef __cplusplus
}
#endif
#endif
