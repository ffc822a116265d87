/*
 * In Open MPI the first of a rank's waiting threads becomes the leader, and polls for all of them.
 * Each follower sleeps on a condition variable of its own, and that pthread_cond_wait() is hooked
 * here. The hook may return spuriously: the library then checks whether the follower's requests are
 * complete or it has become the leader, and otherwise waits again. The hook solves two problems.
 *
 * - A leader that has waited for seconds sleeps for milliseconds at a time, which would delay a
 *   follower's short wait. So a follower also polls for itself: continuously at first, and then at
 *   intervals that grow with its own wait.
 * - The thread that completes a follower's request wakes the follower before it clears `signaling`.
 *   In Open MPI 4 the follower then spins on that flag without yielding. If the wake-up preempted
 *   the signaling thread, the spin lasts a whole time slice. So the hook waits for the flag first,
 *   with lull's policy.
 */
#include "preload/mpi/openmpi_followers.h"

#include "clock/clock.h"
#include "preload/mpi/thread.h"
#include "trace/counters.h"

#include <pthread.h>

/* The layout of ompi_wait_sync_t, from Open MPI's wait_sync.h. */
struct wait_sync {
    _Atomic int32_t count; /* the number of requests that are not complete */
    int32_t status;
    pthread_cond_t condition;
    pthread_mutex_t lock;
    void *links[2];
    atomic_bool signaling;
};

atomic_bool lull_leader_is_sleeping;

static void (*poll_library)(void);

/* The code of ompi_sync_wait_mt(). Only that caller's condition variable is in a wait_sync. */
static uintptr_t wait_function;
static size_t wait_function_bytes;

static bool is_complete(const struct wait_sync *sync)
{
    return atomic_load(&sync->count) <= 0;
}

static bool poll_and_check(void *sync)
{
    poll_library();
    return is_complete(sync);
}

static bool signaler_is_done(void *sync)
{
    return !atomic_load(&((struct wait_sync *)sync)->signaling);
}

/* The mutex is unlocked during polls, because the code that completes a request locks it. */
static void poll_before_sleeping(struct wait_sync *sync)
{
    pthread_mutex_unlock(&sync->lock);
    lull_mpi_progress();
    lull_mpi_notify();
    lull_mpi_end_wait();
    lull_wait_without_sleep(poll_and_check, sync, lull_mpi_wait_options());
    pthread_mutex_lock(&sync->lock);
}

static void sleep_then_poll(struct wait_sync *sync, uint64_t since)
{
    uint64_t now = lull_now();
    /*
     * A leader that is awake will signal in time, so the sleep may be long. It is still timed,
     * because the leader may go to sleep meanwhile.
     */
    uint64_t length = lull_policy_baseline_sleep(now - since, !LULL_GET(&lull_leader_is_sleeping));
    struct timespec until = lull_timespec(lull_read_clock(CLOCK_REALTIME) + length);
    lull_count(LULL_COUNTER_SLEEPS, 1);
    int error = pthread_cond_timedwait(&sync->condition, &sync->lock, &until);
    lull_count(LULL_COUNTER_SLEEP_NS, lull_now() - now);
    if (error != 0 && LULL_GET(&lull_leader_is_sleeping)) {
        pthread_mutex_unlock(&sync->lock);
        for (unsigned poll = 0; poll < LULL_OPAQUE_POLLS_PER_SWEEP && !poll_and_check(sync);
             poll++) {
        }
        pthread_mutex_lock(&sync->lock);
    }
}

static void await_signaler(struct wait_sync *sync)
{
    pthread_mutex_unlock(&sync->lock);
    lull_wait_until(signaler_is_done, sync,
                    (struct lull_wait_options){.deadline = LULL_FOREVER,
                                               .site = wait_function,
                                               .baseline = LULL_BASELINE_YIELD});
    pthread_mutex_lock(&sync->lock);
}

static int on_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    struct wait_sync *sync = (void *)((char *)condition - offsetof(struct wait_sync, condition));
    if ((uintptr_t)__builtin_return_address(0) - wait_function >= wait_function_bytes ||
        lock != &sync->lock) {
        return pthread_cond_wait(condition, lock);
    }
    if (self->following_since == 0) {
        poll_before_sleeping(sync);
        self->following_since = is_complete(sync) ? 0 : lull_now();
    } else {
        sleep_then_poll(sync, self->following_since);
    }
    if (is_complete(sync)) {
        self->following_since = 0;
        if (!signaler_is_done(sync)) {
            await_signaler(sync);
        }
    }
    return 0;
}

void lull_followers_hook(const struct lull_object *opal, void (*poll_once)(void))
{
    const Elf64_Sym *symbol = lull_object_symbol(opal, "ompi_sync_wait_mt");
    if (symbol != NULL) {
        poll_library = poll_once;
        wait_function = opal->base + symbol->st_value;
        wait_function_bytes = symbol->st_size;
        lull_hook_import(opal, "pthread_cond_wait", (lull_function)on_cond_wait);
    }
}
