/* Quiescence, and the last collective of a job. */
#include "job/collectives/quiesce.h"

#include "job/collectives/collective.h"
#include "job/transport/transport.h"

/* A rank's contribution to one wave of a quiesce. */
struct packet_counts {
    lull_job *job;
    /* The upper half counts the handled packets, and the lower half those in the network. */
    uint64_t word;
};

static bool count_packets_if_idle(void *arg)
{
    struct packet_counts *counts = arg;
    const lull_job *job = counts->job;
    const struct lull_transport *network = job->network;
    uint64_t handled = network != NULL ? atomic_load(&network->packets_handled) : 0;
    uint32_t handled_locally = 0;
    /* The order matters: a handler adds to the backlog or the accesses before it counts as done. */
    if (!job->local->ops->is_idle(job->local, &handled_locally) || !lull_job_is_drained(job)) {
        return false;
    }
    uint64_t sent = network != NULL ? atomic_load(&network->packets_sent) : 0;
    counts->word = ((handled_locally + handled) << 32) + sent - handled;
    return true;
}

/*
 * Termination detection by counting, in waves. In each wave a rank waits until it is idle: it has
 * no unhandled packet in its queue, no backlog, and no access in flight. The ranks then sum two
 * counts: the packets ever handled, and the packets sent over the network minus those handled from
 * it.
 *
 * If two consecutive waves give the same sums, no rank handled anything between its two
 * contributions. So when the first wave completed, all ranks were idle at once, and only a handler
 * could have sent anything more. If the second sum is also 0, no packet is on its way to a handler.
 */
static int run_waves(lull_job *job, uint64_t deadline)
{
    static const struct lull_phase wave = {.kind = LULL_PHASE_REDUCE_WORD,
                                           .signature = LULL_CALL_QUIESCE,
                                           .type = LULL_UINT64,
                                           .reduction = LULL_SUM,
                                           .size = sizeof(uint64_t)};
    struct lull_collectives *state = job->collectives;
    do {
        struct packet_counts counts = {.job = job};
        int result = state->intra.has_arrived
                         ? 0
                         : lull_job_wait(job, count_packets_if_idle, &counts, deadline);
        if (result == 0) {
            result = lull_call_run_phase(job, &wave, &counts.word, deadline);
        }
        if (result < 0) {
            return result;
        }
        bool is_quiescent = state->has_previous_wave && counts.word == state->previous_wave &&
                            (uint32_t)counts.word == 0;
        state->has_previous_wave = !is_quiescent;
        state->previous_wave = counts.word;
    } while (state->has_previous_wave);
    return 0;
}

static int quiesce(lull_job *job, uint64_t deadline)
{
    int result = lull_call_begin(job, LULL_CALL_QUIESCE);
    return result < 0
               ? result
               : lull_call_end(
                     job, run_waves(job, deadline), deadline,
                     "at the deadline, messages were in flight or some rank had not quiesced");
}

int lull_job_quiesce(lull_job *job, uint64_t deadline)
{
    int result = lull_collectives_acquire(job->collectives);
    return result < 0 ? result : lull_call_release(job, quiesce(job, deadline));
}

/*
 * Completes an unfinished barrier or quiesce, since the other ranks are in that call. An unfinished
 * quiesce cannot serve as the leave's own, because its waves do not cover what was sent after it.
 */
static int complete_earlier_call(lull_job *job, uint64_t deadline)
{
    if (job->collectives->signature == LULL_CALL_BARRIER) {
        return lull_collectives_barrier(job, deadline);
    }
    return job->collectives->signature == LULL_CALL_QUIESCE ? quiesce(job, deadline) : 0;
}

int lull_collectives_leave(lull_job *job, uint64_t deadline)
{
    static const struct lull_phase last_barrier = {.kind = LULL_PHASE_BARRIER,
                                                   .signature = LULL_CALL_LEAVE};
    int result = complete_earlier_call(job, deadline);
    if (result == 0) {
        result = quiesce(job, deadline);
    }
    if (result < 0) {
        return result;
    }
    atomic_store(&job->is_leaving, true);
    result = lull_call_run_phase(job, &last_barrier, &(uint64_t){0}, deadline);
    return lull_call_end(job, result, deadline, "some rank had not left by the deadline");
}
