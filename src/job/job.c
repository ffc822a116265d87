/* What a rank can ask about its job, and leaving it. */
#include "job/job.h"

#include <stdio.h>
#include <stdlib.h>

static void read_counters(const struct lull_trace_probe *probe, void *arg)
{
    const lull_job *job = arg;
    struct lull_trace_count counts[LULL_RAIL_COUNTERS + 2] = {
        [LULL_RAIL_COUNTERS] = {"split_messages", atomic_load(&job->transfers)},
        {"deferred_accesses", atomic_load(&job->accesses_begun)}};
    for (lull_rail_counter counter = 0; (unsigned)counter < LULL_RAIL_COUNTERS; counter++) {
        counts[counter].name = lull_rail_counter_name(counter);
        for (int rail = 0; rail < lull_job_rail_count(job); rail++) {
            counts[counter].total += lull_rail_counter_read(job, rail, counter);
        }
    }
    lull_trace_counters(probe, counts, sizeof counts / sizeof *counts);
}

void lull_job_trace(lull_job *job)
{
    lull_trace_rank(job->rank, job->size);
    job->probe = (struct lull_trace_probe){.part = "job", .read = read_counters, .arg = job};
    lull_trace_probe_add(&job->probe);
}

void lull_job_free(lull_job *job)
{
    char sentence[LULL_ERROR_BYTES];
    (void)snprintf(sentence, sizeof sentence, "%s", lull_last_error());
    lull_trace_probe_remove(&job->probe);
    if (job->placement.launcher != NULL) {
        job->placement.launcher->close(&job->placement);
    }
    if (job->engine != NULL) {
        lull_progress_thread_stop(job->engine);
    }
    if (job->network != NULL) {
        int failure = lull_job_status(job, NULL);
        job->network->shutdown(job->network, failure < 0 ? failure : -ECANCELED);
    }
    lull_engine_destroy(job->engine);
    lull_backlog_free(&job->backlog);
    if (job->network != NULL) {
        job->network->transport.destroy(&job->network->transport);
    }
    if (job->shm != NULL) {
        job->shm->destroy(job->shm);
    }
    lull_relay_free(&job->relay);
    lull_liveness_close(&job->lifelines);
    lull_directory_free(&job->directory);
    lull_node_close(&job->node);
    free(job->placement.local_ranks);
    free(job->segments);
    free(job->abandoned);
    free(job->handlers);
    free(job);
    lull_set_error(0, "%s", sentence);
}

int lull_job_leave(lull_job *job, uint64_t deadline)
{
    int result = lull_collectives_claim(&job->collectives);
    if (result < 0) {
        return result;
    }
    result = lull_collectives_finish(job, deadline);
    /* The thread that has sealed a verdict may not have passed it on yet. */
    uint64_t verdict = atomic_load(&job->failure_code);
    verdict = verdict != 0 ? verdict : lull_failure_code(LULL_CAUSE_LEFT, job->rank, 0);
    lull_liveness_announce(&job->lifelines, result == 0 ? 0 : verdict);
    lull_job_free(job);
    return result;
}

int lull_job_refuse_rank(const lull_job *job, int rank)
{
    return lull_set_error(-EINVAL, "there is no rank %d: the job's are 0 to %d", rank,
                          job->size - 1);
}

int lull_job_rank(const lull_job *job)
{
    return job->rank;
}

int lull_job_size(const lull_job *job)
{
    return job->size;
}

lull_engine *lull_job_engine(lull_job *job)
{
    return job->engine;
}

int lull_job_host_count(const lull_job *job)
{
    return job->directory.node_count;
}

int lull_job_host_of(const lull_job *job, int rank)
{
    return rank >= 0 && rank < job->size ? job->directory.locations[rank].node
                                         : lull_job_refuse_rank(job, rank);
}

int lull_job_rail_count(const lull_job *job)
{
    return job->directory.peers[job->rank].rail_count;
}

const char *lull_job_rail_name(const lull_job *job, int rail)
{
    return rail >= 0 && rail < lull_job_rail_count(job) ? job->network->rails[rail].name : NULL;
}

uint64_t lull_rail_counter_read(const lull_job *job, int rail, lull_rail_counter counter)
{
    return lull_job_rail_name(job, rail) != NULL && (unsigned)counter < LULL_RAIL_COUNTERS
               ? atomic_load_explicit(&job->network->rails[rail].counters[counter],
                                      memory_order_relaxed)
               : 0;
}

const char *lull_rail_counter_name(lull_rail_counter counter)
{
    static const char *const names[LULL_RAIL_COUNTERS] = {"sent_bytes", "received_bytes", "sends"};
    return (unsigned)counter < LULL_RAIL_COUNTERS ? names[counter] : NULL;
}
