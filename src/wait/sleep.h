/* One sleep of a wait, and its accounting. All of it is async-signal-safe and preserves errno. */
#ifndef LULL_WAIT_SLEEP_H
#define LULL_WAIT_SLEEP_H

#include "wait/wait.h"

/*
 * Returns when a sleep on descriptors should end: at `until`, or sooner if the sleep is used to
 * measure the cost of a wake-up (see wait/wake_cost.h).
 */
uint64_t lull_wait_descriptor_deadline(const struct lull_wait *wait, uint64_t until);

/*
 * Sleeps until `until`, a wake or a signal, while the word holds `expected`. Returns whether a wake
 * ended the sleep. If the sleep hook then blocks the thread, another sleeper gets a wake too.
 */
bool lull_wait_sleep(struct lull_wait *wait, const _Atomic uint32_t *word, uint32_t expected,
                     bool shared, uint64_t until);

/* Accounts for a sleep that the caller made itself, starting at wait->now. */
void lull_wait_record_sleep(struct lull_wait *wait);

#endif
