/* The exclusive scan. */
#include "job/collectives/attempt.h"
#include "job/collectives/reduce.h"

/*
 * Recursive doubling. Before a step, `running` combines the inputs of the last `distance` ranks up
 * to and including the caller, and `output` the same without the caller's.
 */
static void scan_by_steps(struct lull_attempt *attempt, const void *input, void *output,
                          size_t size, lull_type type, lull_reduction reduction)
{
    const lull_job *job = attempt->job;
    char *running = job->collectives->scratch;
    const struct lull_blocks incoming = {.base = running + size, .size = size};
    lull_attempt_copy(attempt, running, input, size);
    lull_attempt_synchronize(attempt);
    for (int64_t distance = 1; distance < job->size && size != 0; distance *= 2) {
        bool has_sender = distance <= job->rank;
        attempt->targets = &incoming;
        if (job->rank + distance < job->size) {
            lull_attempt_send(attempt, job->rank + (int)distance, (struct iovec){running, size}, 0);
        }
        lull_attempt_receive(attempt, has_sender ? size : 0);
        if (has_sender && lull_attempt_is_due(attempt)) {
            lull_reduce(type, reduction, running, incoming.base, running, size);
            if (distance == 1) {
                memcpy(output, incoming.base, size);
            } else {
                lull_reduce(type, reduction, output, incoming.base, output, size);
            }
            lull_attempt_record(attempt, 0);
        }
    }
    if (job->rank == 0 && attempt->result == 0) {
        lull_reduce_identity(type, reduction, output, size);
    }
}

int lull_job_exscan(lull_job *job, const void *input, void *output, size_t count, lull_type type,
                    lull_reduction reduction, uint64_t deadline)
{
    int result = lull_reduction_check(input, output, count, type, reduction);
    if (result == 0) {
        result = lull_call_acquire_and_begin(
            job,
            lull_call_signature(LULL_CALL_EXSCAN, count, (int)(type * (LULL_XOR + 1) + reduction)));
    }
    if (result < 0) {
        return result;
    }
    size_t size = count * lull_type_size(type);
    struct lull_collectives *state = job->collectives;
    state->scratch = state->scratch != NULL ? state->scratch : malloc(2 * size + 1);
    struct lull_attempt attempt = {.job = job, .deadline = deadline};
    if (state->scratch != NULL) {
        scan_by_steps(&attempt, input, output, size, type, reduction);
    } else {
        attempt.result = lull_fail_memory();
    }
    return lull_attempt_finish(&attempt, "the scan was not complete by the deadline");
}
