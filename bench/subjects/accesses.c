/*
 * Threads of one rank contend for its engine while they put and get, as in GASNet's testcontend.
 * Party 0 is rank 1, a process of its own, and serves. The next `active=N` parties each put a word
 * in its segment and get it back. The rest are passive. `thread=1` adds a progress thread.
 */
#include "subjects/passive.h"
#include "subjects/subjects.h"

#include <lull/job.h>

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SERVER = 1,
    FINISH = 0
};

static lull_job *job;
static lull_barrier *barrier;
static uint64_t unfinished; /* the server's */

struct accessor {
    unsigned index;
    uint64_t stamp;
};

static void on_finish(lull_job *own, const lull_message *message, void *arg)
{
    (void)own;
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
    size_t offset = (size_t)self->index * BENCH_LINE_BYTES;
    uint64_t word = ++self->stamp;
    subjects_check(lull_put(job, SERVER, offset, &word, sizeof word, LULL_FOREVER));
    word = 0;
    subjects_check(lull_get(job, SERVER, offset, &word, sizeof word, LULL_FOREVER));
    if (word != self->stamp)
        party_die("party %u did not get what it had put", self->index);
    if (last)
        subjects_check(lull_send(job, SERVER, FINISH, NULL, 0, 0, LULL_FOREVER));
}

static void play(struct party_turn *turn, void *arg)
{
    struct accessor *self = arg;
    uint64_t active = words_number(turn->command, "active", 1);
    if (self->index == 0) {
        turn->is_driver = true;
        unfinished = active;
        subjects_check(lull_progress_until(lull_job_engine(job), all_finished, NULL, LULL_FOREVER));
    } else if (self->index <= active) {
        party_lead(turn, put_and_get, self, 2);
    } else {
        passive_play(turn, lull_job_engine(job), barrier, self->index);
    }
}

static void serve(unsigned index)
{
    party_serve(index, play, &(struct accessor){.index = index});
}

static void serve_unless_server(unsigned index)
{
    if (index != 0)
        serve(index);
}

static void join(const char *name, const char *rank)
{
    static const lull_handler_fn HANDLERS[] = {[FINISH] = on_finish};
    lull_job_options options = {.size = sizeof options,
                                .handlers = HANDLERS,
                                .handler_count = BENCH_COUNT(HANDLERS),
                                .segment_size = (size_t)party_count() * BENCH_LINE_BYTES};
    if (setenv("LULL_JOB", name, 1) != 0 || setenv("LULL_SIZE", "2", 1) != 0 ||
        setenv("LULL_RANK", rank, 1) != 0)
        party_die("cannot set a job's variables");
    subjects_check(lull_job_join(&options, LULL_FOREVER, &job));
}

void serve_job_accesses(void)
{
    char name[WORDS_LINE_BYTES] = "";
    pid_t parent = getpid();
    words_append(name, sizeof name, "bench-accesses-%d", parent);
    pid_t child = fork();
    if (child < 0 || (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)))
        party_die("cannot start the serving rank");
    join(name, child == 0 ? "1" : "0");
    if (child == 0) {
        serve(0);
    } else {
        subjects_check(lull_barrier_create(party_count(), &barrier));
        if (party_option("thread", 0))
            subjects_check(lull_progress_thread_start(lull_job_engine(job), NULL));
        party_threads(serve_unless_server);
        lull_barrier_destroy(barrier);
    }
    subjects_check(lull_job_leave(job, LULL_FOREVER));
    int status = 0;
    if (child != 0 && (waitpid(child, &status, 0) != child || status != 0))
        party_die("the serving rank failed");
}
