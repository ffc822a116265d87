/*
 * The collective calls that give each rank different data, or data of other ranks' own: all-gather,
 * all-to-all and the exclusive scan.
 *
 * Those that use the exchange also run a phase, which detects mismatched calls, and keeps any rank
 * from getting more than one call ahead of another. Each is written as a fixed sequence of actions.
 * A call that resumes goes through the same sequence, and skips the actions that are done.
 */
#include "job/collectives/call.h"
#include "job/collectives/reduce.h"
#include "job/failure/failure.h"
#include "sys/nanoseconds.h"

/*
 * A block of up to this size is sent before the receiver is known to be in the call, which saves a
 * wait. The receiver may then have to copy it twice.
 */
#define MAX_EAGER_BYTES ((size_t)16 << 10)

/* One thread's attempt at a call. */
struct attempt {
    lull_job *job;
    uint64_t deadline;
    const struct lull_blocks *targets; /* of the exchange's current step, or NULL between steps */
    size_t actions;                    /* how many the attempt has done or skipped */
    int result;
};

/* Returns whether the next action is to be done now. If so, the caller passes its result on. */
static bool is_due(struct attempt *attempt)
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

static void record(struct attempt *attempt, int result)
{
    attempt->result = result;
    attempt->job->collectives->offset += result == 0;
}

static void copy(struct attempt *attempt, void *to, const void *from, size_t size)
{
    if (size != 0 && is_due(attempt)) {
        memmove(to, from, size);
        record(attempt, 0);
    }
}

static void send_to(struct attempt *attempt, int rank, struct iovec data, size_t offset)
{
    if (data.iov_len != 0 && is_due(attempt)) {
        record(attempt, lull_exchange_send(&attempt->job->collectives->exchange, rank, data, offset,
                                           attempt->deadline));
    }
}

/* Ends a step of the exchange. */
static void receive(struct attempt *attempt, size_t size)
{
    if (is_due(attempt)) {
        record(attempt,
               lull_exchange_wait(&attempt->job->collectives->exchange, size, attempt->deadline));
    }
    attempt->targets = NULL;
}

static void synchronize(struct attempt *attempt)
{
    const struct lull_phase phase = {.kind = LULL_PHASE_BARRIER,
                                     .signature = attempt->job->collectives->signature};
    if (is_due(attempt)) {
        record(attempt,
               lull_call_run_phase(attempt->job, &phase, &(uint64_t){0}, attempt->deadline));
    }
}

/* Ends the attempt, and releases the collectives. */
static int finish(struct attempt *attempt, const char *timeout_message)
{
    lull_job *job = attempt->job;
    /* Messages to other hosts need their sender's progress, so no rank leaves before all have
     * theirs. */
    if (job->network != NULL) {
        synchronize(attempt);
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

/* Returns the rank that is `distance` after the caller, counting round. The distance is below the
 * size. */
static int rank_after(const lull_job *job, int distance)
{
    return distance < job->size - job->rank ? job->rank + distance
                                            : distance - (job->size - job->rank);
}

static int check_arrays(const lull_job *job, const void *input, const void *output, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(size, (size_t)job->size, &total) || total > PTRDIFF_MAX) {
        return lull_set_error(-EINVAL, "%zu bytes for each of %d ranks are too many for any array",
                              size, job->size);
    }
    return (input == NULL || output == NULL) && size != 0
               ? lull_fail(-EINVAL, "a collective's input or output is NULL, and its size is not 0")
               : 0;
}

/* ---- All-gather ---- */

/* Each chunk takes one phase, before which every member copies it into shared memory. */
static int gather_on_node(lull_job *job, const char *input, char *output, size_t size,
                          uint64_t deadline)
{
    struct lull_collectives *state = job->collectives;
    struct lull_intra_node *intra = &state->intra;
    const struct lull_phase phase = {.kind = LULL_PHASE_BARRIER, .signature = state->signature};
    do {
        size_t offset = state->offset;
        size_t chunk = lull_min(size - offset, LULL_INPUT_MAX_BYTES);
        if (!intra->has_arrived && chunk != 0) {
            memcpy(lull_intra_node_input(intra, intra->phase_number + 1, chunk, job->rank),
                   input + offset, chunk);
            lull_call_arrive(job, &phase, 0);
            memmove(output + (size_t)job->rank * size + offset, input + offset, chunk);
        }
        int result = lull_call_run_phase(job, &phase, &(uint64_t){0}, deadline);
        if (result < 0) {
            return result;
        }
        for (int distance = 1; distance < job->size && chunk != 0; distance++) {
            int rank = rank_after(job, distance);
            memcpy(output + (size_t)rank * size + offset,
                   lull_intra_node_input(intra, intra->phase_number, chunk, rank), chunk);
        }
        state->offset += chunk;
    } while (state->offset < size);
    return 0;
}

/*
 * Bruck's algorithm, which takes log2(ranks) steps. Before a step the rank has the blocks of the
 * `distance` ranks from its own on. It passes them to the rank that is as far before it.
 */
static void gather_by_steps(struct attempt *attempt, const char *input, char *output, size_t size)
{
    const lull_job *job = attempt->job;
    size_t total = (size_t)job->size * size;
    size_t own = (size_t)job->rank * size;
    const struct lull_blocks everything = {.base = output, .size = total};
    synchronize(attempt);
    if (size == 0) {
        return;
    }
    copy(attempt, output + own, input, size);
    for (size_t distance = 1; distance < (size_t)job->size; distance *= 2) {
        size_t bytes = lull_min(distance * size, total - distance * size);
        size_t before_end = lull_min(bytes, total - own);
        int receiver = rank_after(job, job->size - (int)distance);
        attempt->targets = &everything;
        send_to(attempt, receiver, (struct iovec){output + own, before_end}, own);
        send_to(attempt, receiver, (struct iovec){output, bytes - before_end}, 0);
        receive(attempt, bytes);
    }
}

int lull_job_allgather(lull_job *job, const void *input, void *output, size_t size,
                       uint64_t deadline)
{
    int result = check_arrays(job, input, output, size);
    if (result == 0) {
        result =
            lull_call_acquire_and_begin(job, lull_call_signature(LULL_CALL_ALLGATHER, size, 0));
    }
    if (result < 0) {
        return result;
    }
    struct attempt attempt = {.job = job, .deadline = deadline};
    if (job->network == NULL) {
        attempt.result = gather_on_node(job, input, output, size, deadline);
    } else {
        gather_by_steps(&attempt, input, output, size);
    }
    return finish(&attempt, "the all-gather was not complete by the deadline");
}

/* ---- All-to-all ---- */

/* Sends the eager blocks or the others. Each rank starts with its neighbour, to spread the load. */
static void send_blocks(struct attempt *attempt, const struct lull_blocks *inputs, bool eager)
{
    for (int distance = 1; distance < attempt->job->size; distance++) {
        int rank = rank_after(attempt->job, distance);
        struct iovec block = lull_block_of(inputs, rank);
        if ((block.iov_len <= MAX_EAGER_BYTES) == eager) {
            send_to(attempt, rank, block, 0);
        }
    }
}

/* Mixes its arguments as SplitMix64 does. */
static uint64_t hash_transfer(int sender, int receiver, size_t size)
{
    uint64_t hash = ((uint64_t)sender << 32 | (uint64_t)receiver) * 0x9e3779b97f4a7c15 + size;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
    return hash ^ hash >> 31;
}

/*
 * A phase that also fails the job if any sender and receiver disagree on a size. Each adds a hash
 * of what it sends, and subtracts one of what it expects, so the sum over all ranks must be 0.
 */
static void compare_sizes(struct attempt *attempt, const struct iovec *inputs,
                          const struct iovec *outputs)
{
    lull_job *job = attempt->job;
    const struct lull_phase phase = {.kind = LULL_PHASE_REDUCE_WORD,
                                     .signature = job->collectives->signature,
                                     .type = LULL_UINT64,
                                     .reduction = LULL_SUM,
                                     .size = sizeof(uint64_t)};
    if (!is_due(attempt)) {
        return;
    }
    uint64_t sum = 0;
    for (int rank = 0; rank < job->size; rank++) {
        sum += hash_transfer(job->rank, rank, inputs[rank].iov_len) -
               hash_transfer(rank, job->rank, outputs[rank].iov_len);
    }
    int result = lull_call_run_phase(job, &phase, &sum, attempt->deadline);
    if (result == 0 && sum != 0) {
        lull_job_fail(job, LULL_CAUSE_MISMATCH, job->rank, 0);
        result = lull_job_status(job, NULL);
    }
    record(attempt, result);
}

/* `incoming` is the size of all outputs together, except for the caller's own. */
static int exchange_blocks(lull_job *job, uint32_t signature, const struct lull_blocks *inputs,
                           const struct lull_blocks *outputs, size_t incoming, uint64_t deadline)
{
    int result = lull_call_acquire_and_begin(job, signature);
    if (result < 0) {
        return result;
    }
    struct attempt attempt = {.job = job, .deadline = deadline, .targets = outputs};
    send_blocks(&attempt, inputs, true);
    if (inputs->by_rank != NULL) {
        compare_sizes(&attempt, inputs->by_rank, outputs->by_rank);
    } else {
        synchronize(&attempt);
    }
    send_blocks(&attempt, inputs, false);
    struct iovec own = lull_block_of(inputs, job->rank);
    copy(&attempt, lull_block_of(outputs, job->rank).iov_base, own.iov_base, own.iov_len);
    receive(&attempt, incoming);
    return finish(&attempt, "the all-to-all was not complete by the deadline");
}

int lull_job_alltoall(lull_job *job, const void *input, void *output, size_t size,
                      uint64_t deadline)
{
    const struct lull_blocks inputs = {.base = (char *)input, .stride = size, .size = size};
    const struct lull_blocks outputs = {.base = output, .stride = size, .size = size};
    int result = check_arrays(job, input, output, size);
    return result < 0
               ? result
               : exchange_blocks(job, lull_call_signature(LULL_CALL_ALLTOALL, size, 0), &inputs,
                                 &outputs, (size_t)(job->size - 1) * size, deadline);
}

static bool is_valid_block(struct iovec block)
{
    return block.iov_len <= PTRDIFF_MAX && (block.iov_base != NULL || block.iov_len == 0);
}

int lull_job_alltoallv(lull_job *job, const struct iovec *inputs, const struct iovec *outputs,
                       uint64_t deadline)
{
    if (inputs == NULL || outputs == NULL) {
        return lull_fail(-EINVAL, "an all-to-all's `inputs` or `outputs` is NULL");
    }
    size_t incoming = 0;
    for (int rank = 0; rank < job->size; rank++) {
        if (!is_valid_block(inputs[rank]) || !is_valid_block(outputs[rank])) {
            return lull_set_error(-EINVAL,
                                  "a block for rank %d is NULL, or too large for any array", rank);
        }
        incoming += rank != job->rank ? outputs[rank].iov_len : 0;
    }
    return exchange_blocks(job, LULL_CALL_ALLTOALLV, &(struct lull_blocks){.by_rank = inputs},
                           &(struct lull_blocks){.by_rank = outputs}, incoming, deadline);
}

/* ---- The exclusive scan ---- */

/*
 * Recursive doubling. Before a step, `running` combines the inputs of the last `distance` ranks up
 * to and including the caller, and `output` the same without the caller's.
 */
static void scan_by_steps(struct attempt *attempt, const void *input, void *output, size_t size,
                          lull_type type, lull_reduction reduction)
{
    const lull_job *job = attempt->job;
    char *running = job->collectives->scratch;
    const struct lull_blocks incoming = {.base = running + size, .size = size};
    copy(attempt, running, input, size);
    synchronize(attempt);
    for (int64_t distance = 1; distance < job->size && size != 0; distance *= 2) {
        bool has_sender = distance <= job->rank;
        attempt->targets = &incoming;
        if (job->rank + distance < job->size) {
            send_to(attempt, job->rank + (int)distance, (struct iovec){running, size}, 0);
        }
        receive(attempt, has_sender ? size : 0);
        if (has_sender && is_due(attempt)) {
            lull_reduce(type, reduction, running, incoming.base, running, size);
            if (distance == 1) {
                memcpy(output, incoming.base, size);
            } else {
                lull_reduce(type, reduction, output, incoming.base, output, size);
            }
            record(attempt, 0);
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
    struct attempt attempt = {.job = job, .deadline = deadline};
    if (state->scratch != NULL) {
        scan_by_steps(&attempt, input, output, size, type, reduction);
    } else {
        attempt.result = lull_fail_memory();
    }
    return finish(&attempt, "the scan was not complete by the deadline");
}
