#include "sync/word.h"

#include "sync/notifier.h"
#include "sys/futex.h"
#include "wait/sleep.h"
#include "wait/wake_cost.h"

#include <limits.h>

enum {
    BUCKET_BITS = 8,
    /* Linux allows at most 2^22 threads. */
    COUNT_BITS = 23
};

#define COUNT_MASK ((UINT64_C(1) << COUNT_BITS) - 1)

/* The tag of sleepers on different words. Every waker in the bucket then makes its system call. */
#define SEVERAL_WORDS 0

struct bucket {
    /* Written only around a sleep, so every waker keeps a copy of this cache line. */
    LULL_OWN_LINE _Atomic uint64_t sleepers; /* a tag, and below it a count */
    struct lull_last_wake last_wake;
    LULL_OWN_LINE struct lull_notifier notifier;
};

static struct bucket buckets[1 << BUCKET_BITS];

static struct bucket *bucket_of(const uint32_t *word)
{
    return &buckets[lull_hash_address(word, BUCKET_BITS)];
}

/* Never SEVERAL_WORDS. If two words get the same tag, that only costs needless system calls. */
static uint64_t tag_of(const uint32_t *word)
{
    return ((uint64_t)(uintptr_t)word | 1) << COUNT_BITS;
}

static void add_sleeper(struct bucket *bucket, uint64_t tag)
{
    uint64_t old = LULL_GET(&bucket->sleepers);
    uint64_t next = 0;
    do {
        uint64_t count = old & COUNT_MASK;
        next = (count == 0 || old - count == tag ? tag : SEVERAL_WORDS) + count + 1;
    } while (!atomic_compare_exchange_weak_explicit(&bucket->sleepers, &old, next,
                                                    memory_order_relaxed, memory_order_relaxed));
    /* Orders that before the kernel's load of the word. It pairs with the fence of a wake. */
    lull_fence();
}

struct lull_notifier *lull_word_notifier(const uint32_t *word)
{
    return &bucket_of(word)->notifier;
}

bool lull_word_sleep(struct lull_wait *wait, const uint32_t *word, uint32_t expected,
                     uint64_t until)
{
    struct bucket *bucket = bucket_of(word);
    uint64_t start = wait->now;
    add_sleeper(bucket, tag_of(word));
    bool was_woken = lull_wait_sleep(wait, (const _Atomic uint32_t *)word, expected, false, until);
    atomic_fetch_sub_explicit(&bucket->sleepers, 1, memory_order_relaxed);
    wait->late_ns = lull_wake_measure(&bucket->last_wake, start, wait->now);
    return was_woken;
}

static bool has_changed(const uint32_t *word, uint32_t expected)
{
    /* Acquire pairs with the caller's release store, so the waiter sees what preceded that. */
    return atomic_load_explicit((const _Atomic uint32_t *)word, memory_order_acquire) != expected;
}

int lull_word_wait_with(const uint32_t *word, uint32_t expected, struct lull_wait_options options)
{
    struct lull_wait wait;
    options.locate = lull_notifier_locate;
    options.locate_arg = lull_word_notifier(word);
    lull_wait_begin(&wait, options);
    while (!has_changed(word, expected)) {
        enum lull_step step = lull_wait_step(&wait);
        if (step == LULL_STEP_TIMEOUT) {
            return lull_fail_timeout();
        }
        if (step == LULL_STEP_SLEEP) {
            lull_word_sleep(&wait, word, expected, options.deadline);
        }
    }
    lull_wait_end(&wait);
    return 0;
}

void lull_word_wake_many(const uint32_t *word, int count)
{
    struct bucket *bucket = bucket_of(word);
    lull_notifier_record(&bucket->notifier);
    /* Orders the caller's store to the word before the next load. It pairs with add_sleeper(). */
    lull_fence();
    uint64_t sleepers = LULL_GET(&bucket->sleepers);
    uint64_t tag = sleepers & ~COUNT_MASK;
    if (sleepers != tag && (tag == tag_of(word) || tag == SEVERAL_WORDS)) {
        lull_wake_record(&bucket->last_wake);
        lull_futex_wake((const _Atomic uint32_t *)word, count, false);
    }
}

int lull_word_wait(const uint32_t *word, uint32_t expected, uint64_t deadline)
{
    if (word == NULL || (uintptr_t)word % sizeof *word != 0) {
        return lull_fail(-EINVAL, "the address of a word must be a multiple of 4, and not NULL");
    }
    if (lull_would_deadlock(deadline)) {
        return has_changed(word, expected) ? 0 : lull_fail_in_callback();
    }
    /* A word on the stack has no lasting address, so the wait history belongs to the call site. */
    uintptr_t site = (uintptr_t)__builtin_return_address(0);
    return lull_word_wait_with(word, expected,
                               (struct lull_wait_options){.deadline = deadline, .site = site});
}

void lull_word_wake(const uint32_t *word)
{
    lull_word_wake_many(word, INT_MAX);
}

void lull_word_wake_one(const uint32_t *word)
{
    lull_word_wake_many(word, 1);
}
