/*
 * Why quiescence is found correctly. In each wave, a rank waits until it is idle (nothing unhandled
 * in its queue, no backlog, no access in flight), and the ranks then add up two counts: the packets
 * that they have ever handled, and those sent over the network less those handled from it. If two
 * waves in a row agree, nothing was handled between any rank's two reports. So at the meeting
 * between them every rank was idle at once, and only a handler could have sent anything more; and
 * if the second count is 0, no packet is on its way to one.
 */
#include "job/collectives/reduce.h"
#include "job/job.h"
#include "job/transport/shm/shm.h"
#include "wait/callback.h"

/* A signature has the call in its low bits, and a hash of its arguments above. */
enum call {
    CALL_BARRIER = 1,
    CALL_QUIESCE,
    CALL_LEAVE,
    CALL_BROADCAST,
    CALL_ALLREDUCE,
    CALL_BITS = 3
};

static uint32_t sign(enum call call, size_t size, int detail)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t hash = (size * golden + (uint64_t)detail) * golden;
    return (uint32_t)(hash >> 40) << CALL_BITS | call;
}

int lull_collectives_claim(struct lull_collectives *collectives)
{
    if (lull_in_callback()) {
        return lull_fail_in_callback();
    }
    if (atomic_exchange_explicit(&collectives->busy, true, memory_order_acquire)) {
        return lull_fail(-EBUSY, "another thread of this rank is in a collective call");
    }
    return 0;
}

static int unclaim(lull_job *job, int result)
{
    atomic_store_explicit(&job->collectives.busy, false, memory_order_release);
    return result;
}

/* With `busy` set: begins a call, or resumes it. */
static int enter(lull_job *job, uint32_t signature)
{
    if (lull_job_has_failed(job)) {
        return lull_job_status(job, NULL);
    }
    if (job->collectives.call != 0 && job->collectives.call != signature) {
        return lull_fail(-EALREADY,
                         "the rank has not completed an earlier, different collective call");
    }
    job->collectives.call = signature;
    return 0;
}

static int claim_and_enter(lull_job *job, uint32_t signature)
{
    int result = lull_collectives_claim(&job->collectives);
    if (result < 0) {
        return result;
    }
    result = enter(job, signature);
    return result < 0 ? unclaim(job, result) : 0;
}

/* Ends the call if it has succeeded. `sentence` explains a timeout. */
static int conclude(lull_job *job, int result, uint64_t deadline, const char *sentence)
{
    if (result == 0) {
        job->collectives.call = 0;
        job->collectives.offset = 0;
    }
    return result == -ETIMEDOUT && lull_now() >= deadline ? lull_fail(result, sentence) : result;
}

/* Arrives with `word`, unless the rank already has, and waits for the others. */
static int take_step(lull_job *job, const struct lull_step_plan *plan, uint64_t *word,
                     uint64_t deadline)
{
    if (!job->collectives.steps.arrived) {
        lull_step_arrive(job, plan, *word);
    }
    return lull_step_complete(job, word, deadline);
}

static const struct lull_step_plan barrier = {.kind = LULL_STEP_BARRIER, .signature = CALL_BARRIER};

static int pass_barrier(lull_job *job, uint64_t deadline)
{
    return conclude(job, take_step(job, &barrier, &(uint64_t){0}, deadline), deadline,
                    "some rank had not reached the barrier by the deadline");
}

int lull_job_barrier(lull_job *job, uint64_t deadline)
{
    int result = claim_and_enter(job, CALL_BARRIER);
    return result < 0 ? result : unclaim(job, pass_barrier(job, deadline));
}

int lull_job_barrier_arrive(lull_job *job)
{
    int result = claim_and_enter(job, CALL_BARRIER);
    if (result < 0) {
        return result;
    }
    if (job->collectives.steps.arrived) {
        return unclaim(job, lull_fail(-EALREADY, "the rank has already arrived at the barrier"));
    }
    lull_step_arrive(job, &barrier, 0);
    return unclaim(job, 0);
}

int lull_job_barrier_test(lull_job *job)
{
    int result = lull_collectives_claim(&job->collectives);
    if (result < 0) {
        return result;
    }
    result = job->collectives.call == CALL_BARRIER || lull_job_has_failed(job)
                 ? enter(job, CALL_BARRIER)
                 : lull_fail(-EINVAL, "the rank has not arrived at the barrier");
    if (result == 0) {
        result = pass_barrier(job, 0);
    }
    if (result == 0) {
        return unclaim(job, 1);
    }
    return unclaim(job, result == -ETIMEDOUT ? 0 : result);
}

static size_t next_chunk(const lull_job *job, size_t size)
{
    size_t left = size - job->collectives.offset;
    return left < LULL_CONTROL_MAX_BYTES ? left : LULL_CONTROL_MAX_BYTES;
}

static int broadcast(lull_job *job, int root, char *data, size_t size, uint64_t deadline)
{
    struct lull_collectives *state = &job->collectives;
    struct lull_steps *steps = &state->steps;
    do {
        const struct lull_step_plan plan = {.kind = LULL_STEP_BROADCAST,
                                            .signature = state->call,
                                            .size = next_chunk(job, size),
                                            .has_data = lull_job_is_local(job, root)};
        if (!steps->arrived && job->rank == root && size != 0) {
            memcpy(lull_step_result(steps, steps->number + 1), data + state->offset, plan.size);
        }
        int result = take_step(job, &plan, &(uint64_t){0}, deadline);
        if (result < 0) {
            return result;
        }
        if (job->rank != root && size != 0) {
            memcpy(data + state->offset, lull_step_result(steps, steps->number), plan.size);
        }
        state->offset += plan.size;
    } while (state->offset < size);
    return 0;
}

int lull_job_broadcast(lull_job *job, int root, void *data, size_t size, uint64_t deadline)
{
    if (root < 0 || root >= job->size) {
        return lull_job_refuse_rank(job, root);
    }
    if (data == NULL && size != 0) {
        return lull_fail(-EINVAL, "a broadcast's data is NULL, and its size is not 0");
    }
    int result = claim_and_enter(job, sign(CALL_BROADCAST, size, root));
    if (result < 0) {
        return result;
    }
    return unclaim(job, conclude(job, broadcast(job, root, data, size, deadline), deadline,
                                 "some rank had not reached the broadcast by the deadline"));
}

/* Each member reduces its share of the cache lines, over all the inputs. */
static void reduce_share(const lull_job *job, const struct lull_step_plan *plan)
{
    const struct lull_steps *steps = &job->collectives.steps;
    size_t lines = (plan->size + LULL_LINE_BYTES - 1) / LULL_LINE_BYTES;
    size_t start = lines * (size_t)job->node.self / (size_t)job->node.count * LULL_LINE_BYTES;
    size_t end = lines * (size_t)(job->node.self + 1) / (size_t)job->node.count * LULL_LINE_BYTES;
    size_t size = (end < plan->size ? end : plan->size) - start;
    char *result = lull_step_result(steps, steps->number + 1) + start;
    memcpy(result, lull_step_input(steps, 0) + start, size);
    for (int member = 1; member < job->node.count && size != 0; member++) {
        lull_reduce(plan->type, plan->reduction, result, result,
                    lull_step_input(steps, member) + start, size);
    }
}

static int reduce_array(lull_job *job, struct lull_step_plan plan, const char *input, char *output,
                        uint64_t deadline)
{
    struct lull_collectives *state = &job->collectives;
    struct lull_steps *steps = &state->steps;
    for (size_t size = plan.size; state->offset < size;) {
        plan.size = next_chunk(job, size);
        plan.kind = state->has_inputs ? LULL_STEP_REDUCE : LULL_STEP_ON_HOST;
        if (!steps->arrived && state->has_inputs) {
            reduce_share(job, &plan);
        } else if (!steps->arrived) {
            memcpy(lull_step_input(steps, job->node.self), input + state->offset, plan.size);
        }
        int result = take_step(job, &plan, &(uint64_t){0}, deadline);
        if (result < 0) {
            return result;
        }
        if (state->has_inputs) {
            memcpy(output + state->offset, lull_step_result(steps, steps->number), plan.size);
            state->offset += plan.size;
        }
        state->has_inputs = !state->has_inputs;
    }
    return 0;
}

/* Each copy is a single move. */
static void copy_word(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t)) {
        memcpy(to, from, sizeof(uint64_t));
    } else if (size != 0) {
        memcpy(to, from, sizeof(uint32_t));
    }
}

static int reduce_word(lull_job *job, const struct lull_step_plan *plan, const void *input,
                       void *output, uint64_t deadline)
{
    uint64_t word = 0;
    copy_word(&word, input, plan->size);
    int result = take_step(job, plan, &word, deadline);
    if (result == 0) {
        copy_word(output, &word, plan->size);
    }
    return result;
}

static int check_reduction(size_t count, lull_type type, lull_reduction reduction)
{
    if ((unsigned)type > LULL_DOUBLE) {
        return lull_set_error(-EINVAL, "%d is no lull_type", (int)type);
    }
    if ((unsigned)reduction > LULL_XOR) {
        return lull_set_error(-EINVAL, "%d is no lull_reduction", (int)reduction);
    }
    if (type >= LULL_FLOAT && reduction >= LULL_AND) {
        return lull_fail(-EINVAL, "LULL_AND, LULL_OR and LULL_XOR take integers only");
    }
    return count > SIZE_MAX / sizeof(uint64_t)
               ? lull_set_error(-EINVAL, "no array has a count of %zu", count)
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
    const struct lull_step_plan plan = {
        .kind = LULL_STEP_REDUCE_WORD,
        .signature = sign(CALL_ALLREDUCE, count, (int)(type * (LULL_XOR + 1) + reduction)),
        .type = type,
        .reduction = reduction,
        .size = count * lull_type_size(type)};
    result = claim_and_enter(job, plan.signature);
    if (result < 0) {
        return result;
    }
    result = plan.size <= sizeof(uint64_t) ? reduce_word(job, &plan, input, output, deadline)
                                           : reduce_array(job, plan, input, output, deadline);
    return unclaim(job, conclude(job, result, deadline,
                                 "some rank had not reached the allreduce by the deadline"));
}

struct report {
    lull_job *job;
    uint64_t word; /* the packets handled in its upper half, and those under way in its lower */
};

static bool report_if_idle(void *arg)
{
    struct report *report = arg;
    const lull_job *job = report->job;
    const struct lull_network *network = job->network;
    uint64_t handled = network != NULL ? atomic_load(&network->packets_handled) : 0;
    uint32_t arrivals = 0;
    /* In this order, since a handler adds to the rank's own work before it counts as finished. */
    if (!lull_shm_is_idle(job, &arrivals) || !lull_job_is_settled(job)) {
        return false;
    }
    uint64_t sent = network != NULL ? atomic_load(&network->packets_sent) : 0;
    report->word = ((arrivals + handled) << 32) + sent - handled;
    return true;
}

static int run_waves(lull_job *job, uint64_t deadline)
{
    static const struct lull_step_plan wave = {.kind = LULL_STEP_REDUCE_WORD,
                                               .signature = CALL_QUIESCE,
                                               .type = LULL_UINT64,
                                               .reduction = LULL_SUM,
                                               .size = sizeof(uint64_t)};
    struct lull_collectives *state = &job->collectives;
    do {
        struct report report = {.job = job};
        int result = state->steps.arrived
                         ? 0
                         : lull_progress_until(job->engine, report_if_idle, &report, deadline);
        if (result == 0) {
            result = take_step(job, &wave, &report.word, deadline);
        }
        if (result < 0) {
            return result;
        }
        state->has_last_wave =
            !state->has_last_wave || report.word != state->last_wave || (uint32_t)report.word != 0;
        state->last_wave = report.word;
    } while (state->has_last_wave);
    return 0;
}

static int quiesce(lull_job *job, uint64_t deadline)
{
    int result = enter(job, CALL_QUIESCE);
    return result < 0
               ? result
               : conclude(job, run_waves(job, deadline), deadline,
                          "at the deadline, messages were in flight or some rank had not quiesced");
}

int lull_job_quiesce(lull_job *job, uint64_t deadline)
{
    int result = lull_collectives_claim(&job->collectives);
    return result < 0 ? result : unclaim(job, quiesce(job, deadline));
}

/* The other ranks count the earlier call too, and its waves do not cover what was sent since. */
static int complete_earlier_call(lull_job *job, uint64_t deadline)
{
    if (job->collectives.call == CALL_BARRIER) {
        return pass_barrier(job, deadline);
    }
    return job->collectives.call == CALL_QUIESCE ? quiesce(job, deadline) : 0;
}

int lull_collectives_finish(lull_job *job, uint64_t deadline)
{
    static const struct lull_step_plan farewell = {.kind = LULL_STEP_BARRIER,
                                                   .signature = CALL_LEAVE};
    int result = complete_earlier_call(job, deadline);
    if (result == 0) {
        result = quiesce(job, deadline);
    }
    if (result < 0) {
        return result;
    }
    if (job->network != NULL) {
        atomic_store(&job->network->leaving, true);
    }
    result = take_step(job, &farewell, &(uint64_t){0}, deadline);
    return conclude(job, result, deadline, "some rank had not left by the deadline");
}
