/* The mutex's operations. sync/mutex.h argues why they are correct. */
#include "sync/mutex.h"

#include "sync/word.h"
#include "wait/contention.h"
#include "wait/owner.h"

#include <limits.h>

#define LOCKED LULL_MUTEX_LOCKED
#define SLEEPERS LULL_MUTEX_SLEEPERS
#define ATTEMPTS LULL_MUTEX_ATTEMPTS
#define START LULL_MUTEX_START
#define RESERVATION (ATTEMPTS | START)
#define ONE_ATTEMPT (ATTEMPTS & -ATTEMPTS)

/* A reserved mutex lies unused until the waiter runs, so a wait must be much longer than that. */
#define RESERVE_AFTER_NS (500 * LULL_US)

/* The grace period of a waiter's first reservation. */
#define FIRST_GRACE_NS (2 * LULL_MS)

/* An older wait starts again, because only times within 9 minutes of each other compare rightly. */
#define MAX_AGE_NS (240 * LULL_SECOND)

enum {
    /* Times in a mutex have this many low bits removed. They wrap around after 18 minutes. */
    TIME_SHIFT = 8,
    HANDOFF_BUCKET_BITS = 6
};

/* Mutexes that share a counter cause each other's reserving threads spurious wake-ups. */
static struct {
    LULL_OWN_LINE _Atomic uint32_t count;
} handoffs[1 << HANDOFF_BUCKET_BITS];

/* One call of lull_mutex_lock() that has found the mutex unavailable. */
struct contender {
    struct lull_mutex_layout *mutex;
    uint64_t start;       /* when it first read the clock, or 0 */
    uint64_t reserved_at; /* when it made its latest reservation */
    uint32_t reservation; /* its latest, or 0 */
    uint32_t sleepers;    /* SLEEPERS once it has slept on the state, and 0 before */
    struct lull_owner_samples samples;
    struct lull_wait wait;
};

static const uint32_t *word_of(const _Atomic uint32_t *word)
{
    return (const uint32_t *)word;
}

static uint32_t short_time(uint64_t ns)
{
    return (uint32_t)(ns >> TIME_SHIFT);
}

static _Atomic uint32_t *handoffs_of(const struct lull_mutex_layout *mutex)
{
    return &handoffs[lull_hash_address(mutex, HANDOFF_BUCKET_BITS)].count;
}

static void wake_reservers(const struct lull_mutex_layout *mutex)
{
    _Atomic uint32_t *count = handoffs_of(mutex);
    /* Pairs with sleep_until_handoff(), which must see the new state if it sees the new count. */
    atomic_fetch_add_explicit(count, 1, memory_order_release);
    lull_word_wake_many(word_of(count), INT_MAX);
}

static bool has_reserved(const struct contender *self, uint32_t state)
{
    return self->reservation != 0 && (state & RESERVATION) == self->reservation;
}

/* Whether the state has no reservation, or one of a waiter that is no older than this one. */
static bool has_priority(const struct contender *self, uint32_t state)
{
    return (state & RESERVATION) == 0 ||
           (self->start != 0 && (state & START) - (short_time(self->start) & START) <= INT32_MAX);
}

static uint64_t grace_period(uint32_t reservation)
{
    return FIRST_GRACE_NS << ((reservation & ATTEMPTS) / ONE_ATTEMPT - 1);
}

/* For a state that is unlocked and reserved: how much of its grace period is left at `now`. */
static uint64_t grace_left(const struct contender *self, uint32_t state, uint64_t now)
{
    uint64_t unused_ns = (uint64_t)(short_time(now) - LULL_GET(&self->mutex->owner)) << TIME_SHIFT;
    return lull_sub_time(grace_period(state), unused_ns);
}

static bool is_available(const struct contender *self, uint32_t state)
{
    return (state & LOCKED) == 0 &&
           (has_priority(self, state) || grace_left(self, state, lull_now()) == 0);
}

static uint32_t load_state(const struct contender *self)
{
    /* Pairs with the release of an unlock, so that grace_left() reads the time of that unlock. */
    return atomic_load_explicit(&self->mutex->state, memory_order_acquire);
}

static bool change_state(struct contender *self, uint32_t state, uint32_t next)
{
    /* If this locks the mutex, it pairs with the release of the last unlock. */
    return atomic_compare_exchange_strong_explicit(&self->mutex->state, &state,
                                                   next | self->sleepers, memory_order_acquire,
                                                   memory_order_relaxed);
}

static bool take(struct contender *self, uint32_t state)
{
    return change_state(self, state, LOCKED | (state & SLEEPERS));
}

static bool should_reserve(const struct contender *self, uint32_t state)
{
    /* Waiters of one age would replace each other's reservations for ever. */
    bool is_same_age =
        (state & RESERVATION) != 0 && ((state ^ short_time(self->start)) & START) == 0;
    return (state & LOCKED) != 0 && self->wait.now - self->start >= RESERVE_AFTER_NS &&
           has_priority(self, state) && !is_same_age;
}

static void reserve(struct contender *self, uint32_t state)
{
    /* A reservation that was lost within its grace period was replaced, and has not lapsed. */
    uint32_t attempts = self->reservation & ATTEMPTS;
    if (attempts == 0 ||
        (attempts != ATTEMPTS && self->wait.now - self->reserved_at >= grace_period(attempts))) {
        attempts += ONE_ATTEMPT;
    }
    uint32_t reservation = (short_time(self->start) & START) | attempts;
    if (change_state(self, state, (state & ~RESERVATION) | reservation)) {
        self->reservation = reservation;
        self->reserved_at = self->wait.now;
    }
}

static void sleep_until_handoff(struct contender *self, uint32_t state, uint64_t until)
{
    _Atomic uint32_t *count = handoffs_of(self->mutex);
    /* Pairs with wake_reservers(). */
    uint32_t seen = atomic_load_explicit(count, memory_order_acquire);
    if (LULL_GET(&self->mutex->state) == state) {
        lull_word_sleep(&self->wait, word_of(count), seen, until);
    }
}

static void sleep_in_queue(struct contender *self, uint32_t state, uint64_t until)
{
    if ((state & SLEEPERS) != 0 || change_state(self, state, state | SLEEPERS)) {
        self->sleepers = SLEEPERS;
        lull_word_sleep(&self->wait, word_of(&self->mutex->state), state | SLEEPERS, until);
    }
}

static void sleep_once(struct contender *self, uint32_t state)
{
    uint64_t now = self->wait.now;
    uint64_t until = now + ((state & LOCKED) != 0 ? lull_policy_lock_sleep(now - self->start)
                                                  : grace_left(self, state, now));
    until = lull_min(until, self->wait.options.deadline);
    if (has_reserved(self, state)) {
        sleep_until_handoff(self, state, until);
    } else {
        sleep_in_queue(self, state, until);
    }
    if (self->wait.now < until) {
        /* The mutex has changed hands, so the policy decides afresh whether to spin. */
        lull_wait_end(&self->wait);
        self->samples = (struct lull_owner_samples){0};
    }
}

/* Withdraws the reservation and sets SLEEPERS again. Returns true if it has locked instead. */
static bool give_up(struct contender *self)
{
    for (;;) {
        uint32_t state = load_state(self);
        if (is_available(self, state)) {
            if (take(self, state)) {
                return true;
            }
        } else if (has_reserved(self, state)) {
            if (change_state(self, state, state & ~RESERVATION)) {
                wake_reservers(self->mutex);
                return false;
            }
        } else if (self->sleepers == 0 || change_state(self, state, state)) {
            return false;
        }
    }
}

static enum lull_peer locate_owner(void *arg, int cpu)
{
    struct contender *self = arg;
    bool is_locked = (LULL_GET(&self->mutex->state) & LOCKED) != 0;
    uint32_t tag = is_locked ? LULL_GET(&self->mutex->owner) : 0;
    return lull_owner_locate(&self->samples, tag, cpu, self->wait.now);
}

/* Returns true once it has locked the mutex, and false at the deadline or after MAX_AGE_NS. */
static bool contend(struct contender *self)
{
    self->start = 0;
    self->reservation = 0;
    for (enum lull_step step = LULL_STEP_POLL; step != LULL_STEP_TIMEOUT;) {
        self->start = self->start != 0 ? self->start : self->wait.now;
        if (self->wait.now - self->start >= MAX_AGE_NS) {
            break;
        }
        uint32_t state = load_state(self);
        if (is_available(self, state)) {
            if (take(self, state)) {
                return true;
            }
        } else if (should_reserve(self, state)) {
            reserve(self, state);
        } else if (step == LULL_STEP_SLEEP) {
            sleep_once(self, state);
            step = LULL_STEP_POLL;
        } else if (self->samples.has_relocked && !has_reserved(self, state)) {
            self->samples = (struct lull_owner_samples){0};
            lull_contention_back_off(&self->wait);
        } else {
            step = lull_wait_step(&self->wait);
        }
    }
    return give_up(self);
}

static void record_owner(struct lull_mutex_layout *mutex, uint32_t owner)
{
    LULL_SET(&mutex->owner, lull_owner_tag(owner, LULL_GET(&mutex->owner)));
}

static LULL_OUT_OF_LINE int lock_slowly(struct lull_mutex_layout *mutex, uint64_t deadline)
{
    struct contender self;
    self.mutex = mutex;
    self.sleepers = 0;
    self.samples = (struct lull_owner_samples){0};
    lull_wait_begin(&self.wait, (struct lull_wait_options){.deadline = deadline,
                                                           .site = (uintptr_t)mutex,
                                                           .locate = locate_owner,
                                                           .locate_arg = &self,
                                                           .name = "mutex"});
    lull_contention_begin(&self.wait);
    while (!contend(&self)) {
        if (self.wait.expired) {
            return lull_fail(-ETIMEDOUT, "the mutex was still unavailable at the deadline");
        }
    }
    record_owner(mutex, lull_owner_self());
    lull_wait_end(&self.wait);
    return 0;
}

int lull_mutex_lock(lull_mutex *mutex, uint64_t deadline)
{
    struct lull_mutex_layout *self = (struct lull_mutex_layout *)mutex;
    if (LULL_UNLIKELY(self == NULL)) {
        return lull_fail(-EINVAL, "the mutex is NULL");
    }
    uint32_t owner = lull_owner_self();
    uint32_t state = 0;
    /* Pairs with the release of the last unlock. */
    if (LULL_UNLIKELY(!atomic_compare_exchange_strong_explicit(
            &self->state, &state, LOCKED, memory_order_acquire, memory_order_relaxed))) {
        return lock_slowly(self, deadline);
    }
    record_owner(self, owner);
    return 0;
}

static LULL_OUT_OF_LINE void unlock_slowly(struct lull_mutex_layout *self, uint32_t state)
{
    uint32_t next = 0;
    do {
        if ((state & LOCKED) == 0) {
            lull_set_error_literal("a mutex was unlocked that was not locked");
            return;
        }
        next = (state & RESERVATION) != 0 ? state & ~LOCKED : 0;
        if (next != 0) {
            LULL_SET(&self->owner, short_time(lull_now()));
        }
        /* Pairs with the acquire of the next lock. The mutex may be freed from here on. */
    } while (!atomic_compare_exchange_weak_explicit(&self->state, &state, next,
                                                    memory_order_release, memory_order_relaxed));
    if (next != 0) {
        wake_reservers(self);
    } else if ((state & SLEEPERS) != 0) {
        lull_word_wake_many(word_of(&self->state), 1);
    }
}

void lull_mutex_unlock(lull_mutex *mutex)
{
    struct lull_mutex_layout *self = (struct lull_mutex_layout *)mutex;
    uint32_t state = LOCKED;
    /* Pairs with the acquire of the next lock. */
    if (LULL_UNLIKELY(!atomic_compare_exchange_strong_explicit(
            &self->state, &state, 0, memory_order_release, memory_order_relaxed))) {
        unlock_slowly(self, state);
    }
}
