/* How a stopped or attaching thread waits for the resume. */
#ifndef LULL_SAFEPOINT_BLOCK_H
#define LULL_SAFEPOINT_BLOCK_H

#include "safepoint/state.h"

/*
 * Returns once is_over(self) has returned true, and does not call it again after that. Meanwhile
 * the thread may act as the chain waker (wait_queue.h) or as the helper (synchronize.h). An
 * interrupted thread may also end its own stop (stall.h). It is async-signal-safe and preserves
 * errno.
 */
void lull_mutator_block(lull_mutator *self, const struct lull_place *place,
                        bool (*is_over)(lull_mutator *self), bool may_spin);

#endif
