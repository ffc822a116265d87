/*
 * Participant 0 repeatedly copies the command's `size` bytes into rank 1's segment or, if the
 * command has `get=1`, out of it. The baseline copies to or from a buffer of its own with memcpy().
 */
#include "harness/participant/channel.h"
#include "harness/participant/leader.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/job.h>

#include <stdlib.h>

static struct {
    void (*put)(const void *data, size_t size);
    void (*get)(void *data, size_t size);
    uint64_t *local;
    uint64_t *remote;
    lull_job *job;
    size_t size;
    bool is_get;
    uint64_t sequence;
} copier;

static void copy_once(void *arg, bool last)
{
    (void)arg;
    (void)last;
    if (copier.is_get)
        copier.get(copier.local, copier.size);
    else
        copier.put(copier.local, copier.size);
}

/* To verify the timed copies, an untimed copy in the other direction completes a round trip. */
static void run_trial(struct participant_trial *trial, void *arg)
{
    copier.size = protocol_number(trial->command, "size", sizeof *copier.local);
    copier.is_get = protocol_number(trial->command, "get", 0) != 0;
    size_t count = copier.size / sizeof *copier.local;
    copier.sequence++;
    for (size_t i = 0; i < count; i++)
        copier.local[i] = copier.sequence + i;
    if (copier.is_get) {
        copier.put(copier.local, copier.size);
        memset(copier.local, 0, copier.size);
    }
    leader_run(trial, copy_once, arg, 1);
    if (!copier.is_get) {
        memset(copier.local, 0, copier.size);
        copier.get(copier.local, copier.size);
    }
    for (size_t i = 0; i < count; i++) {
        if (copier.local[i] != copier.sequence + i)
            participant_die("word %zu of a copy is wrong", i);
    }
}

static void serve(unsigned index)
{
    copier.local = bench_map_shared(CHANNEL_MAX_BYTES);
    participant_serve(index, run_trial, NULL);
}

static void put(const void *data, size_t size)
{
    must_succeed(lull_put(copier.job, 1, 0, data, size, LULL_FOREVER));
}

static void get(void *data, size_t size)
{
    must_succeed(lull_get(copier.job, 1, 0, data, size, LULL_FOREVER));
}

void serve_job_copies(void)
{
    lull_job_options options = {.size = sizeof options, .segment_size = CHANNEL_MAX_BYTES};
    must_succeed(lull_job_join(&options, LULL_FOREVER, &copier.job));
    copier.put = put;
    copier.get = get;
    serve((unsigned)lull_job_rank(copier.job));
    must_succeed(lull_job_leave(copier.job, LULL_FOREVER));
}

static void memcpy_put(const void *data, size_t size)
{
    memcpy(copier.remote, data, size);
}

static void memcpy_get(void *data, size_t size)
{
    memcpy(data, copier.remote, size);
}

void serve_plain_copies(void)
{
    copier.remote = bench_map_shared(CHANNEL_MAX_BYTES);
    copier.put = memcpy_put;
    copier.get = memcpy_get;
    serve(0);
}
