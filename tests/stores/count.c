/*
 * Prints how often lull's operations write cache lines that other threads use, with 2 threads and
 * with 64, and checks the counts against limits. The threads run one at a time, round-robin, so the
 * counts depend neither on the number of CPUs nor on the scheduler. docs/internals/sharing.md
 * explains the table.
 */
#include "access_table.h"

#include "job/transport/shm/lane_writer.h"
#include "support/support.h"

#include <lull/job.h>
#include <lull/mutex.h>

#include <semaphore.h>
#include <stdio.h>

enum {
    FEW = 2,
    MANY = 64,
    /*
     * The total over all threads. It wraps the job's queue several times, so its lines are reused.
     */
    TURNS = 2048,
    WARMUP_TURNS = 4 * MANY,
    QUEUE_BYTES = 4096,
    /* The passes in each idle turn: enough to include those that poll every source. */
    PASSES = 16,
    SOURCES = 4
};

struct scenario {
    const char *names[OPERATION_TYPES];
    void (*prepare)(void);
    void (*turn)(unsigned thread);
};

/* Per operation. */
struct row {
    double writes;
    double atomics;
    double lines;
};

static lull_engine *engine;
static lull_source *sources[SOURCES];
static lull_job *job;
/* Only the running thread uses these. This file is not instrumented, so they are not counted. */
static unsigned events;
static unsigned messages;

static int poll_source(lull_source *source, void *arg)
{
    (void)source;
    int handled = (int)*(unsigned *)arg;
    if (handled > 0)
        *(unsigned *)arg = 0;
    return handled;
}

static bool has_events(void *arg)
{
    return *(const unsigned *)arg > 0;
}

static void add_sources(unsigned count, bool (*pending)(void *arg), unsigned flags)
{
    lull_source_options options = {.size = sizeof options,
                                   .arg = &events,
                                   .poll = poll_source,
                                   .pending = pending,
                                   .flags = flags | LULL_SOURCE_NOTIFIED};
    CHECK(lull_engine_create(NULL, &engine) == 0);
    for (unsigned i = 0; i < count; i++)
        CHECK(lull_source_add(engine, &options, &sources[i]) == 0);
}

static void with_pending(void)
{
    add_sources(SOURCES, has_events, LULL_SOURCE_SERIALIZED);
}

static void with_progress_thread(void)
{
    with_pending();
    CHECK(lull_progress_thread_start(engine, NULL) == 0);
}

static void without_pending(void)
{
    add_sources(1, NULL, LULL_SOURCE_SERIALIZED);
}

static void with_lock_taken(void)
{
    without_pending();
    CHECK(lull_source_trylock(sources[0]));
}

static void unserialized(void)
{
    add_sources(1, NULL, LULL_SOURCE_THREAD_SAFE | LULL_SOURCE_UNSERIALIZED);
}

static void handle(lull_job *receiver, const lull_message *message, void *arg)
{
    (void)receiver;
    (void)arg;
    CHECK(message->size == sizeof(uint64_t));
    messages--;
}

static void in_job(void)
{
    static const lull_handler_fn handlers[] = {handle};
    lull_job_options options = {.size = sizeof options,
                                .handlers = handlers,
                                .handler_count = 1,
                                .queue_size = QUEUE_BYTES};
    CHECK(lull_job_join(&options, LULL_FOREVER, &job) == 0);
    engine = lull_job_engine(job);
}

static void pass(unsigned thread, unsigned type, int expected)
{
    access_table_begin(thread, type);
    int handled = lull_progress(engine);
    access_table_end();
    CHECK(handled == expected);
}

static void idle_passes(unsigned thread)
{
    for (unsigned i = 0; i < PASSES; i++)
        pass(thread, 0, 0);
}

static void handle_event(unsigned thread)
{
    events = 1;
    pass(thread, 0, 1);
}

/* Each message is handled by the next thread. */
static void handle_then_send(unsigned thread)
{
    if (messages > 0)
        pass(thread, 1, 1);
    messages++;
    access_table_begin(thread, 0);
    CHECK(lull_send(job, 0, 0, &(uint64_t){thread}, sizeof(uint64_t), 0, LULL_FOREVER) == 0);
    access_table_end();
}

/* The first thread sends on a lane, and each of the others handles a message. */
static void send_or_handle_on_lane(unsigned thread)
{
    while (thread == 0 && lull_lane_find(&job->rings, 0) == NULL) {
        lull_lanes_sample(job, 0, 0);
        CHECK(lull_progress(engine) >= 0);
    }
    if (messages > 0) {
        pass(thread, 1, 1);
    } else if (thread == 0) {
        handle_then_send(thread);
    }
}

static lull_mutex mutex;
static uint32_t word;

static void lock_and_unlock(unsigned thread)
{
    access_table_begin(thread, 0);
    CHECK(lull_mutex_lock(&mutex, LULL_FOREVER) == 0);
    lull_mutex_unlock(&mutex);
    access_table_end();
}

/* The word always differs from what the wait expects, and nobody sleeps on it. */
static void wait_and_wake(unsigned thread)
{
    access_table_begin(thread, 0);
    CHECK(lull_word_wait(&word, 1, LULL_FOREVER) == 0);
    access_table_end();
    access_table_begin(thread, 1);
    lull_word_wake(&word);
    access_table_end();
}

struct worker {
    const struct scenario *scenario;
    unsigned index;
    unsigned count;
    sem_t turn;
    pthread_t thread;
};

static struct worker workers[MANY];

static void *run_worker(void *arg)
{
    struct worker *self = arg;
    for (unsigned turn = self->index; turn < WARMUP_TURNS + TURNS; turn += self->count) {
        CHECK(sem_wait(&self->turn) == 0);
        if (turn == WARMUP_TURNS)
            access_table_reset();
        self->scenario->turn(self->index);
        CHECK(sem_post(&workers[(self->index + 1) % self->count].turn) == 0);
    }
    /* Wait until the counts have been read, because a thread's exit writes shared lines. */
    CHECK(sem_wait(&self->turn) == 0);
    return NULL;
}

static void read_rows(struct row rows[OPERATION_TYPES])
{
    for (unsigned type = 0; type < OPERATION_TYPES; type++) {
        struct access_total total = access_table_total(type);
        double operations = total.operations > 0 ? (double)total.operations : 1;
        rows[type] =
            (struct row){(double)total.writes / operations, (double)total.atomics / operations,
                         (double)total.lines / operations};
    }
}

static void clean_up(const struct scenario *scenario)
{
    if (scenario->prepare == with_lock_taken)
        lull_source_unlock(sources[0]);
    if (job != NULL)
        CHECK(lull_job_leave(job, LULL_FOREVER) == 0);
    else
        lull_engine_destroy(engine);
    job = NULL;
}

static void count(const struct scenario *scenario, unsigned threads,
                  struct row rows[OPERATION_TYPES])
{
    scenario->prepare();
    for (unsigned i = 0; i < threads; i++) {
        workers[i] = (struct worker){.scenario = scenario, .index = i, .count = threads};
        CHECK(sem_init(&workers[i].turn, 0, 0) == 0);
    }
    for (unsigned i = 0; i < threads; i++)
        workers[i].thread = test_thread_start(run_worker, &workers[i]);
    CHECK(sem_post(&workers[0].turn) == 0);
    /* The last turn posts the first thread's semaphore, so that thread exits by itself. */
    test_thread_join(workers[0].thread);
    read_rows(rows);
    for (unsigned i = 1; i < threads; i++) {
        CHECK(sem_post(&workers[i].turn) == 0);
        test_thread_join(workers[i].thread);
    }
    clean_up(scenario);
}

struct counts {
    struct row few[OPERATION_TYPES];
    struct row many[OPERATION_TYPES];
};

static struct counts print_scenario(struct scenario scenario)
{
    struct counts counts;
    count(&scenario, FEW, counts.few);
    count(&scenario, MANY, counts.many);
    for (unsigned i = 0; i < OPERATION_TYPES && scenario.names[i] != NULL; i++)
        printf("| %-48s | %5.2f, %5.2f, %5.2f | %5.2f, %5.2f, %5.2f |\n", scenario.names[i],
               counts.few[i].lines, counts.few[i].writes, counts.few[i].atomics,
               counts.many[i].lines, counts.many[i].writes, counts.many[i].atomics);
    return counts;
}

/*
 * The limits are in lines per operation. A minimum above 0 proves that stores are being recorded.
 */
static void expect(struct scenario scenario, double min_lines, double max_lines)
{
    struct counts counts = print_scenario(scenario);
    for (unsigned i = 0; i < OPERATION_TYPES && scenario.names[i] != NULL; i++) {
        assert_true(counts.few[i].lines >= min_lines && counts.few[i].lines <= max_lines);
        assert_true(counts.many[i].lines >= min_lines && counts.many[i].lines <= max_lines);
    }
}

static void shared_writes_stay_within_their_limits(void **state)
{
    (void)state;
    printf("| %-48s | %-19s | %-19s |\n| --- | --- | --- |\n", "lines, writes, atomic writes",
           "2 threads", "64 threads");
    expect((struct scenario){{"idle pass, 4 sources with `pending`"}, with_pending, idle_passes}, 0,
           0);
    expect((struct scenario){{"the same, beside a sleeping progress thread"},
                             with_progress_thread,
                             idle_passes},
           0, 1);
    expect((struct scenario){{"idle pass, a job"}, in_job, idle_passes}, 0, 0);
    expect(
        (struct scenario){{"idle pass, a source without `pending`"}, without_pending, idle_passes},
        1, 1);
    expect((struct scenario){{"the same, its lock taken"}, with_lock_taken, idle_passes}, 0, 0);
    expect((struct scenario){{"the same, unserialized"}, unserialized, idle_passes}, 0, 0);
    expect((struct scenario){{"a source's event"}, with_pending, handle_event}, 1, 1);
    expect((struct scenario){{"the same, unserialized"}, unserialized, handle_event}, 0, 0);
    expect((struct scenario){{"`lull_send` of 8 bytes", "handling it"}, in_job, handle_then_send},
           1, 4);
    expect((struct scenario){{"`lull_send` of 8 bytes on a lane", "handling it"},
                             in_job,
                             send_or_handle_on_lane},
           1, 4);
    expect((struct scenario){{"a mutex's lock and unlock"}, with_pending, lock_and_unlock}, 1, 1);
    expect((struct scenario){{"a word wait that need not sleep", "a word's wake, with no sleeper"},
                             with_pending,
                             wait_and_wake},
           0, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(shared_writes_stay_within_their_limits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
