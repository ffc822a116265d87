/*
 * The types that the pool's modules share: the pool, its workers and its tasks.
 *
 * Two locks guard nearly everything. Submitters take the submit queue's lock and workers take the
 * pool's, so that a stream of tasks changes hands in batches. A thread that needs both takes the
 * pool's first. Unless a comment says otherwise, the pool's lock guards every field here, and every
 * internal function of the pool must be called with it held.
 */
#ifndef LULL_POOL_STATE_H
#define LULL_POOL_STATE_H

#include "pool/queue.h"
#include "sys/fork.h"
#include "trace/trace.h"
#include "wait/idle.h"

#include <lull/pool.h>

#include <pthread.h>
#include <signal.h>

enum {
    /* Workers that may be started beyond the limit, for tasks that a thread is waiting for. */
    LULL_EXTRA_WORKERS = 64,
    /* Further workers, each of which takes the place of one that is waiting for a task. */
    LULL_REPLACEMENT_WORKERS = 1024,
    LULL_POOL_NAME_BYTES = 11,
    LULL_POOL_DEFERRED_WAKES = 6
};

enum lull_task_state {
    LULL_TASK_SUBMITTED, /* in the submit queue */
    LULL_TASK_QUEUED,    /* in the priority queue */
    LULL_TASK_RUNNING,
    LULL_TASK_CANCELLING, /* its `cancelled` callback is running */
    LULL_TASK_COMPLETED,
    LULL_TASK_CANCELLED
};

struct lull_task {
    struct lull_queue_entry entry; /* `newer` also links the submit queue and the free lists */
    lull_task_fn run;
    lull_task_fn cancelled;
    void *arg;
    lull_pool *pool;
    struct lull_worker *worker;    /* the worker that is running it, or NULL */
    struct lull_task_trace *trace; /* NULL unless it is traced */
    lull_task *outer;              /* see callback.h; only the thread that runs it uses this */
    _Atomic(const void *) thread;  /* identifies the thread that is in its callback, or NULL */
    _Atomic(enum lull_task_state) state;
    int base_priority;       /* the user's; the entry has the same one unless it has waiters */
    unsigned waiters;        /* threads that wait for it in lull_task_wait() */
    unsigned urgent_waiters; /* those waiters whose waits are urgent; see cooldown.h */
    unsigned exemptions;     /* those waiters that are themselves exempt from the budget */
    bool has_handle;
    bool caused_cooldown; /* an urgent wait for it has timed out */
    atomic_bool must_return;
};

_Static_assert(offsetof(struct lull_task, entry) == 0, "an entry's address is its task's");

enum lull_worker_state {
    LULL_WORKER_UNUSED,
    LULL_WORKER_REQUESTED, /* the supervisor is to start its thread */
    LULL_WORKER_ACTIVE,    /* running a task, searching for one, or waiting for a permit */
    LULL_WORKER_IDLE,
    LULL_WORKER_EXITING,
    LULL_WORKER_EXITED /* the supervisor is to join its thread */
};

struct lull_worker {
    /*
     * A checkpoint reads this without the lock, and consults the throttle only if it is set.
     * Setting it needlessly is safe.
     */
    LULL_OWN_LINE atomic_bool check_pending;
    atomic_bool may_continue; /* ends its wait for work or for a permit */
    lull_pool *pool;
    unsigned number;
    enum lull_worker_state state;
    struct lull_worker *next; /* in the pool's `idle` or `permit_waiters` list */
    bool has_permit;
    bool awaits_permit;
    bool was_preempted; /* it lost its permit before its time slice had expired */
    bool slice_expired;
    bool is_after_exempt_task; /* it is between tasks, and the last one was exempt */
    bool in_hook;              /* only the worker's own thread uses this */
    unsigned exemptions;       /* how many of the tasks on its stack are exempt */
    lull_task *task;           /* the outermost task on its stack */
    lull_task *awaited;        /* the task that its innermost task is waiting for */
    uint64_t slices;           /* time slices that it has begun */
    pthread_t id;
    pid_t thread;    /* 0 before the thread runs and after it has exited */
    uint64_t cpu_ns; /* its CPU time that has been added to the pool's totals */
    struct lull_eventcount eventcount;

    /* The controller's state for this worker, as of the last sample. */
    uint64_t seen_cpu_ns;
    uint64_t seen_slices;
    uint64_t slice_began_at;
};

/* A list of newly submitted tasks. Its own mutex guards every field. */
struct lull_submit_queue {
    pthread_mutex_t mutex;
    struct lull_queue_entry *first;
    struct lull_queue_entry **end;
    struct lull_queue_entry *free_list; /* finished tasks, for submitters to reuse */
    uint64_t submitted;
    uint64_t refused;
    uint64_t dequeued;   /* a copy of the pool's, refreshed only when the queue seems full */
    bool needs_dispatch; /* a submitter must call lull_pool_dispatch(); see dispatch.h */
};

/* A condition that threads wait for in drain.c. */
struct lull_pool_condition {
    _Atomic uint64_t generation; /* advances when the condition is found true; polled unlocked */
    unsigned waiters;            /* threads that are waiting in this generation */
};

/* See cooldown.h. */
struct lull_cooldown {
    uint64_t timeout_ns; /* the longest timeout that is not urgent, or 0 outside a cooldown */
    uint64_t until;      /* it does not end before this time */
};

struct lull_pool {
    /* Rarely written, and read without a lock. */
    lull_pool_options options; /* with the defaults filled in; no data pointer but `arg` is valid */
    char name[LULL_POOL_NAME_BYTES];
    atomic_bool closing; /* set under both locks */
    atomic_bool throttled;
    unsigned fork_count; /* lull_fork_count when the pool was created */
    unsigned slots;      /* the length of `workers` */
    struct lull_worker *workers;
    pthread_t supervisor;
    sigset_t worker_signal_mask;
    struct lull_trace_probe probe;

    LULL_OWN_LINE struct lull_submit_queue submit_queue;

    /*
     * The highest priority in the submit queue, or INT64_MIN if it is empty. It is written under
     * that queue's lock, about once a batch, so workers can read it cheaply without the lock.
     */
    LULL_OWN_LINE _Atomic int64_t submitted_priority;

    LULL_OWN_LINE pthread_mutex_t mutex;
    struct lull_queue queue;
    _Atomic uint64_t dequeued; /* tasks that have left `queue`; submitters read it unlocked */
    size_t running;            /* tasks in their `run` or `cancelled` callback */
    uint64_t running_weight;
    uint64_t completed;
    uint64_t cancelled;
    uint64_t refused;                   /* a copy of the submit queue's */
    struct lull_queue_entry *free_list; /* finished tasks, on their way to the submit queue */
    struct lull_queue_entry *free_list_tail;
    size_t references; /* one per task handle, and one until the pool is destroyed */

    /* The workers. See dispatch.h. */
    unsigned limit; /* the most that may be active, apart from those for urgent tasks */
    unsigned active;
    unsigned searching; /* active workers that have no task and do not wait for a permit */
    unsigned waiting;   /* active workers that are blocked in a wait for a task or a pool */
    unsigned alive;
    unsigned slots_used; /* the slots from here on have had no worker, and are not initialised */
    struct lull_worker *idle;
    bool start_failed; /* no thread is requested until the controller's next sample */

    /* The throttle. See throttle.h. */
    unsigned allowed; /* how many permits the budget allows */
    unsigned permits; /* how many are held */
    struct lull_worker *permit_waiters;
    unsigned permit_waiters_without_task;
    unsigned permit_waiters_with_task;
    unsigned bypasses; /* times in a row that the first waiter was passed over */
    struct lull_cooldown cooldown;
    uint64_t next_timeout; /* the next free turn for a worker's wait to time out; see cooldown.h */
    uint64_t next_throttled_timeout; /* the same while the pool is out of budget */

    uint64_t charged_ns; /* the workers' CPU time that counts against the budget */
    uint64_t exempt_ns;  /* the rest of their CPU time */
    uint64_t sampling_ns;
    uint64_t throttled_ns;
    uint64_t pauses;
    uint64_t failed_starts;

    bool supervisor_is_idle; /* it sleeps with no timeout */
    int start_result;        /* of the supervisor's start-up, valid once `has_started` is set */
    unsigned deferred_wake_count;
    struct lull_eventcount *deferred_wakes[LULL_POOL_DEFERRED_WAKES];
    const uint32_t *deferred_word; /* a word to wake at the unlock, or NULL */

    /* What waiting threads poll without the lock, and the eventcounts that they sleep on. */
    LULL_OWN_LINE struct lull_pool_condition drained;
    struct lull_pool_condition room;
    atomic_bool has_started;
    struct lull_eventcount eventcount; /* for the three above */
    LULL_OWN_LINE atomic_bool supervisor_notified;
    struct lull_eventcount supervisor_eventcount;
};

LULL_ASSERT_APART(struct lull_pool, closing, submit_queue);
LULL_ASSERT_APART(struct lull_pool, submit_queue.needs_dispatch, submitted_priority);
LULL_ASSERT_APART(struct lull_pool, submitted_priority, mutex);

/* The most workers that the pool's options can ever allow, without extra ones and replacements. */
static inline unsigned lull_pool_max_workers(const lull_pool *pool)
{
    return pool->slots - LULL_EXTRA_WORKERS - LULL_REPLACEMENT_WORKERS;
}

/* The functions below need no lock. */

/*
 * Whether this process inherited the pool through fork. The pool then has no threads, and its locks
 * may stay held for ever.
 */
static inline bool lull_pool_is_inherited(const lull_pool *pool)
{
    return LULL_UNLIKELY(pool->fork_count != lull_fork_count);
}

static inline int lull_pool_fail_inherited(void)
{
    return lull_fail(-ECHILD, "the pool was inherited through fork; create a new one");
}

static inline bool lull_pool_is_closing(const lull_pool *pool)
{
    return LULL_GET(&pool->closing);
}

static inline bool lull_task_must_return(const lull_task *task)
{
    return LULL_GET(&task->must_return) || lull_pool_is_closing(task->pool);
}

#endif
