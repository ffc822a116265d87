/*
 * A pool, its workers and its tasks; and why no task is left in the queue with nobody to run it.
 *
 * Two locks guard nearly everything. Submitters take the intake's, and workers the pool's, so that
 * a stream of tasks changes hands in batches. Whoever holds both took the pool's first.
 *
 * A worker is *awake* from when it is roused until it finds nothing to do. lull_pool_dispatch()
 * empties the intake and, under the intake's lock, leaves `eager` set if fewer workers are awake
 * than may be. A submitter that finds it set dispatches. One that finds it clear knows that some
 * worker is awake, and every worker dispatches after it has ceased to be, which rouses it again if
 * a task has come.
 *
 * Every sleeper's condition changes under the pool's lock, and lull_pool_unlock() then wakes it as
 * wait/eventcount.h requires. All sleepers lie in the pool's own memory, which lasts until it has
 * been destroyed and the last handle released, so a late wake-up touches nothing that is freed.
 */
#ifndef LULL_POOL_POOL_H
#define LULL_POOL_POOL_H

#include "pool/queue.h"
#include "sys/affinity.h"
#include "sys/fork.h"
#include "trace/trace.h"
#include "wait/idle.h"

#include <lull/pool.h>

#include <pthread.h>
#include <signal.h>

enum {
    /* Beyond the limit, for tasks that someone waits for. */
    LULL_EXTRA_WORKERS = 64,
    LULL_POOL_NAME_BYTES = 11,
    LULL_POOL_COUNTERS = LULL_POOL_SAMPLING_NS + 1,
    LULL_POOL_WAKES = 6,
    LULL_POOL_ENDINGS = 16
};

enum lull_task_state {
    LULL_TASK_ARRIVING, /* in the intake */
    LULL_TASK_QUEUED,
    LULL_TASK_RUNNING,
    LULL_TASK_CANCELLING, /* in its `cancelled` */
    LULL_TASK_COMPLETED,
    LULL_TASK_CANCELLED
};

struct lull_task {
    struct lull_queue_entry entry; /* `newer` also links the intake and the spare tasks */
    lull_task_fn run;
    lull_task_fn cancelled;
    void *arg;
    lull_pool *pool;
    struct lull_worker *worker;      /* that runs it; NULL on any other thread */
    struct lull_task_record *record; /* NULL unless it is traced */
    _Atomic(enum lull_task_state) state;
    int priority; /* the entry's rank, unless that is urgent */
    unsigned waiters;
    unsigned exemptions; /* waiters that are outside the budget */
    bool has_handle;
    atomic_bool must_return;
};

enum lull_worker_state {
    LULL_WORKER_VACANT,
    LULL_WORKER_WANTED, /* for the supervisor to start */
    LULL_WORKER_AWAKE,
    LULL_WORKER_IDLE,
    LULL_WORKER_LEAVING,
    LULL_WORKER_GONE /* for the supervisor to join */
};

struct lull_worker {
    /* Checkpoints read this, and take the lock if it is set. It may safely be set for nothing. */
    LULL_OWN_LINE atomic_bool must_heed;
    atomic_bool may_go; /* ends its wait for work or in the line */
    lull_pool *pool;
    unsigned number;
    enum lull_worker_state state;
    struct lull_worker *next; /* among the idle, or in the line */
    bool has_permit;
    bool in_line;
    bool is_in_mid_turn; /* in the line */
    bool turn_is_over;
    bool is_on_errand;   /* between tasks, after an exempt one: this time is exempt too */
    bool in_hook;        /* the worker's own */
    unsigned exemptions; /* of the tasks on its stack */
    lull_task *task;     /* the outermost */
    lull_task *awaited;  /* by its innermost task */
    uint64_t turns;      /* that it has begun */
    pthread_t id;
    pid_t thread;    /* 0 until it runs, and once it is gone */
    uint64_t cpu_ns; /* that has been put to the pool's account */
    struct lull_eventcount sleepers;

    /* What the supervisor saw. */
    uint64_t seen_cpu_ns;
    uint64_t seen_turns;
    uint64_t turn_began;
};

struct lull_intake {
    pthread_mutex_t mutex;
    struct lull_queue_entry *first;
    struct lull_queue_entry **end;
    struct lull_queue_entry *spare;
    uint64_t submitted;
    uint64_t refused;
    uint64_t departures; /* the pool's, when a submitter last looked */
    int64_t top_rank;
    bool eager;
};

struct lull_pool {
    /* Read mostly. */
    lull_pool_options options; /* with the defaults filled in, and no pointer but `arg` in use */
    char name[LULL_POOL_NAME_BYTES];
    atomic_bool closing; /* set under both locks */
    atomic_bool throttled;
    unsigned generation;
    unsigned slots;
    struct lull_worker *workers;
    struct lull_supervisor *supervisor;
    sigset_t blocked; /* in workers */
    struct lull_trace_probe probe;

    LULL_OWN_LINE struct lull_intake intake;

    /* A copy of the intake's, which changes about once a batch. INT64_MIN if it is empty. */
    LULL_OWN_LINE _Atomic int64_t arriving_rank;

    LULL_OWN_LINE pthread_mutex_t mutex;
    struct lull_queue queue;
    _Atomic uint64_t departures; /* from the queue; submitters read it */
    size_t running;              /* tasks, with those in their `cancelled` */
    uint64_t running_weight;
    uint64_t completed;
    uint64_t cancelled;
    uint64_t refused; /* a copy of the intake's */
    struct lull_queue_entry *spare;
    struct lull_queue_entry *last_spare;
    size_t references; /* handles, and one until it is destroyed */

    unsigned limit; /* on workers that are awake */
    unsigned awake;
    unsigned seeking; /* awake, with no task, and not in the line */
    unsigned alive;
    unsigned slots_used; /* no slot beyond has ever had a worker */
    struct lull_worker *idle;
    bool starts_barred; /* one has failed, and the supervisor will lift this */

    /* The gate. */
    unsigned allowed;
    unsigned permits;
    struct lull_worker *line;
    unsigned lined_without_task;
    unsigned lined_with_task;
    unsigned overtakings; /* of the head of the line, since one had its turn */

    uint64_t charged_ns; /* the workers' CPU time within the budget */
    uint64_t exempt_ns;
    uint64_t sampling_ns;
    uint64_t throttled_ns;
    uint64_t pauses;
    uint64_t failed_starts;

    unsigned drainers;
    unsigned room_seekers;
    bool supervisor_rests;
    unsigned wake_count;
    struct lull_eventcount *wakes[LULL_POOL_WAKES];

    /* Conditions, each a count of the times that it came true, and who sleeps on them. */
    LULL_OWN_LINE _Atomic uint64_t drains;
    _Atomic uint64_t rooms;
    struct lull_eventcount progress;
    LULL_OWN_LINE atomic_bool supervisor_called;
    struct lull_eventcount supervision;
    LULL_OWN_LINE struct lull_eventcount
        endings[LULL_POOL_ENDINGS]; /* shared out among the tasks */
};

LULL_ASSERT_APART(struct lull_pool, closing, intake);
LULL_ASSERT_APART(struct lull_pool, intake.eager, arriving_rank);
LULL_ASSERT_APART(struct lull_pool, arriving_rank, mutex);

/* A call out of a pool on this thread's stack: a worker's whole life, or a task's callback. */
struct lull_pool_frame {
    const struct lull_pool_frame *outer;
    const lull_pool *pool;
    const lull_task *task;
    struct lull_worker *worker; /* that the thread is, of whichever pool, or NULL */
};

extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL const struct lull_pool_frame *lull_pool_frame;

static inline struct lull_worker *lull_own_worker(const lull_pool *pool)
{
    struct lull_worker *worker = lull_pool_frame != NULL ? lull_pool_frame->worker : NULL;
    return worker != NULL && worker->pool == pool ? worker : NULL;
}

/* It has no threads then, and its locks may be held for ever. */
static inline bool lull_pool_is_inherited(const lull_pool *pool)
{
    return LULL_UNLIKELY(pool->generation != lull_fork_count);
}

static inline int lull_pool_fail_inherited(void)
{
    return lull_fail(-ECHILD, "the pool was inherited through fork; create a new one");
}

static inline bool lull_pool_is_closing(const lull_pool *pool)
{
    return atomic_load_explicit(&pool->closing, memory_order_relaxed);
}

static inline bool lull_task_must_return(const lull_task *task)
{
    return atomic_load_explicit(&task->must_return, memory_order_relaxed) ||
           lull_pool_is_closing(task->pool);
}

static inline bool lull_task_runs_here(const lull_task *task)
{
    const struct lull_pool_frame *frame = lull_pool_frame;
    while (frame != NULL && frame->task != task) {
        frame = frame->outer;
    }
    return frame != NULL;
}

static inline void lull_pool_lock(lull_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
}

/* Everything below needs the pool's lock unless it says otherwise. */

/* lock.c */
void lull_pool_unlock(lull_pool *pool);
void lull_pool_wake_later(lull_pool *pool, struct lull_eventcount *sleepers);
void lull_pool_wake_now(lull_pool *pool); /* those that were put off */

/* pool.c */
void lull_pool_note_progress(lull_pool *pool);
void lull_pool_set_throttled(lull_pool *pool, bool throttled, uint64_t now);
uint64_t lull_pool_count(const lull_pool *pool, lull_pool_counter counter);
void lull_pool_let_go(lull_pool *pool); /* unlocks, and drops a reference */

/* options.c, without the lock */
struct lull_thread_setup {
    struct lull_cpu_mask cpus;
    sigset_t blocked; /* in the supervisor */
};
int lull_pool_read_options(const lull_pool_options *given, lull_pool *pool,
                           struct lull_thread_setup *setup);

/* intake.c */
void lull_intake_collect(lull_pool *pool);
void lull_intake_collect_and_ask(lull_pool *pool, bool eager);
void lull_intake_recycle(lull_pool *pool, lull_task *task);
struct lull_queue_entry *lull_intake_take_spares(lull_pool *pool);
void lull_intake_free_spares(struct lull_queue_entry *spares); /* without the lock */

/* task.c. Each is given a task that has just left the queue, and unlocks around its callback. */
void lull_task_run(lull_task *task, struct lull_worker *worker);
void lull_task_drop(lull_task *task);

/* worker.c */
void lull_pool_dispatch(lull_pool *pool);
void lull_workers_dismiss(lull_pool *pool);
void lull_worker_settle(struct lull_worker *worker); /* puts its CPU time to the account */
void lull_worker_pause(struct lull_worker *worker);  /* unlocks until it may go, or retire */
void *lull_worker_main(void *arg);

/* gate.c */
void lull_gate_set(lull_pool *pool, unsigned allowed);
bool lull_gate_pass(struct lull_worker *worker); /* false after a pause, with a permit or not */
void lull_gate_leave(struct lull_worker *worker);
void lull_gate_call_out(struct lull_worker *worker);
void lull_gate_exempt(lull_task *task, bool exempt); /* as a task with exemptions starts or ends */
void lull_gate_await(lull_task *task, struct lull_worker *waiter, bool begins);

/* supervisor.c */
int lull_supervisor_start(lull_pool *pool, const struct lull_thread_setup *setup); /* no lock */
void lull_supervisor_call(lull_pool *pool);
void lull_supervisor_join(lull_pool *pool); /* no lock */

#endif
