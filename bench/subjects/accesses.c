/*
 * Threads of one rank contend for its engine while they put and get, as in GASNet's testcontend.
 *
 * Participant 0 is the server: it is rank 1, in a process of its own. The others are threads of
 * rank 0. The first `active` of them each put a word into the server's segment and get it back, and
 * the rest are passive (see passive.h). `thread=1` adds a progress thread.
 */
#include "harness/participant/leader.h"
#include "subjects/check.h"
#include "subjects/passive.h"
#include "subjects/subjects.h"

#include <lull/job.h>

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SERVER = 1,
    HANDLER_FINISH = 0
};

static lull_job *job;
static lull_barrier *barrier;
static uint64_t unfinished; /* in the server: the active participants that are still running */

struct accessor {
    unsigned index;
    uint64_t sequence;
};

static void on_finish(lull_job *unused, const lull_message *message, void *arg)
{
    (void)unused;
    (void)message;
    (void)arg;
    unfinished--;
}

static bool all_finished(void *arg)
{
    (void)arg;
    return unfinished == 0;
}

static void put_and_get(void *arg, bool last)
{
    struct accessor *self = arg;
    size_t offset = (size_t)self->index * BENCH_CACHE_LINE_BYTES;
    uint64_t word = ++self->sequence;
    must_succeed(lull_put(job, SERVER, offset, &word, sizeof word, LULL_FOREVER));
    word = 0;
    must_succeed(lull_get(job, SERVER, offset, &word, sizeof word, LULL_FOREVER));
    if (word != self->sequence)
        participant_die("participant %u did not get back what it had put", self->index);
    if (last)
        must_succeed(lull_send(job, SERVER, HANDLER_FINISH, NULL, 0, 0, LULL_FOREVER));
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    struct accessor *self = arg;
    uint64_t active = protocol_number(trial->command, "active", 1);
    if (self->index == 0) {
        trial->omits_cpu_time = true;
        unfinished = active;
        must_succeed(lull_progress_until(lull_job_engine(job), all_finished, NULL, LULL_FOREVER));
    } else if (self->index <= active) {
        leader_run(trial, put_and_get, self, 2);
    } else {
        passive_run(trial, lull_job_engine(job), barrier, self->index);
    }
}

static void serve(unsigned index)
{
    participant_serve(index, run_trial, &(struct accessor){.index = index});
}

static void serve_unless_server(unsigned index)
{
    if (index != 0)
        serve(index);
}

static void join(const char *name, const char *rank)
{
    static const lull_handler_fn HANDLERS[] = {[HANDLER_FINISH] = on_finish};
    lull_job_options options = {.size = sizeof options,
                                .handlers = HANDLERS,
                                .handler_count = BENCH_COUNT(HANDLERS),
                                .segment_size =
                                    (size_t)participant_count() * BENCH_CACHE_LINE_BYTES};
    if (setenv("LULL_JOB", name, 1) != 0 || setenv("LULL_SIZE", "2", 1) != 0 ||
        setenv("LULL_RANK", rank, 1) != 0)
        participant_die("cannot set a job's variables");
    must_succeed(lull_job_join(&options, LULL_FOREVER, &job));
}

void serve_job_accesses(void)
{
    char name[PROTOCOL_LINE_BYTES] = "";
    bench_append(name, sizeof name, "bench-accesses-%d", getpid());
    pid_t child = bench_fork(SIGKILL);
    join(name, child == 0 ? "1" : "0");
    if (child == 0) {
        serve(0);
    } else {
        must_succeed(lull_barrier_create(participant_count(), &barrier));
        if (participant_option("thread", 0))
            must_succeed(lull_progress_thread_start(lull_job_engine(job), NULL));
        participant_run_threads(serve_unless_server);
        lull_barrier_destroy(barrier);
    }
    must_succeed(lull_job_leave(job, LULL_FOREVER));
    int status = 0;
    if (child != 0 && (waitpid(child, &status, 0) != child || status != 0))
        participant_die("the serving rank failed");
}
