/*
 * Why quiescence is found correctly. In each wave, a rank waits until it is idle (nothing unhandled
 * in its queue, no backlog), reports how many packets have ever come to it, and meets the others.
 * If two waves in a row have the same total, nothing came to any rank between its two reports. So
 * at the meeting between them every rank was idle at once, and only a handler could have sent
 * anything more.
 */
#include "engine/goal.h"
#include "job/job.h"
#include "sys/error.h"

/* CPUs beyond these share rows, which costs only speed. */
enum {
    CENSUS_ROWS = 1024
};

/* A rank may report for the next wave while the others still read this one's, but not for two. */
struct lull_report {
    LULL_OWN_LINE _Atomic uint64_t arrivals[2];
};

struct meeting {
    lull_job *job;
    struct lull_rendezvous *at;
};

static size_t rendezvous_bytes(int members)
{
    return sizeof(struct lull_ringers) + CENSUS_ROWS * sizeof(struct lull_census_row) +
           lull_tree_nodes((unsigned)members) * sizeof(struct lull_tree_node);
}

size_t lull_collectives_bytes(int members)
{
    return 2 * rendezvous_bytes(members) + (size_t)members * sizeof(struct lull_report);
}

static void init_rendezvous(struct lull_rendezvous *rendezvous, void *memory, int members)
{
    rendezvous->sleepers = memory;
    rendezvous->rows = (struct lull_census_row *)(rendezvous->sleepers + 1);
    rendezvous->tree =
        lull_tree_at((struct lull_tree_node *)(rendezvous->rows + CENSUS_ROWS), (unsigned)members);
}

void lull_collectives_init(struct lull_collectives *collectives, void *memory, int members)
{
    char *bytes = memory;
    init_rendezvous(&collectives->barrier, bytes, members);
    init_rendezvous(&collectives->waves, bytes + rendezvous_bytes(members), members);
    collectives->reports = (void *)(bytes + 2 * rendezvous_bytes(members));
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

static int unclaim(struct lull_collectives *collectives, int result)
{
    atomic_store_explicit(&collectives->busy, false, memory_order_release);
    return result;
}

static bool all_have_arrived(void *arg)
{
    const struct meeting *meeting = arg;
    return lull_tree_is_complete(&meeting->at->tree, meeting->at->phase);
}

static void ask_for_ring(void *arg)
{
    const struct meeting *meeting = arg;
    lull_host_ask_for_ring(&meeting->job->host, meeting->at->sleepers);
}

static enum lull_peer locate_stragglers(void *arg, int cpu)
{
    const struct meeting *meeting = arg;
    return lull_census_locate(&meeting->at->rows[(unsigned)cpu % CENSUS_ROWS], meeting->at->phase);
}

/* Arrives, unless the rank already has, and waits for the others. */
static int meet(lull_job *job, struct lull_rendezvous *at, uint64_t deadline)
{
    if (!at->arrived) {
        at->phase++;
        if (lull_tree_arrive(&at->tree, (unsigned)job->host.self, at->phase)) {
            lull_host_ring_if_asked(&job->host, at->sleepers);
        }
        lull_census_arrive(at->rows, &at->home, (unsigned)sched_getcpu() % CENSUS_ROWS, at->phase);
    }
    struct meeting meeting = {job, at};
    const struct lull_goal goal = {.ready = all_have_arrived,
                                   .arg = &meeting,
                                   .prepare = ask_for_ring,
                                   .locate = locate_stragglers};
    int result = lull_progress_toward(job->engine, &goal, deadline);
    at->arrived = result < 0;
    return result;
}

static int explain(int result, uint64_t deadline, const char *sentence)
{
    return result == -ETIMEDOUT && lull_now() >= deadline ? lull_fail(result, sentence) : result;
}

int lull_job_barrier(lull_job *job, uint64_t deadline)
{
    int result = lull_collectives_claim(&job->collectives);
    if (result < 0) {
        return result;
    }
    result = unclaim(&job->collectives, meet(job, &job->collectives.barrier, deadline));
    return explain(result, deadline, "some rank had not reached the barrier by the deadline");
}

/* Reports for the next wave, if the rank is idle. */
static bool report_if_idle(void *arg)
{
    lull_job *job = arg;
    uint64_t arrivals = 0;
    /* In this order, since a handler adds to the backlog before it counts as finished. */
    if (!job->transport->is_idle(job->transport, &arrivals) ||
        !lull_backlog_is_empty(&job->backlog)) {
        return false;
    }
    struct lull_report *own = &job->collectives.reports[job->host.self];
    atomic_store_explicit(&own->arrivals[(job->collectives.waves.phase + 1) % 2], arrivals,
                          memory_order_relaxed);
    return true;
}

static uint64_t sum_reports(const lull_job *job)
{
    uint64_t sum = 0;
    for (int member = 0; member < job->host.count; member++) {
        sum += atomic_load_explicit(
            &job->collectives.reports[member].arrivals[job->collectives.waves.phase % 2],
            memory_order_relaxed);
    }
    return sum;
}

int lull_collectives_quiesce(lull_job *job, uint64_t deadline)
{
    struct lull_collectives *state = &job->collectives;
    do {
        int result = state->waves.arrived
                         ? 0
                         : lull_progress_until(job->engine, report_if_idle, job, deadline);
        if (result == 0) {
            result = meet(job, &state->waves, deadline);
        }
        if (result < 0) {
            return explain(
                result, deadline,
                "at the deadline, messages were in flight or some rank had not quiesced");
        }
        uint64_t sum = sum_reports(job);
        state->has_last_wave = !state->has_last_wave || sum != state->last_wave;
        state->last_wave = sum;
    } while (state->has_last_wave);
    return 0;
}

int lull_job_quiesce(lull_job *job, uint64_t deadline)
{
    int result = lull_collectives_claim(&job->collectives);
    return result < 0 ? result
                      : unclaim(&job->collectives, lull_collectives_quiesce(job, deadline));
}
