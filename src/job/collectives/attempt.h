/*
 * A collective call that uses the exchange is written as a fixed sequence of actions. An attempt at
 * the call goes through that sequence, skips the actions that earlier attempts have done, and does
 * nothing more after an error such as a timeout.
 *
 * Every such call includes a phase, which detects mismatched calls, and keeps any rank from getting
 * more than one call ahead of another.
 */
#ifndef LULL_JOB_COLLECTIVES_ATTEMPT_H
#define LULL_JOB_COLLECTIVES_ATTEMPT_H

#include "job/collectives/call.h"

struct lull_attempt {
    lull_job *job;
    uint64_t deadline;
    const struct lull_blocks *targets; /* of the exchange's current step, or NULL between steps */
    size_t actions;                    /* how many the attempt has done or skipped */
    int result;
};

/* Returns whether the next action is to be done now. If so, the caller then records its result. */
bool lull_attempt_is_due(struct lull_attempt *attempt);
void lull_attempt_record(struct lull_attempt *attempt, int result);

/* Each of these is one action. Receiving ends a step of the exchange, and synchronizing is a phase.
 */
void lull_attempt_copy(struct lull_attempt *attempt, void *to, const void *from, size_t size);
void lull_attempt_send(struct lull_attempt *attempt, int rank, struct iovec data, size_t offset);
void lull_attempt_receive(struct lull_attempt *attempt, size_t size);
void lull_attempt_synchronize(struct lull_attempt *attempt);

/* For an action of the caller's own: a phase that sums a word over all ranks. */
int lull_attempt_sum(const struct lull_attempt *attempt, uint64_t *word);

/* Ends the attempt, releases the collectives, and returns the call's result. */
int lull_attempt_finish(struct lull_attempt *attempt, const char *timeout_message);

#endif
