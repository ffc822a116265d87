/* The collective calls that consist of phases alone: barrier, broadcast, allreduce, add_handler. */
#include "job/collectives/collective.h"

#include "job/collectives/reduce.h"
#include "job/failure/failure.h"

static const struct lull_phase barrier = {.kind = LULL_PHASE_BARRIER,
                                          .signature = LULL_CALL_BARRIER};

int lull_collectives_barrier(lull_job *job, uint64_t deadline)
{
    return lull_call_end(job, lull_call_run_phase(job, &barrier, &(uint64_t){0}, deadline),
                         deadline, "some rank had not reached the barrier by the deadline");
}

int lull_job_barrier(lull_job *job, uint64_t deadline)
{
    int result = lull_call_acquire_and_begin(job, LULL_CALL_BARRIER);
    return result < 0 ? result : lull_call_release(job, lull_collectives_barrier(job, deadline));
}

int lull_job_barrier_arrive(lull_job *job)
{
    int result = lull_call_acquire_and_begin(job, LULL_CALL_BARRIER);
    if (result < 0) {
        return result;
    }
    if (job->collectives->intra.has_arrived) {
        return lull_call_release(
            job, lull_fail(-EALREADY, "the rank has already arrived at the barrier"));
    }
    lull_call_arrive(job, &barrier, 0);
    return lull_call_release(job, 0);
}

int lull_job_barrier_test(lull_job *job)
{
    int result = lull_collectives_acquire(job->collectives);
    if (result < 0) {
        return result;
    }
    result = job->collectives->signature == LULL_CALL_BARRIER || lull_job_has_failed(job)
                 ? lull_call_begin(job, LULL_CALL_BARRIER)
                 : lull_fail(-EINVAL, "the rank has not arrived at the barrier");
    if (result == 0) {
        result = lull_collectives_barrier(job, 0);
    }
    if (result == 0) {
        return lull_call_release(job, 1);
    }
    return lull_call_release(job, result == -ETIMEDOUT ? 0 : result);
}

static size_t next_chunk_size(const lull_job *job, size_t size)
{
    size_t remaining = size - job->collectives->offset;
    return remaining < LULL_PHASE_MAX_BYTES ? remaining : LULL_PHASE_MAX_BYTES;
}

/* Each chunk takes one phase, before which the root copies it into its node's result buffer. */
static int run_broadcast(lull_job *job, int root, char *data, size_t size, uint64_t deadline)
{
    struct lull_collectives *state = job->collectives;
    struct lull_intra_node *intra = &state->intra;
    do {
        const struct lull_phase phase = {.kind = LULL_PHASE_BROADCAST,
                                         .signature = state->signature,
                                         .size = next_chunk_size(job, size),
                                         .has_data = lull_job_is_local(job, root)};
        if (!intra->has_arrived && job->rank == root && size != 0) {
            memcpy(lull_intra_node_result(intra, intra->phase_number + 1), data + state->offset,
                   phase.size);
        }
        int result = lull_call_run_phase(job, &phase, &(uint64_t){0}, deadline);
        if (result < 0) {
            return result;
        }
        if (job->rank != root && size != 0) {
            memcpy(data + state->offset, lull_intra_node_result(intra, intra->phase_number),
                   phase.size);
        }
        state->offset += phase.size;
    } while (state->offset < size);
    return 0;
}

int lull_job_broadcast(lull_job *job, int root, void *data, size_t size, uint64_t deadline)
{
    if (root < 0 || root >= job->size) {
        return lull_job_reject_rank(job, root);
    }
    if (data == NULL && size != 0) {
        return lull_fail(-EINVAL, "a broadcast's data is NULL, and its size is not 0");
    }
    int result =
        lull_call_acquire_and_begin(job, lull_call_signature(LULL_CALL_BROADCAST, size, root));
    if (result < 0) {
        return result;
    }
    return lull_call_release(
        job, lull_call_end(job, run_broadcast(job, root, data, size, deadline), deadline,
                           "some rank had not reached the broadcast by the deadline"));
}

/*
 * Reduces this member's share of the chunk's cache lines, from all inputs into the result buffer.
 */
static void reduce_share(const lull_job *job, const struct lull_phase *phase)
{
    const struct lull_intra_node *intra = &job->collectives->intra;
    size_t lines = (phase->size + LULL_LINE_BYTES - 1) / LULL_LINE_BYTES;
    size_t start = lines * (size_t)job->node.self / (size_t)job->node.count * LULL_LINE_BYTES;
    size_t end = lines * (size_t)(job->node.self + 1) / (size_t)job->node.count * LULL_LINE_BYTES;
    size_t size = (end < phase->size ? end : phase->size) - start;
    char *result = lull_intra_node_result(intra, intra->phase_number + 1) + start;
    memcpy(result, lull_intra_node_input(intra, intra->phase_number, phase->size, 0) + start, size);
    for (int member = 1; member < job->node.count && size != 0; member++) {
        lull_reduce(phase->type, phase->reduction, result, result,
                    lull_intra_node_input(intra, intra->phase_number, phase->size, member) + start,
                    size);
    }
}

/*
 * Each chunk takes two phases. The members copy their inputs into shared memory before the first,
 * and reduce their shares of those before the second, which also combines the nodes' results.
 */
static int reduce_array(lull_job *job, struct lull_phase phase, const char *input, char *output,
                        uint64_t deadline)
{
    struct lull_collectives *state = job->collectives;
    struct lull_intra_node *intra = &state->intra;
    for (size_t size = phase.size; state->offset < size;) {
        phase.size = next_chunk_size(job, size);
        phase.kind = state->has_inputs ? LULL_PHASE_REDUCE_BUFFER : LULL_PHASE_NODE_BARRIER;
        if (!intra->has_arrived && state->has_inputs) {
            reduce_share(job, &phase);
        } else if (!intra->has_arrived) {
            memcpy(
                lull_intra_node_input(intra, intra->phase_number + 1, phase.size, job->node.self),
                input + state->offset, phase.size);
        }
        int result = lull_call_run_phase(job, &phase, &(uint64_t){0}, deadline);
        if (result < 0) {
            return result;
        }
        if (state->has_inputs) {
            memcpy(output + state->offset, lull_intra_node_result(intra, intra->phase_number),
                   phase.size);
            state->offset += phase.size;
        }
        state->has_inputs = !state->has_inputs;
    }
    return 0;
}

/* Copies 0, 4 or 8 bytes. With constant sizes, each memcpy compiles to a single move. */
static void copy_word(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t)) {
        memcpy(to, from, sizeof(uint64_t));
    } else if (size != 0) {
        memcpy(to, from, sizeof(uint32_t));
    }
}

static int reduce_word(lull_job *job, const struct lull_phase *phase, const void *input,
                       void *output, uint64_t deadline)
{
    uint64_t word = 0;
    copy_word(&word, input, phase->size);
    int result = lull_call_run_phase(job, phase, &word, deadline);
    if (result == 0) {
        copy_word(output, &word, phase->size);
    }
    return result;
}

int lull_job_allreduce(lull_job *job, const void *input, void *output, size_t count, lull_type type,
                       lull_reduction reduction, uint64_t deadline)
{
    int result = lull_reduction_check(input, output, count, type, reduction);
    if (result < 0) {
        return result;
    }
    const struct lull_phase phase = {
        .kind = LULL_PHASE_REDUCE_WORD,
        .signature = lull_call_signature(LULL_CALL_ALLREDUCE, count,
                                         (int)(type * (LULL_XOR + 1) + reduction)),
        .type = type,
        .reduction = reduction,
        .size = count * lull_type_size(type)};
    result = lull_call_acquire_and_begin(job, phase.signature);
    if (result < 0) {
        return result;
    }
    result = phase.size <= sizeof(uint64_t) ? reduce_word(job, &phase, input, output, deadline)
                                            : reduce_array(job, phase, input, output, deadline);
    return lull_call_release(
        job, lull_call_end(job, result, deadline,
                           "some rank had not reached the allreduce by the deadline"));
}

int lull_job_add_handler(lull_job *job, lull_handler_fn handler, void *arg, unsigned *index,
                         uint64_t deadline)
{
    if (handler == NULL || index == NULL) {
        return lull_fail(-EINVAL,
                         "lull_job_add_handler needs a handler, and a place for its index");
    }
    static const struct lull_phase all_have_it = {.kind = LULL_PHASE_BARRIER,
                                                  .signature = LULL_CALL_ADD_HANDLER};
    int result = lull_call_acquire_and_begin(job, all_have_it.signature);
    if (result < 0) {
        return result;
    }
    if (!job->collectives->intra.has_arrived) {
        unsigned next = LULL_GET(&job->end_of_added_handlers);
        if (next == LULL_MAX_HANDLERS) {
            lull_call_end(job, 0, deadline, "");
            return lull_call_release(
                job, lull_set_error(-ENOSPC,
                                    "the job already has a handler %u, which is the last possible",
                                    next - 1));
        }
        /*
         * Another rank may complete the barrier and send while this one is still in it. By then all
         * ranks have the handler, so a reply can use it at once.
         */
        *index = next;
        job->all_local_ranks_handle[next] = true;
        LULL_SET(&job->end_of_added_handlers, next + 1);
        lull_job_set_handler(job, next, handler, arg);
    } else if (*index != LULL_GET(&job->end_of_added_handlers) - 1) {
        *index = LULL_GET(&job->end_of_added_handlers) - 1;
    }
    result = lull_call_run_phase(job, &all_have_it, &(uint64_t){0}, deadline);
    return lull_call_release(job,
                             lull_call_end(job, result, deadline,
                                           "some rank had not added the handler by the deadline"));
}
