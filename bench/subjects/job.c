/* A rank of a lull job that exchanges messages, makes idle passes, or only waits. */
#include "harness/participant/channel.h"
#include "harness/participant/leader.h"
#include "subjects/check.h"
#include "subjects/passive.h"
#include "subjects/subjects.h"

#include <lull/job.h>

#include <errno.h>

enum {
    HANDLER_DELIVER,
    HANDLER_GREETING
};

static struct channel channel;
static int greetings;

static void on_message(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    channel_deliver(arg, message->data, message->size);
}

static void on_greeting(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    int sender = -1;
    if (message->size == sizeof sender)
        memcpy(&sender, message->data, sizeof sender);
    if (sender != message->rank)
        participant_die("a wrong greeting came from rank %d", message->rank);
    greetings++;
}

static lull_job *join(void)
{
    static const lull_handler_fn HANDLERS[] = {
        [HANDLER_DELIVER] = on_message, [HANDLER_GREETING] = on_greeting};
    lull_job_options options = {.size = sizeof options,
                                .handlers = HANDLERS,
                                .handler_count = BENCH_COUNT(HANDLERS),
                                .arg = &channel,
                                .segment_size = participant_option("segment", 0)};
    lull_job *job = NULL;
    must_succeed(lull_job_join(&options, LULL_FOREVER, &job));
    return job;
}

/* Exchanges a message with every other rank, so that the job is measured as it is after traffic. */
static void send_all_to_all(lull_job *job)
{
    int rank = lull_job_rank(job);
    int size = lull_job_size(job);
    for (int i = 1; i < size; i++)
        must_succeed(lull_send(job, (rank + i) % size, HANDLER_GREETING, &rank, sizeof rank, 0,
                               LULL_FOREVER));
    must_succeed(lull_job_quiesce(job, LULL_FOREVER));
    if (greetings != size - 1)
        participant_die("rank %d got %d greetings from %d ranks", rank, greetings, size - 1);
}

static void send_messages(struct channel *self, unsigned count)
{
    int partner = (int)(self->index ^ 1);
    for (unsigned i = 0; i < count; i++)
        must_succeed(lull_send(self->arg, partner, HANDLER_DELIVER, self->out, self->size_out, 0,
                               LULL_FOREVER));
    /*
     * After its last answer the participant blocks outside lull, where nothing would make progress
     * on a message that is still queued.
     */
    if (self->is_last)
        must_succeed(lull_job_flush(self->arg, LULL_FOREVER));
}

static bool has_all_messages(void *arg)
{
    const struct channel *self = arg;
    return self->missing == 0;
}

static lull_engine *engine;

static void receive_messages(struct channel *self)
{
    must_succeed(lull_progress_until(engine, has_all_messages, self, LULL_FOREVER));
}

void serve_job_messages(void)
{
    lull_job *job = join();
    engine = lull_job_engine(job);
    channel = (struct channel){.send = send_messages,
                               .receive = receive_messages,
                               .arg = job,
                               .index = (unsigned)lull_job_rank(job)};
    channel_serve(&channel);
    must_succeed(lull_job_leave(job, LULL_FOREVER));
}

void serve_job_passes(void)
{
    lull_job *job = join();
    send_all_to_all(job);
    if (participant_option("thread", 0))
        must_succeed(lull_progress_thread_start(lull_job_engine(job), NULL));
    leader_serve_batches((unsigned)lull_job_rank(job), subjects_idle_passes, lull_job_engine(job));
    must_succeed(lull_job_leave(job, LULL_FOREVER));
}

/* Waits in the engine until the trial ends, and reports the CPU time of the whole process. */
static void run_idle_wait(struct participant_trial *trial, void *arg)
{
    uint64_t before = bench_clock(CLOCK_PROCESS_CPUTIME_ID);
    int result = lull_progress_until(arg, passive_never_done, NULL, trial->end);
    participant_report(trial, "process", bench_clock(CLOCK_PROCESS_CPUTIME_ID) - before);
    if (result != -ETIMEDOUT)
        participant_die("an idle wait returned %d: %s", result, lull_last_error());
}

void serve_job_idle(void)
{
    lull_job *job = join();
    if (participant_option("traffic", 0))
        send_all_to_all(job);
    participant_serve((unsigned)lull_job_rank(job), run_idle_wait, lull_job_engine(job));
    must_succeed(lull_job_leave(job, LULL_FOREVER));
}
