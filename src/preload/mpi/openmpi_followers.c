/*
 * In Open MPI the first of a rank's waiting threads, the leader, polls for all. The followers sleep
 * on a condition variable each, and that call is replaced here. It may return spuriously, upon
 * which the library checks whether the follower is done or has become the leader.
 *
 * - The leader may have waited for seconds, and be sleeping for milliseconds at a time. So a
 *   follower also polls for itself: at first, and then as often as its own wait calls for.
 * - Whoever completes a follower's request clears `signaling` only after it has woken the follower,
 *   which in version 4 spins for that without ever yielding. If the wake-up has preempted the
 *   signaler, the spin lasts a whole time slice. So the follower first waits for it as lull does.
 */
#include "preload/mpi/openmpi_followers.h"

#include "clock/clock.h"
#include "preload/mpi/thread.h"

#include <pthread.h>

/* ompi_wait_sync_t, from wait_sync.h. */
struct wait_sync {
    _Atomic int32_t count; /* of the requests that are not complete */
    int32_t status;
    pthread_cond_t condition;
    pthread_mutex_t lock;
    void *links[2];
    atomic_bool signaling;
};

enum {
    /* Some sources are checked in one pass of so many. */
    PASSES_A_ROUND = 8
};

atomic_bool lull_leader_sleeps;

static void (*make_pass)(void);

/* The code of ompi_sync_wait_mt(), the one caller whose condition variable is in such a struct. */
static uintptr_t waiting_code;
static size_t waiting_code_bytes;

static bool is_complete(const struct wait_sync *sync)
{
    return atomic_load(&sync->count) <= 0;
}

static bool is_complete_after_pass(void *sync)
{
    make_pass();
    return is_complete(sync);
}

static bool signaler_has_left(void *sync)
{
    return !atomic_load(&((struct wait_sync *)sync)->signaling);
}

/* The mutex is free during polls, since whoever completes the request takes it. */
static void poll_at_first(struct wait_sync *sync)
{
    pthread_mutex_unlock(&sync->lock);
    lull_mpi_progress();
    lull_mpi_notify();
    lull_mpi_end_wait();
    lull_wait_without_sleep(is_complete_after_pass, sync, lull_mpi_wait_options());
    pthread_mutex_lock(&sync->lock);
}

static void sleep_then_poll(struct wait_sync *sync, uint64_t waited_ns)
{
    /* A leader that is awake will signal, unless it goes to sleep meanwhile. */
    uint64_t length = lull_policy_baseline_sleep(waited_ns, !LULL_GET(&lull_leader_sleeps));
    struct timespec until = lull_timespec(lull_read_clock(CLOCK_REALTIME) + length);
    if (pthread_cond_timedwait(&sync->condition, &sync->lock, &until) != 0 &&
        LULL_GET(&lull_leader_sleeps)) {
        pthread_mutex_unlock(&sync->lock);
        for (unsigned pass = 0; pass < PASSES_A_ROUND && !is_complete_after_pass(sync); pass++) {
        }
        pthread_mutex_lock(&sync->lock);
    }
}

static void await_signaler(struct wait_sync *sync)
{
    pthread_mutex_unlock(&sync->lock);
    lull_wait_until(signaler_has_left, sync,
                    (struct lull_wait_options){.deadline = LULL_FOREVER,
                                               .site = waiting_code,
                                               .baseline = LULL_BASELINE_YIELD});
    pthread_mutex_lock(&sync->lock);
}

static int follow(pthread_cond_t *condition, pthread_mutex_t *lock)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    struct wait_sync *sync = (void *)((char *)condition - offsetof(struct wait_sync, condition));
    if ((uintptr_t)__builtin_return_address(0) - waiting_code >= waiting_code_bytes ||
        lock != &sync->lock) {
        return pthread_cond_wait(condition, lock);
    }
    if (self->following_since == 0) {
        poll_at_first(sync);
        self->following_since = is_complete(sync) ? 0 : lull_now();
    } else {
        sleep_then_poll(sync, lull_now() - self->following_since);
    }
    if (is_complete(sync)) {
        self->following_since = 0;
        if (!signaler_has_left(sync)) {
            await_signaler(sync);
        }
    }
    return 0;
}

void lull_followers_hook(const struct lull_object *opal, void (*poll_once)(void))
{
    const Elf64_Sym *symbol = lull_object_symbol(opal, "ompi_sync_wait_mt");
    if (symbol != NULL) {
        make_pass = poll_once;
        waiting_code = opal->base + symbol->st_value;
        waiting_code_bytes = symbol->st_size;
        lull_hook_import(opal, "pthread_cond_wait", (lull_function)follow);
    }
}
