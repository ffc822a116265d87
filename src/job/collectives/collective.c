/*
 * The public collective calls. Each is a series of phases (collectives/intra_node.h). A call that
 * times out keeps its place in that series, so that the same call can resume it.
 */
#include "job/collectives/collective.h"

#include "job/collectives/inter_node.h"
#include "job/collectives/reduce.h"
#include "job/failure/failure.h"
#include "job/transport/transport.h"
#include "sys/memory.h"
#include "wait/callback.h"

struct lull_collectives {
    LULL_OWN_LINE atomic_bool is_acquired;
    /* Only the thread that has acquired the collectives writes these. */
    uint32_t signature; /* of the call that has begun and not completed, or 0 */
    size_t offset;      /* how many of that call's bytes are done */
    bool has_inputs;    /* all members have copied in the next chunk of an allreduce */
    bool has_previous_wave;
    uint64_t previous_wave; /* the sums of the last wave of a quiesce */
    struct lull_intra_node intra;
    struct lull_inter_node inter;
};

/* A signature has one of these in its low bits, and a hash of the call's arguments above them. */
enum call {
    CALL_BARRIER = 1,
    CALL_QUIESCE,
    CALL_LEAVE,
    CALL_BROADCAST,
    CALL_ALLREDUCE,
    CALL_BITS = 3
};

int lull_collectives_open(lull_job *job, void *memory)
{
    job->collectives = lull_allocate_lines(sizeof *job->collectives);
    if (job->collectives == NULL) {
        return lull_fail_memory();
    }
    lull_intra_node_init(&job->collectives->intra, job, memory);
    return 0;
}

int lull_collectives_connect(lull_job *job)
{
    return job->node.self == LULL_NODE_LEADER
               ? lull_inter_node_open(&job->collectives->inter, &job->collectives->intra)
               : 0;
}

static uint32_t make_signature(enum call call, size_t size, int detail)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t hash = (size * golden_ratio + (uint64_t)detail) * golden_ratio;
    return (uint32_t)(hash >> 40) << CALL_BITS | call;
}

int lull_collectives_acquire(struct lull_collectives *collectives)
{
    if (lull_in_callback()) {
        return lull_fail_in_callback();
    }
    /* Pairs with release(), so that this thread sees the state that the previous one has left. */
    if (atomic_exchange_explicit(&collectives->is_acquired, true, memory_order_acquire)) {
        return lull_fail(-EBUSY, "another thread of this rank is in a collective call");
    }
    return 0;
}

/* Undoes lull_collectives_acquire(), and returns `result`. */
static int release(lull_job *job, int result)
{
    atomic_store_explicit(&job->collectives->is_acquired, false, memory_order_release);
    return result;
}

/* Begins a call, or resumes it if it is the one that has not completed. */
static int begin_call(lull_job *job, uint32_t signature)
{
    if (lull_job_has_failed(job)) {
        return lull_job_status(job, NULL);
    }
    if (job->collectives->signature != 0 && job->collectives->signature != signature) {
        return lull_fail(-EALREADY,
                         "the rank has not completed an earlier, different collective call");
    }
    job->collectives->signature = signature;
    return 0;
}

static int acquire_and_begin(lull_job *job, uint32_t signature)
{
    int result = lull_collectives_acquire(job->collectives);
    if (result < 0) {
        return result;
    }
    result = begin_call(job, signature);
    return result < 0 ? release(job, result) : 0;
}

/* Completes the call if `result` is 0, and otherwise leaves it to be resumed. Returns `result`. */
static int end_call(lull_job *job, int result, uint64_t deadline, const char *timeout_message)
{
    if (result == 0) {
        job->collectives->signature = 0;
        job->collectives->offset = 0;
    }
    return result == -ETIMEDOUT && lull_now() >= deadline ? lull_fail(result, timeout_message)
                                                          : result;
}

static void arrive(lull_job *job, const struct lull_phase *phase, uint64_t word)
{
    struct lull_collectives *state = job->collectives;
    lull_intra_node_arrive(&state->intra, phase, word);
    if (lull_intra_node_awaits_leader(&state->intra) && job->node.self == LULL_NODE_LEADER) {
        lull_inter_node_begin(&state->inter);
    }
}

/* Arrives with `*word` unless the rank has already arrived, and waits for the reduced word. */
static int run_phase(lull_job *job, const struct lull_phase *phase, uint64_t *word,
                     uint64_t deadline)
{
    if (!job->collectives->intra.has_arrived) {
        arrive(job, phase, *word);
    }
    return lull_intra_node_wait(&job->collectives->intra, word, deadline);
}

static const struct lull_phase barrier = {.kind = LULL_PHASE_BARRIER, .signature = CALL_BARRIER};

static int run_barrier(lull_job *job, uint64_t deadline)
{
    return end_call(job, run_phase(job, &barrier, &(uint64_t){0}, deadline), deadline,
                    "some rank had not reached the barrier by the deadline");
}

int lull_job_barrier(lull_job *job, uint64_t deadline)
{
    int result = acquire_and_begin(job, CALL_BARRIER);
    return result < 0 ? result : release(job, run_barrier(job, deadline));
}

int lull_job_barrier_arrive(lull_job *job)
{
    int result = acquire_and_begin(job, CALL_BARRIER);
    if (result < 0) {
        return result;
    }
    if (job->collectives->intra.has_arrived) {
        return release(job, lull_fail(-EALREADY, "the rank has already arrived at the barrier"));
    }
    arrive(job, &barrier, 0);
    return release(job, 0);
}

int lull_job_barrier_test(lull_job *job)
{
    int result = lull_collectives_acquire(job->collectives);
    if (result < 0) {
        return result;
    }
    result = job->collectives->signature == CALL_BARRIER || lull_job_has_failed(job)
                 ? begin_call(job, CALL_BARRIER)
                 : lull_fail(-EINVAL, "the rank has not arrived at the barrier");
    if (result == 0) {
        result = run_barrier(job, 0);
    }
    if (result == 0) {
        return release(job, 1);
    }
    return release(job, result == -ETIMEDOUT ? 0 : result);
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
        int result = run_phase(job, &phase, &(uint64_t){0}, deadline);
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
    int result = acquire_and_begin(job, make_signature(CALL_BROADCAST, size, root));
    if (result < 0) {
        return result;
    }
    return release(job, end_call(job, run_broadcast(job, root, data, size, deadline), deadline,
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
    memcpy(result, lull_intra_node_input(intra, 0) + start, size);
    for (int member = 1; member < job->node.count && size != 0; member++) {
        lull_reduce(phase->type, phase->reduction, result, result,
                    lull_intra_node_input(intra, member) + start, size);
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
            memcpy(lull_intra_node_input(intra, job->node.self), input + state->offset, phase.size);
        }
        int result = run_phase(job, &phase, &(uint64_t){0}, deadline);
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
    int result = run_phase(job, phase, &word, deadline);
    if (result == 0) {
        copy_word(output, &word, phase->size);
    }
    return result;
}

static int check_reduction(size_t count, lull_type type, lull_reduction reduction)
{
    if ((unsigned)type > LULL_DOUBLE) {
        return lull_set_error(-EINVAL, "%d is not a lull_type", (int)type);
    }
    if ((unsigned)reduction > LULL_XOR) {
        return lull_set_error(-EINVAL, "%d is not a lull_reduction", (int)reduction);
    }
    if (type >= LULL_FLOAT && reduction >= LULL_AND) {
        return lull_fail(-EINVAL, "LULL_AND, LULL_OR and LULL_XOR take integers only");
    }
    return count > SIZE_MAX / sizeof(uint64_t)
               ? lull_set_error(-EINVAL, "a count of %zu is too large for any array", count)
               : 0;
}

int lull_job_allreduce(lull_job *job, const void *input, void *output, size_t count, lull_type type,
                       lull_reduction reduction, uint64_t deadline)
{
    int result = check_reduction(count, type, reduction);
    if (result < 0) {
        return result;
    }
    if ((input == NULL || output == NULL) && count != 0) {
        return lull_fail(-EINVAL, "an allreduce's input or output is NULL, and its count is not 0");
    }
    const struct lull_phase phase = {
        .kind = LULL_PHASE_REDUCE_WORD,
        .signature =
            make_signature(CALL_ALLREDUCE, count, (int)(type * (LULL_XOR + 1) + reduction)),
        .type = type,
        .reduction = reduction,
        .size = count * lull_type_size(type)};
    result = acquire_and_begin(job, phase.signature);
    if (result < 0) {
        return result;
    }
    result = phase.size <= sizeof(uint64_t) ? reduce_word(job, &phase, input, output, deadline)
                                            : reduce_array(job, phase, input, output, deadline);
    return release(job, end_call(job, result, deadline,
                                 "some rank had not reached the allreduce by the deadline"));
}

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
                                           .signature = CALL_QUIESCE,
                                           .type = LULL_UINT64,
                                           .reduction = LULL_SUM,
                                           .size = sizeof(uint64_t)};
    struct lull_collectives *state = job->collectives;
    do {
        struct packet_counts counts = {.job = job};
        int result =
            state->intra.has_arrived
                ? 0
                : lull_progress_until(job->engine, count_packets_if_idle, &counts, deadline);
        if (result == 0) {
            result = run_phase(job, &wave, &counts.word, deadline);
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
    int result = begin_call(job, CALL_QUIESCE);
    return result < 0
               ? result
               : end_call(job, run_waves(job, deadline), deadline,
                          "at the deadline, messages were in flight or some rank had not quiesced");
}

int lull_job_quiesce(lull_job *job, uint64_t deadline)
{
    int result = lull_collectives_acquire(job->collectives);
    return result < 0 ? result : release(job, quiesce(job, deadline));
}

/*
 * Completes an unfinished barrier or quiesce, since the other ranks are in that call. An unfinished
 * quiesce cannot serve as the leave's own, because its waves do not cover what was sent after it.
 */
static int complete_earlier_call(lull_job *job, uint64_t deadline)
{
    if (job->collectives->signature == CALL_BARRIER) {
        return run_barrier(job, deadline);
    }
    return job->collectives->signature == CALL_QUIESCE ? quiesce(job, deadline) : 0;
}

int lull_collectives_leave(lull_job *job, uint64_t deadline)
{
    static const struct lull_phase last_barrier = {.kind = LULL_PHASE_BARRIER,
                                                   .signature = CALL_LEAVE};
    int result = complete_earlier_call(job, deadline);
    if (result == 0) {
        result = quiesce(job, deadline);
    }
    if (result < 0) {
        return result;
    }
    atomic_store(&job->is_leaving, true);
    result = run_phase(job, &last_barrier, &(uint64_t){0}, deadline);
    return end_call(job, result, deadline, "some rank had not left by the deadline");
}
