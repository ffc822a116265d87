/*
 * The condition variable. Its one word holds a generation, which waiters watch and sleep on, and
 * counts of the waiters that are awake and asleep.
 *
 * A waiter counts itself before it unlocks the mutex, so a signal that follows sees it. A signal
 * that sees any waiter advances the generation, which ends the wait of all that are awake, and of
 * all that are on their way into the kernel. Only if none was awake does it take one from the
 * sleepers' count and wake one thread. Because the signal updates the counts, later signals make no
 * system call for a thread that has been woken and has not run yet. It does so in one
 * compare-and-swap, and then uses only the word's address.
 *
 * A waiter changes the counts only while the generation is the one it started in. So the count of
 * those awake is exact. The sleepers' count may safely be too high, and is when a sleeper returns
 * because of a signal that was counted for another. It must not be too low. The kernel may give a
 * wake to a thread of higher priority that went to sleep after the signal. That thread therefore
 * returns as signalled, and leaves its own count for the thread that is still asleep.
 *
 * The mutex orders the callers' data, so every access here is relaxed. Checked by
 * tests/models/spin/cond.pml and tests/models/relacy/mutex.c.
 */
#include "sync/mutex.h"
#include "sync/notifier.h"
#include "sync/word.h"
#include "wait/contention.h"

#include <limits.h>

/* The fields of the word. The sleepers' count saturates, above Linux's limit on threads. */
#define GENERATION UINT64_C(0x00000000ffffffff)
#define PAUSED UINT64_C(0x0000000100000000) /* a signal clears it; it affects only speed */
#define AWAKE UINT64_C(0x000001fe00000000)
#define ASLEEP UINT64_C(0xfffffe0000000000)
#define ONE_AWAKE (AWAKE & -AWAKE)
#define ONE_ASLEEP (ASLEEP & -ASLEEP)

enum {
    /* One signal in this many wakes a sleeper even if other waiters are awake, lest it starve. */
    SIGNALS_PER_FAIR_WAKE = 1024
};

struct cond_waiter {
    _Atomic uint64_t *cond;
    uint32_t generation;
    bool is_asleep; /* which of the two counts includes it */
    bool is_spare;  /* another waiter was awake when it began */
};

static const uint32_t *generation_of(const _Atomic uint64_t *cond)
{
    return (const uint32_t *)cond + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): a failure writes to `old`. */
static bool replace(_Atomic uint64_t *cond, uint64_t *old, uint64_t next)
{
    return atomic_compare_exchange_weak_explicit(cond, old, next, memory_order_relaxed,
                                                 memory_order_relaxed);
}

static uint64_t add_sleeper(uint64_t word)
{
    return (word & ASLEEP) != ASLEEP ? word + ONE_ASLEEP : word;
}

static struct cond_waiter enter(_Atomic uint64_t *cond)
{
    lull_prefetch_to_write(cond);
    uint64_t word = LULL_GET(cond);
    bool is_full = false;
    do {
        is_full = (word & AWAKE) == AWAKE;
    } while (!replace(cond, &word, is_full ? add_sleeper(word) : word + ONE_AWAKE));
    return (struct cond_waiter){cond, (uint32_t)word, is_full, (word & AWAKE) != 0};
}

/* Moves the waiter to the sleepers' count. Returns false if it has been signalled instead. */
static bool count_as_asleep(struct cond_waiter *self)
{
    uint64_t word = LULL_GET(self->cond);
    while (!self->is_asleep && (uint32_t)word == self->generation) {
        self->is_asleep = replace(self->cond, &word, add_sleeper(word - ONE_AWAKE));
    }
    return self->is_asleep;
}

/* Takes the waiter out of its count. Returns false if it has been signalled instead. */
static bool leave(const struct cond_waiter *self)
{
    uint64_t word = LULL_GET(self->cond);
    while ((uint32_t)word == self->generation) {
        if (replace(self->cond, &word, word - (self->is_asleep ? ONE_ASLEEP : ONE_AWAKE))) {
            return true;
        }
    }
    return false;
}

/* Returns whether another signal came during the pause. */
static bool pause_for_batch(_Atomic uint64_t *cond)
{
    atomic_fetch_or_explicit(cond, PAUSED, memory_order_relaxed);
    lull_batch_pause();
    return (atomic_fetch_and_explicit(cond, ~PAUSED, memory_order_relaxed) & PAUSED) == 0;
}

static int wait_for_signal(struct cond_waiter *self, uint64_t deadline)
{
    const uint32_t *generation = generation_of(self->cond);
    struct lull_wait wait;
    lull_wait_begin(&wait, (struct lull_wait_options){.deadline = deadline,
                                                      .site = (uintptr_t)self->cond,
                                                      .locate = lull_notifier_locate,
                                                      .locate_arg = lull_word_notifier(generation),
                                                      .is_spare = self->is_spare,
                                                      .name = "condition variable"});
    while ((uint32_t)LULL_GET(self->cond) == self->generation) {
        enum lull_step step = lull_wait_step(&wait);
        if (step == LULL_STEP_TIMEOUT) {
            return leave(self) ? -ETIMEDOUT : 0;
        }
        if (step == LULL_STEP_SLEEP && count_as_asleep(self) &&
            lull_word_sleep(&wait, generation, self->generation, deadline)) {
            break;
        }
    }
    bool pauses = lull_batch_is_likely(&wait);
    lull_wait_end(&wait);
    if (pauses) {
        lull_batch_report(&wait, pause_for_batch(self->cond));
    }
    return 0;
}

int lull_cond_wait(lull_cond *cond, lull_mutex *mutex, uint64_t deadline)
{
    if (cond == NULL || mutex == NULL) {
        return lull_fail(-EINVAL, "the condition variable or its mutex is NULL");
    }
    if (!lull_mutex_is_locked(mutex)) {
        return lull_fail(-EPERM, "a wait on a condition variable needs its mutex to be locked");
    }
    if (deadline == 0) {
        return lull_fail_timeout();
    }
    struct cond_waiter self = enter((_Atomic uint64_t *)cond);
    lull_mutex_unlock(mutex);
    lull_contention_reset();
    int result = wait_for_signal(&self, deadline);
    lull_mutex_lock(mutex, LULL_FOREVER);
    return result == 0 ? 0 : lull_fail_timeout();
}

static void notify(_Atomic uint64_t *cond, bool wakes_all)
{
    uint64_t word = LULL_GET(cond);
    uint64_t woken = 0;
    do {
        if (word <= GENERATION) {
            return;
        }
        bool wakes_one = (word & AWAKE) == 0 || word % SIGNALS_PER_FAIR_WAKE == 0;
        woken = wakes_all ? word & ASLEEP : lull_min(word & ASLEEP, wakes_one ? ONE_ASLEEP : 0);
    } while (!replace(cond, &word, ((word & ASLEEP) - woken) | ((word + 1) & GENERATION)));
    lull_contention_reset();
    if (woken != 0) {
        lull_word_wake_many(generation_of(cond), wakes_all ? INT_MAX : 1);
    } else {
        lull_notifier_record(lull_word_notifier(generation_of(cond)));
    }
}

void lull_cond_signal(lull_cond *cond)
{
    notify((_Atomic uint64_t *)cond, false);
}

void lull_cond_broadcast(lull_cond *cond)
{
    notify((_Atomic uint64_t *)cond, true);
}
