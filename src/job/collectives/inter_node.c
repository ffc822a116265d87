#include "job/collectives/reduce.h"
#include "job/job.h"

#include <stdlib.h>

enum {
    NOBODY = -1
};

struct lull_kept_note {
    struct lull_control_header note;
    int sender;
    _Alignas(uint64_t) char data[];
};

/* A host tells one other and then hears from one, in the box for `round`. */
struct move {
    uint32_t round;
    int to;
    int from;
    bool replaces; /* what it hears is the outcome */
};

/* These two return false past the last move. */
static bool plan_dissemination(const struct lull_relay *relay, struct move *move)
{
    int64_t distance = (int64_t)1 << relay->move;
    *move = (struct move){.round = (uint32_t)relay->move,
                          .to = (int)((relay->host + distance) % relay->hosts),
                          .from = (int)((relay->host + relay->hosts - distance) % relay->hosts)};
    return distance < relay->hosts;
}

static bool plan_doubling(const struct lull_relay *relay, struct move *move)
{
    int host = relay->host;
    int width = relay->doubling_hosts;
    int rounds = __builtin_ctz((unsigned)width);
    if (host >= width) {
        *move = (struct move){.to = host - width, .from = host - width, .replaces = true};
        return relay->move == 0;
    }
    int guest = relay->hosts - width > host ? host + width : NOBODY;
    if (relay->move == 0) {
        *move = (struct move){.to = NOBODY, .from = guest};
    } else if (relay->move <= rounds) {
        int partner = host ^ 1 << (relay->move - 1);
        *move = (struct move){.round = (uint32_t)relay->move, .to = partner, .from = partner};
    } else {
        *move = (struct move){.to = guest, .from = NOBODY};
    }
    return relay->move <= rounds + 1;
}

static void *data_of(lull_job *job)
{
    const struct lull_steps *steps = &job->collectives.steps;
    return steps->plan.kind == LULL_STEP_REDUCE_WORD ? (void *)&job->relay.word
                                                     : lull_step_result(steps, steps->number);
}

static void tell(lull_job *job, const struct move *move)
{
    const struct lull_step_plan *plan = &job->collectives.steps.plan;
    const struct lull_control_header note = {.exchange = job->relay.exchange,
                                             .round = move->round,
                                             .signature = plan->signature,
                                             .size =
                                                 job->relay.has_data ? (uint32_t)plan->size : 0};
    job->network->send_control(job->network, job->directory.leaders[move->to], &note, data_of(job));
}

/* Returns the note for a round, if it has come. One of another call fails the job. */
static struct lull_kept_note *look_in_box(lull_job *job, uint32_t round)
{
    const struct lull_step_plan *plan = &job->collectives.steps.plan;
    const struct lull_control_header wanted = {.exchange = job->relay.exchange, .round = round};
    struct lull_kept_note *kept = atomic_load(&job->relay.boxes[lull_control_slot(&wanted)]);
    if (kept != NULL &&
        (kept->note.exchange != wanted.exchange || kept->note.signature != plan->signature ||
         (kept->note.size != plan->size &&
          (kept->note.size != 0 || plan->kind != LULL_STEP_BROADCAST)))) {
        lull_job_fail(job, LULL_CAUSE_MISMATCH, kept->sender, 0);
        return NULL;
    }
    return kept;
}

static bool hear(lull_job *job, const struct move *move)
{
    struct lull_relay *relay = &job->relay;
    const struct lull_step_plan *plan = &job->collectives.steps.plan;
    struct lull_kept_note *kept = look_in_box(job, move->round);
    if (kept == NULL) {
        /* A host that is in a barrier instead tells its neighbour there, whatever that expects. */
        look_in_box(job, 0);
        return false;
    }
    void *data = data_of(job);
    if (move->replaces || plan->kind == LULL_STEP_BROADCAST) {
        /* The host that has the data may have members that are still reading it. */
        if (!relay->has_data || plan->kind != LULL_STEP_BROADCAST) {
            memcpy(data, kept->data, kept->note.size);
        }
        relay->has_data |= kept->note.size != 0;
    } else if (plan->size != 0) {
        bool is_lower = relay->host < move->from;
        lull_reduce(plan->type, plan->reduction, data, is_lower ? data : kept->data,
                    is_lower ? kept->data : data, plan->size);
    }
    atomic_store(&relay->boxes[lull_control_slot(&kept->note)], NULL);
    free(kept);
    return true;
}

static bool begin_exchange(lull_job *job)
{
    struct lull_relay *relay = &job->relay;
    const struct lull_steps *steps = &job->collectives.steps;
    if (!lull_step_has_gathered(steps) || !lull_step_read_root(job, &relay->word)) {
        return false;
    }
    relay->exchange++;
    relay->move = 0;
    relay->has_data = steps->plan.kind != LULL_STEP_BROADCAST || steps->plan.has_data;
    relay->has_begun = true;
    return true;
}

static bool is_active(void *arg)
{
    const lull_job *job = arg;
    /* Pairs with lull_relay_begin(), so that the step's plan is complete. */
    return atomic_load_explicit(&job->relay.is_active, memory_order_acquire);
}

static int advance(lull_source *source, void *arg)
{
    (void)source;
    lull_job *job = arg;
    struct lull_relay *relay = &job->relay;
    if (!is_active(job) || lull_job_has_failed(job) ||
        (!relay->has_begun && !begin_exchange(job))) {
        return 0;
    }
    bool is_barrier = job->collectives.steps.plan.kind == LULL_STEP_BARRIER;
    struct move move;
    while ((is_barrier ? plan_dissemination : plan_doubling)(relay, &move)) {
        if (!relay->has_told && move.to != NOBODY) {
            tell(job, &move);
        }
        relay->has_told = move.from != NOBODY && !hear(job, &move);
        if (relay->has_told) {
            return 0;
        }
        relay->move++;
    }
    /* A rank that has returned from the call may compute for long, so nobody may depend on it. */
    if (atomic_load(&job->network->pending_control_messages) != 0) {
        return 0;
    }
    relay->has_begun = false;
    /* Before the release, after which the member may begin the next step. */
    atomic_store_explicit(&relay->is_active, false, memory_order_relaxed);
    lull_step_release(job, relay->word);
    return 1;
}

static int arm(void *arg)
{
    lull_job *job = arg;
    if (is_active(job) && !job->relay.has_begun) {
        lull_step_ask_for_gathering(job);
    }
    return 0;
}

int lull_relay_open(lull_job *job)
{
    struct lull_relay *relay = &job->relay;
    relay->host = job->directory.locations[job->rank].node;
    relay->hosts = job->directory.node_count;
    relay->doubling_hosts = 1;
    while (relay->doubling_hosts <= relay->hosts / 2) {
        relay->doubling_hosts *= 2;
    }
    const lull_source_options options = {.size = sizeof options,
                                         .name = "job collectives",
                                         .arg = job,
                                         .poll = advance,
                                         .pending = is_active,
                                         .arm = arm,
                                         .flags = LULL_SOURCE_NOTIFIED};
    return lull_source_add(job->engine, &options, &relay->source);
}

void lull_relay_begin(lull_job *job)
{
    struct lull_relay *relay = &job->relay;
    atomic_store_explicit(&relay->is_active, true, memory_order_release);
    /* The first round goes out now, so that it travels while the rank computes. */
    if (lull_source_trylock(relay->source)) {
        advance(relay->source, job);
        lull_source_unlock(relay->source);
    }
    lull_engine_notify(job->engine);
}

void lull_control_receive(lull_job *job, int sender, const struct lull_control_header *note,
                          const void *data)
{
    struct lull_kept_note *kept = malloc(sizeof *kept + note->size);
    if (kept == NULL) {
        lull_job_fail(job, LULL_CAUSE_LOCAL_ERROR, job->rank, ENOMEM);
        return;
    }
    kept->note = *note;
    kept->sender = sender;
    memcpy(kept->data, data, note->size);
    struct lull_kept_note *none = NULL;
    if (!atomic_compare_exchange_strong(&job->relay.boxes[lull_control_slot(note)], &none, kept)) {
        free(kept);
        lull_job_fail(job, LULL_CAUSE_MISMATCH, sender, 0);
    }
}

void lull_relay_free(struct lull_relay *relay)
{
    for (size_t box = 0; box < LULL_CONTROL_SLOTS; box++) {
        free(atomic_load(&relay->boxes[box]));
    }
}
