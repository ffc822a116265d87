/*
 * Waiting for a 32-bit word to change: a futex whose waiters spin or yield first, and whose wakes
 * skip the system call when no thread is asleep.
 *
 * A thread sleeps in the kernel on the word itself. Before it does, it adds itself to a count of
 * sleepers in a static table, which is indexed by a hash of the word's address:
 *
 *     waiter                                    waker
 *     add 1 to the count                        change the word
 *     a fence                                   a fence
 *     sleep if the word is unchanged (futex)    if the count is not 0: wake the futex
 *
 * Because of the two fences, either the kernel sees the new value and does not put the waiter to
 * sleep, or the waker sees the count. The waker reads only the table, and the kernel uses the
 * address of a private futex only as a key, so the word may already have been freed.
 *
 * Words that share a bucket cannot steal each other's wake-ups, since each is a futex of its own.
 * The count is tagged with the address of the sleepers' word, so they do not cause each other
 * system calls either, unless threads sleep on two of them at once.
 *
 * Checked by tests/models/spin/word.pml and tests/models/relacy/word.c.
 */
#ifndef LULL_SYNC_WORD_H
#define LULL_SYNC_WORD_H

#include "wait/wait.h"

/* Returns 0 once the word differs from `expected`, or -ETIMEDOUT. It sets `options.locate` itself.
 */
int lull_word_wait_with(const uint32_t *word, uint32_t expected, struct lull_wait_options options);

/* Sleeps once, like lull_wait_sleep(), for a caller that writes the wait's loop itself. */
bool lull_word_sleep(struct lull_wait *wait, const uint32_t *word, uint32_t expected,
                     uint64_t until);

/* Where the threads that wake the word run. It is shared with the other words of its bucket. */
struct lull_notifier *lull_word_notifier(const uint32_t *word);

/* Wakes up to `count` sleeping threads. Threads that are spinning or yielding all see the change.
 */
void lull_word_wake_many(const uint32_t *word, int count);

#endif
