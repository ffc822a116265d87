/* A rank of a lull job. */
#include "harness/participant/channel.h"
#include "subjects/passive.h"
#include "subjects/subjects.h"

#include <lull/job.h>

#include <errno.h>

enum {
    TAKE,
    GREET
};

static struct link link;
static int greetings;

static void take(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    link_take(arg, message->data, message->size);
}

static void greet(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    int sender = -1;
    if (message->size == sizeof sender)
        memcpy(&sender, message->data, sizeof sender);
    if (sender != message->rank)
        party_die("a wrong greeting came from rank %d", message->rank);
    greetings++;
}

static lull_job *join(void)
{
    static const lull_handler_fn HANDLERS[] = {[TAKE] = take, [GREET] = greet};
    lull_job_options options = {.size = sizeof options,
                                .handlers = HANDLERS,
                                .handler_count = BENCH_COUNT(HANDLERS),
                                .arg = &link};
    lull_job *job = NULL;
    subjects_check(lull_job_join(&options, LULL_FOREVER, &job));
    return job;
}

static void greet_everybody(lull_job *job)
{
    int rank = lull_job_rank(job);
    int size = lull_job_size(job);
    for (int i = 1; i < size; i++)
        subjects_check(
            lull_send(job, (rank + i) % size, GREET, &rank, sizeof rank, 0, LULL_FOREVER));
    subjects_check(lull_job_quiesce(job, LULL_FOREVER));
    if (greetings != size - 1)
        party_die("rank %d got %d greetings from %d ranks", rank, greetings, size - 1);
}

static void send_messages(struct link *self, unsigned count)
{
    int partner = (int)(self->index ^ 1);
    for (unsigned i = 0; i < count; i++)
        subjects_check(
            lull_send(self->arg, partner, TAKE, self->out, self->size_out, 0, LULL_FOREVER));
    /* After its last answer the party waits outside lull, where nothing moves the network. */
    if (self->is_last)
        subjects_check(lull_job_flush(self->arg, LULL_FOREVER));
}

static bool has_all(void *arg)
{
    const struct link *self = arg;
    return self->missing == 0;
}

static lull_engine *engine;

static void receive_messages(struct link *self)
{
    subjects_check(lull_progress_until(engine, has_all, self, LULL_FOREVER));
}

void serve_job_messages(void)
{
    lull_job *job = join();
    engine = lull_job_engine(job);
    link = (struct link){.send = send_messages,
                         .receive = receive_messages,
                         .arg = job,
                         .index = (unsigned)lull_job_rank(job)};
    link_serve(&link);
    subjects_check(lull_job_leave(job, LULL_FOREVER));
}

void serve_job_passes(void)
{
    lull_job *job = join();
    greet_everybody(job);
    if (party_option("thread", 0))
        subjects_check(lull_progress_thread_start(lull_job_engine(job), NULL));
    party_serve_batches((unsigned)lull_job_rank(job), subjects_idle_passes, lull_job_engine(job));
    subjects_check(lull_job_leave(job, LULL_FOREVER));
}

static void rest(struct party_turn *turn, void *arg)
{
    uint64_t before = bench_clock(CLOCK_PROCESS_CPUTIME_ID);
    int result = lull_progress_until(arg, passive_is_over, NULL, turn->end);
    party_report(turn, "process", bench_clock(CLOCK_PROCESS_CPUTIME_ID) - before);
    if (result != -ETIMEDOUT)
        party_die("an idle wait returned %d: %s", result, lull_last_error());
}

void serve_job_at_rest(void)
{
    lull_job *job = join();
    if (party_option("traffic", 0))
        greet_everybody(job);
    party_serve((unsigned)lull_job_rank(job), rest, lull_job_engine(job));
    subjects_check(lull_job_leave(job, LULL_FOREVER));
}
