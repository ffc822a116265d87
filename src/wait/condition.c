#include "wait/condition.h"

#include "trace/counters.h"
#include "wait/sleep.h"

enum {
    BUCKET_BITS = 9
};

/* LULL_WAIT may forbid sleeping. A spin then returns to the library after this long. */
#define MAX_FORCED_SPIN_NS (10 * LULL_MS)

/* Condition variables that share a bucket cause each other spurious wake-ups. */
static struct bucket {
    LULL_OWN_LINE atomic_uint signals;
    struct lull_last_wake last_wake;
    atomic_uint sleepers; /* only for measuring wake-ups */
} buckets[1 << BUCKET_BITS];

/* The thread's wait, which lasts from a call that spins to the next call, which sleeps. */
static LULL_THREAD_LOCAL struct {
    struct lull_wait wait;
    const pthread_cond_t *will_sleep_on;
    unsigned signals; /* the bucket's count when the wait began */
} current;

static struct bucket *bucket_of(const pthread_cond_t *cond)
{
    return &buckets[lull_hash_address(cond, BUCKET_BITS)];
}

static bool is_forced_spin_over(const struct lull_wait *wait)
{
    return wait->stage > LULL_STAGE_OPTIMISTIC && wait->observed.mode != LULL_WAIT_AUTO &&
           wait->now - wait->start >= MAX_FORCED_SPIN_NS;
}

static int spin(pthread_cond_t *cond, pthread_mutex_t *mutex, struct lull_wait_options options)
{
    struct bucket *bucket = bucket_of(cond);
    current.signals = LULL_GET(&bucket->signals);
    int error = pthread_mutex_unlock(mutex);
    if (error != 0) {
        return error;
    }
    lull_wait_begin(&current.wait, options);
    while (LULL_GET(&bucket->signals) == current.signals && !is_forced_spin_over(&current.wait)) {
        if (lull_wait_step(&current.wait) == LULL_STEP_SLEEP) {
            current.will_sleep_on = cond;
            return pthread_mutex_lock(mutex);
        }
    }
    /* The signalling thread holds the mutex for a moment longer, which is not worth a sleep. */
    while ((error = pthread_mutex_trylock(mutex)) == EBUSY) {
        if (lull_wait_step(&current.wait) == LULL_STEP_SLEEP) {
            error = pthread_mutex_lock(mutex);
            break;
        }
    }
    lull_wait_end(&current.wait);
    return error;
}

static int sleep_until_signal(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    struct bucket *bucket = bucket_of(cond);
    struct lull_wait *wait = &current.wait;
    uint64_t start = wait->now;
    lull_count(LULL_COUNTER_SLEEPS, 1);
    atomic_fetch_add_explicit(&bucket->sleepers, 1, memory_order_relaxed);
    int error = pthread_cond_wait(cond, mutex);
    atomic_fetch_sub_explicit(&bucket->sleepers, 1, memory_order_relaxed);
    lull_wait_record_sleep(wait);
    wait->late_ns = lull_wake_measure(&bucket->last_wake, start, wait->now);
    lull_wait_end(wait);
    return error;
}

int lull_condition_wait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                        struct lull_wait_options options)
{
    bool is_same_wait =
        current.will_sleep_on == cond && LULL_GET(&bucket_of(cond)->signals) == current.signals;
    current.will_sleep_on = NULL;
    return is_same_wait ? sleep_until_signal(cond, mutex) : spin(cond, mutex, options);
}

int lull_condition_signal(pthread_cond_t *cond)
{
    struct bucket *bucket = bucket_of(cond);
    /* The mutex orders the predicate, and the counter only cuts a spin short. */
    atomic_fetch_add_explicit(&bucket->signals, 1, memory_order_relaxed);
    if (LULL_GET(&bucket->sleepers) != 0) {
        lull_wake_record(&bucket->last_wake);
    }
    return pthread_cond_signal(cond);
}
