/*
 * Partial messages: fragmented messages whose sends have timed out midway. The receiver keeps their
 * fragments, so that a caller that tries again continues where it stopped. Without that, a message
 * that takes longer than the caller's deadline would never get through.
 *
 * The caller may change its buffer between two tries. So the sender keeps a copy of what it has
 * sent, and compares that with the buffer before it pushes the last fragment. If they differ, it
 * cancels the fragments and starts again. The receiver delivers nothing before the last fragment.
 */
#ifndef LULL_JOB_MESSAGING_PARTIAL_H
#define LULL_JOB_MESSAGING_PARTIAL_H

#include "job/messaging/outgoing.h"

struct lull_partial;

/* Allocates the job's `partials`. All of them but one together have at most `cap` bytes. */
int lull_partials_open(lull_job *job, size_t cap);
void lull_partials_free(struct lull_partials *partials);

/*
 * If an earlier send of this message from the same buffer has timed out, advances `message` to
 * where that stopped, and returns its record. The caller then owns the record. Otherwise returns
 * NULL.
 */
struct lull_partial *lull_partial_resume(lull_job *job, struct lull_outgoing *message);

/* Whether the bytes that earlier tries have sent are still those at the start of the message. */
bool lull_partial_matches(const struct lull_partial *partial, struct lull_cursor start);

/*
 * Keeps a message that has started and timed out, or else cancels it. `start` is its cursor before
 * any byte was sent. `partial` is its record from lull_partial_resume(), or NULL.
 */
void lull_partial_keep(lull_job *job, struct lull_partial *partial,
                       const struct lull_outgoing *message, struct lull_cursor start);

#endif
