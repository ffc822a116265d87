/* All-gather and all-to-all. */
#include "job/collectives/attempt.h"
#include "job/failure/failure.h"
#include "sys/nanoseconds.h"

/*
 * A block of up to this size is small. It is sent before the receiver is known to be in the call,
 * which saves a wait, although the receiver may then have to copy it twice. For a larger block on
 * one node, the system call of a single copy pays off.
 */
#define MAX_SMALL_BYTES ((size_t)16 << 10)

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

/* ---- Through shared memory ---- */

/*
 * Moves blocks of one size in a job of one node. Each phase takes a chunk of every block through
 * the members' input buffers. In an all-gather all blocks of the input are the same one.
 */
static void copy_through_node(struct lull_attempt *attempt, const struct lull_blocks *inputs,
                              char *output)
{
    lull_job *job = attempt->job;
    struct lull_intra_node *intra = &job->collectives->intra;
    const struct lull_phase phase = {.kind = LULL_PHASE_BARRIER,
                                     .signature = job->collectives->signature};
    size_t size = inputs->size;
    size_t blocks = inputs->stride == 0 ? 1 : (size_t)job->size;
    size_t own = inputs->stride == 0 ? 0 : (size_t)job->rank;
    size_t chunk = 0;
    for (size_t offset = 0; offset < size && attempt->result == 0; offset += chunk) {
        chunk = blocks * (size - offset) <= LULL_INPUT_MAX_BYTES ? size - offset
                                                                 : LULL_INPUT_MAX_BYTES / blocks;
        if (!lull_attempt_is_due(attempt)) {
            continue;
        }
        if (!intra->has_arrived) {
            char *buffer =
                lull_intra_node_input(intra, intra->phase_number + 1, blocks * chunk, job->rank);
            for (size_t block = 0; block < blocks; block++) {
                if (blocks == 1 || block != own) {
                    memcpy(buffer + block * chunk, inputs->base + block * size + offset, chunk);
                }
            }
            lull_call_arrive(job, &phase, 0);
            memmove(output + (size_t)job->rank * size + offset, inputs->base + own * size + offset,
                    chunk);
        }
        lull_attempt_record(attempt,
                            lull_call_run_phase(job, &phase, &(uint64_t){0}, attempt->deadline));
        for (int distance = 1; distance < job->size && attempt->result == 0; distance++) {
            int rank = rank_after(job, distance);
            memcpy(output + (size_t)rank * size + offset,
                   lull_intra_node_input(intra, intra->phase_number, blocks * chunk, rank) +
                       own * chunk,
                   chunk);
        }
    }
}

/* ---- Directly from rank to rank ---- */

static bool is_small(struct iovec block)
{
    return block.iov_len <= MAX_SMALL_BYTES;
}

/* Sends the small blocks or the others. Each rank starts with its neighbour, to spread the load. */
static void send_blocks(struct lull_attempt *attempt, const struct lull_blocks *inputs, bool small)
{
    for (int distance = 1; distance < attempt->job->size; distance++) {
        int rank = rank_after(attempt->job, distance);
        if (is_small(lull_block_of(inputs, rank)) == small) {
            lull_attempt_send(attempt, rank, lull_block_of(inputs, rank), 0);
        }
    }
}

static bool can_single_copy(const lull_job *job)
{
    return job->network == NULL && !job->collectives->single_copy.is_refused;
}

static void offer_large_blocks(struct lull_attempt *attempt, const struct lull_blocks *inputs)
{
    struct lull_collectives *state = attempt->job->collectives;
    if (lull_attempt_is_due(attempt)) {
        if (can_single_copy(attempt->job)) {
            lull_single_copy_offer(&state->single_copy, &state->intra, inputs);
        }
        lull_attempt_record(attempt, 0);
    }
}

/* Reads them, and waits until all members have. If any has failed, all send messages instead.
 */
static void read_large_blocks(struct lull_attempt *attempt, const struct lull_blocks *outputs)
{
    lull_job *job = attempt->job;
    struct lull_collectives *state = job->collectives;
    if (!lull_attempt_is_due(attempt)) {
        return;
    }
    if (!can_single_copy(job)) {
        state->single_copy.falls_back = true;
        lull_attempt_record(attempt, 0);
        return;
    }
    for (int distance = 1; distance < job->size && !state->intra.has_arrived; distance++) {
        int rank = rank_after(job, distance);
        if (!is_small(lull_block_of(outputs, rank))) {
            lull_single_copy_read(&state->single_copy, &state->intra, rank,
                                  lull_block_of(outputs, rank));
        }
    }
    /*
     * If any member's read has failed, a handler writes these blocks again, perhaps on another
     * thread. Opening the exchange again takes its mutex, which orders that after the reads.
     */
    lull_exchange_open(&state->exchange, outputs);
    uint64_t failures = state->single_copy.failures;
    lull_attempt_record(attempt, lull_attempt_sum(attempt, &failures));
    state->single_copy.falls_back = failures != 0;
    state->single_copy.is_refused = attempt->result == 0 && failures >= LULL_READ_REFUSED;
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
static void compare_sizes(struct lull_attempt *attempt, const struct iovec *inputs,
                          const struct iovec *outputs)
{
    lull_job *job = attempt->job;
    if (!lull_attempt_is_due(attempt)) {
        return;
    }
    uint64_t sum = 0;
    for (int rank = 0; rank < job->size; rank++) {
        sum += hash_transfer(job->rank, rank, inputs[rank].iov_len) -
               hash_transfer(rank, job->rank, outputs[rank].iov_len);
    }
    int result = lull_attempt_sum(attempt, &sum);
    if (result == 0 && sum != 0) {
        lull_job_fail(job, LULL_CAUSE_MISMATCH, job->rank, 0);
        result = lull_job_status(job, NULL);
    }
    lull_attempt_record(attempt, result);
}

static void exchange_blocks(struct lull_attempt *attempt, const struct lull_blocks *inputs,
                            const struct lull_blocks *outputs)
{
    const lull_job *job = attempt->job;
    struct lull_single_copy *single_copy = &job->collectives->single_copy;
    lull_single_copy_enter(single_copy, job->rank);
    attempt->targets = outputs;
    send_blocks(attempt, inputs, true);
    offer_large_blocks(attempt, inputs);
    if (inputs->by_rank != NULL) {
        compare_sizes(attempt, inputs->by_rank, outputs->by_rank);
    } else {
        lull_attempt_synchronize(attempt);
    }
    struct iovec own = lull_block_of(inputs, job->rank);
    lull_attempt_copy(attempt, lull_block_of(outputs, job->rank).iov_base, own.iov_base,
                      own.iov_len);
    read_large_blocks(attempt, outputs);
    lull_single_copy_leave(single_copy);
    if (single_copy->falls_back) {
        send_blocks(attempt, inputs, false);
    }
    size_t incoming = 0;
    for (int distance = 1; distance < job->size; distance++) {
        struct iovec block = lull_block_of(outputs, rank_after(job, distance));
        incoming += is_small(block) || single_copy->falls_back ? block.iov_len : 0;
    }
    lull_attempt_receive(attempt, incoming);
}

/*
 * Bruck's algorithm, which takes log2(ranks) steps. Before a step the rank has the blocks of the
 * `distance` ranks from its own on. It passes them to the rank that is as far before it.
 */
static void gather_by_steps(struct lull_attempt *attempt, const char *input, char *output,
                            size_t size)
{
    const lull_job *job = attempt->job;
    size_t total = (size_t)job->size * size;
    size_t own = (size_t)job->rank * size;
    const struct lull_blocks everything = {.base = output, .size = total};
    lull_attempt_synchronize(attempt);
    lull_attempt_copy(attempt, output + own, input, size);
    for (size_t distance = 1; distance < (size_t)job->size; distance *= 2) {
        size_t bytes = lull_min(distance * size, total - distance * size);
        size_t before_end = lull_min(bytes, total - own);
        int receiver = rank_after(job, job->size - (int)distance);
        attempt->targets = &everything;
        lull_attempt_send(attempt, receiver, (struct iovec){output + own, before_end}, own);
        lull_attempt_send(attempt, receiver, (struct iovec){output, bytes - before_end}, 0);
        lull_attempt_receive(attempt, bytes);
    }
}

/* ---- The calls ---- */

/* The ranges end at 128 KiB, 1 MiB and 8 MiB. */
static struct lull_choice *choice_for(const lull_job *job, const struct lull_blocks *inputs)
{
    size_t range = 0;
    while (range < LULL_SIZE_RANGES - 1 && inputs->size > MAX_SMALL_BYTES << 3 * (range + 1)) {
        range++;
    }
    return &job->collectives->choices[inputs->stride == 0][range];
}

static void move_large_blocks_on_node(struct lull_attempt *attempt,
                                      const struct lull_blocks *inputs,
                                      const struct lull_blocks *outputs)
{
    struct lull_collectives *state = attempt->job->collectives;
    struct lull_choice *choice = choice_for(attempt->job, inputs);
    if (lull_choice_is_timed(choice) && lull_attempt_is_due(attempt)) {
        lull_attempt_record(attempt, lull_attempt_sum(attempt, &(uint64_t){0}));
        state->timed_since = lull_now();
    }
    if (lull_choice_uses_shared_memory(choice)) {
        copy_through_node(attempt, inputs, outputs->base);
    } else {
        exchange_blocks(attempt, inputs, outputs);
    }
    if (lull_choice_is_timed(choice) && lull_attempt_is_due(attempt)) {
        uint64_t ns = lull_now() - state->timed_since;
        lull_attempt_record(attempt, lull_attempt_sum(attempt, &ns));
        if (attempt->result == 0) {
            lull_choice_record(choice, ns * MAX_SMALL_BYTES / inputs->size);
        }
    }
    choice->calls += attempt->result == 0;
}

/* An all-gather is an all-to-all whose input has a stride of 0. */
static int move_equal_blocks(lull_job *job, enum lull_call call, const void *input, void *output,
                             size_t size, uint64_t deadline)
{
    int result = check_arrays(job, input, output, size);
    if (result == 0) {
        result = lull_call_acquire_and_begin(job, lull_call_signature(call, size, 0));
    }
    if (result < 0) {
        return result;
    }
    bool gathers = call == LULL_CALL_ALLGATHER;
    const struct lull_blocks inputs = {
        .base = (char *)input, .stride = gathers ? 0 : size, .size = size};
    const struct lull_blocks outputs = {.base = output, .stride = size, .size = size};
    struct lull_attempt attempt = {.job = job, .deadline = deadline};
    if (size == 0) {
        lull_attempt_synchronize(&attempt);
    } else if (job->network != NULL && gathers) {
        gather_by_steps(&attempt, input, output, size);
    } else if (job->network != NULL) {
        exchange_blocks(&attempt, &inputs, &outputs);
    } else if (size <= MAX_SMALL_BYTES) {
        copy_through_node(&attempt, &inputs, output);
    } else {
        move_large_blocks_on_node(&attempt, &inputs, &outputs);
    }
    return lull_attempt_finish(&attempt, gathers
                                             ? "the all-gather was not complete by the deadline"
                                             : "the all-to-all was not complete by the deadline");
}

int lull_job_allgather(lull_job *job, const void *input, void *output, size_t size,
                       uint64_t deadline)
{
    return move_equal_blocks(job, LULL_CALL_ALLGATHER, input, output, size, deadline);
}

int lull_job_alltoall(lull_job *job, const void *input, void *output, size_t size,
                      uint64_t deadline)
{
    return move_equal_blocks(job, LULL_CALL_ALLTOALL, input, output, size, deadline);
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
    for (int rank = 0; rank < job->size; rank++) {
        if (!is_valid_block(inputs[rank]) || !is_valid_block(outputs[rank])) {
            return lull_set_error(-EINVAL,
                                  "a block for rank %d is NULL, or too large for any array", rank);
        }
    }
    int result = lull_call_acquire_and_begin(job, LULL_CALL_ALLTOALLV);
    if (result < 0) {
        return result;
    }
    struct lull_attempt attempt = {.job = job, .deadline = deadline};
    exchange_blocks(&attempt, &(struct lull_blocks){.by_rank = inputs},
                    &(struct lull_blocks){.by_rank = outputs});
    return lull_attempt_finish(&attempt, "the all-to-all was not complete by the deadline");
}
