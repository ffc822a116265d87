/*
 * Party 0 copies the command's `size` bytes again and again: into rank 1's segment or, with `get=1`
 * in the command, out of it. The baseline does the same to a buffer of its own, with memcpy().
 */
#include "harness/participant/channel.h"
#include "subjects/subjects.h"

#include <lull/job.h>

#include <stdlib.h>

static struct {
    void (*put)(const void *data, size_t size);
    void (*get)(void *data, size_t size);
    uint64_t *near;
    uint64_t *far;
    lull_job *job;
    size_t size;
    bool gets;
    uint64_t stamp;
} copier;

static void copy_once(void *arg, bool last)
{
    (void)arg;
    (void)last;
    if (copier.gets)
        copier.get(copier.near, copier.size);
    else
        copier.put(copier.near, copier.size);
}

/* The bytes go there and back, one way by the timed copies. */
static void play(struct party_turn *turn, void *arg)
{
    copier.size = words_number(turn->command, "size", sizeof *copier.near);
    copier.gets = words_number(turn->command, "get", 0) != 0;
    size_t count = copier.size / sizeof *copier.near;
    copier.stamp++;
    for (size_t i = 0; i < count; i++)
        copier.near[i] = copier.stamp + i;
    if (copier.gets) {
        copier.put(copier.near, copier.size);
        memset(copier.near, 0, copier.size);
    }
    party_lead(turn, copy_once, arg, 1);
    if (!copier.gets) {
        memset(copier.near, 0, copier.size);
        copier.get(copier.near, copier.size);
    }
    for (size_t i = 0; i < count; i++) {
        if (copier.near[i] != copier.stamp + i)
            party_die("word %zu of a copy is wrong", i);
    }
}

static void serve(unsigned index)
{
    copier.near = bench_map_shared(LINK_MOST_BYTES);
    party_serve(index, play, NULL);
}

static void put(const void *data, size_t size)
{
    subjects_check(lull_put(copier.job, 1, 0, data, size, LULL_FOREVER));
}

static void get(void *data, size_t size)
{
    subjects_check(lull_get(copier.job, 1, 0, data, size, LULL_FOREVER));
}

void serve_job_copies(void)
{
    lull_job_options options = {.size = sizeof options, .segment_size = LINK_MOST_BYTES};
    subjects_check(lull_job_join(&options, LULL_FOREVER, &copier.job));
    copier.put = put;
    copier.get = get;
    serve((unsigned)lull_job_rank(copier.job));
    subjects_check(lull_job_leave(copier.job, LULL_FOREVER));
}

static void copy_there(const void *data, size_t size)
{
    memcpy(copier.far, data, size);
}

static void copy_back(void *data, size_t size)
{
    memcpy(data, copier.far, size);
}

void serve_plain_copies(void)
{
    copier.far = bench_map_shared(LINK_MOST_BYTES);
    copier.put = copy_there;
    copier.get = copy_back;
    serve(0);
}
