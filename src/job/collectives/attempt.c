/* The actions of an attempt. */
#include "job/collectives/attempt.h"

bool lull_attempt_is_due(struct lull_attempt *attempt)
{
    struct lull_collectives *state = attempt->job->collectives;
    if (attempt->result < 0 || attempt->actions++ < state->offset) {
        return false;
    }
    if (attempt->targets != NULL && !state->exchange.is_open) {
        lull_exchange_open(&state->exchange, attempt->targets);
    }
    return true;
}

void lull_attempt_record(struct lull_attempt *attempt, int result)
{
    attempt->result = result;
    attempt->job->collectives->offset += result == 0;
}

void lull_attempt_copy(struct lull_attempt *attempt, void *to, const void *from, size_t size)
{
    if (size != 0 && lull_attempt_is_due(attempt)) {
        memmove(to, from, size);
        lull_attempt_record(attempt, 0);
    }
}

void lull_attempt_send(struct lull_attempt *attempt, int rank, struct iovec data, size_t offset)
{
    if (data.iov_len != 0 && lull_attempt_is_due(attempt)) {
        lull_attempt_record(attempt, lull_exchange_send(&attempt->job->collectives->exchange, rank,
                                                        data, offset, attempt->deadline));
    }
}

void lull_attempt_receive(struct lull_attempt *attempt, size_t size)
{
    if (lull_attempt_is_due(attempt)) {
        lull_attempt_record(attempt, lull_exchange_wait(&attempt->job->collectives->exchange, size,
                                                        attempt->deadline));
    }
    attempt->targets = NULL;
}

void lull_attempt_synchronize(struct lull_attempt *attempt)
{
    const struct lull_phase phase = {.kind = LULL_PHASE_BARRIER,
                                     .signature = attempt->job->collectives->signature};
    if (lull_attempt_is_due(attempt)) {
        lull_attempt_record(
            attempt, lull_call_run_phase(attempt->job, &phase, &(uint64_t){0}, attempt->deadline));
    }
}

int lull_attempt_sum(const struct lull_attempt *attempt, uint64_t *word)
{
    const struct lull_phase phase = {.kind = LULL_PHASE_REDUCE_WORD,
                                     .signature = attempt->job->collectives->signature,
                                     .type = LULL_UINT64,
                                     .reduction = LULL_SUM,
                                     .size = sizeof *word};
    return lull_call_run_phase(attempt->job, &phase, word, attempt->deadline);
}

int lull_attempt_finish(struct lull_attempt *attempt, const char *timeout_message)
{
    lull_job *job = attempt->job;
    /* Messages to other hosts need their sender's progress, so no rank leaves before all have
     * theirs. */
    if (job->network != NULL) {
        lull_attempt_synchronize(attempt);
    }
    if (attempt->result < 0) {
        lull_exchange_close(&job->collectives->exchange);
    } else {
        free(job->collectives->scratch);
        job->collectives->scratch = NULL;
    }
    return lull_call_release(
        job, lull_call_end(job, attempt->result, attempt->deadline, timeout_message));
}
