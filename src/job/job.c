/* The calls that read a job's properties and counters, and the export of counters to the trace. */
#include "job/job.h"

#include "sys/error.h"

static void read_counters(const struct lull_trace_probe *probe, void *arg)
{
    const lull_job *job = arg;
    struct lull_trace_count counts[LULL_RAIL_COUNTERS + 2] = {
        [LULL_RAIL_COUNTERS] = {"split_messages", atomic_load(&job->fragmented_messages)},
        {"deferred_accesses", atomic_load(&job->started_accesses)}};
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

int lull_job_reject_rank(const lull_job *job, int rank)
{
    return lull_set_error(-EINVAL, "there is no rank %d: the job's ranks are 0 to %d", rank,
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
                                         : lull_job_reject_rank(job, rank);
}

void *lull_job_segment(const lull_job *job)
{
    return job->segments[job->node.self];
}

void *lull_job_segment_of(const lull_job *job, int rank)
{
    return rank >= 0 && rank < job->size && lull_job_is_local(job, rank)
               ? job->segments[job->directory.locations[rank].member]
               : NULL;
}

size_t lull_job_segment_size(const lull_job *job, int rank)
{
    return rank >= 0 && rank < job->size ? job->directory.peers[rank].segment_size : 0;
}

int lull_job_rail_count(const lull_job *job)
{
    return job->directory.peers[job->rank].rail_count;
}

const char *lull_job_rail_name(const lull_job *job, int rail)
{
    return rail >= 0 && rail < lull_job_rail_count(job) ? job->rails[rail].name : NULL;
}

const char *lull_job_network_warning(const lull_job *job)
{
    return job->network_warning[0] != '\0' ? job->network_warning : NULL;
}

uint64_t lull_rail_counter_read(const lull_job *job, int rail, lull_rail_counter counter)
{
    return lull_job_rail_name(job, rail) != NULL && (unsigned)counter < LULL_RAIL_COUNTERS
               ? LULL_GET(&job->rails[rail].counters[counter])
               : 0;
}

const char *lull_rail_counter_name(lull_rail_counter counter)
{
    static const char *const names[LULL_RAIL_COUNTERS] = {"sent_bytes", "received_bytes", "sends"};
    return (unsigned)counter < LULL_RAIL_COUNTERS ? names[counter] : NULL;
}
