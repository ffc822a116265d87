/*
 * Prints how often lull's operations write cache lines that other threads use, with 2 threads and
 * with 64, and asserts what must not grow. The threads take turns, so the counts depend neither on
 * the number of CPUs nor on the scheduler. docs/sharing.md reads the table.
 */
#include "ledger.h"

#include "support/support.h"

#include <lull/job.h>

#include <semaphore.h>
#include <stdio.h>

enum {
    FEW = 2,
    MANY = 64,
    /* In all, and several times what the job's queue holds, so that its lines are used again. */
    TURNS = 2048,
    WARM_TURNS = 4 * MANY,
    QUEUE_BYTES = 4096,
    /* Of each idle turn: enough to include the passes that look at everything. */
    PASSES = 16,
    SOURCES = 4
};

struct scene {
    const char *names[LEDGER_ACCOUNTS];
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
/* Only the thread whose turn it is uses these. The ledger does not see this file's accesses. */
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

static void pass(unsigned thread, unsigned account, int expected)
{
    ledger_begin(thread, account);
    int handled = lull_progress(engine);
    ledger_end();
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
    ledger_begin(thread, 0);
    CHECK(lull_send(job, 0, 0, &(uint64_t){thread}, sizeof(uint64_t), 0, LULL_FOREVER) == 0);
    ledger_end();
}

struct player {
    const struct scene *scene;
    unsigned index;
    unsigned count;
    sem_t turn;
    pthread_t thread;
};

static struct player players[MANY];

static void *play(void *arg)
{
    struct player *self = arg;
    for (unsigned turn = self->index; turn < WARM_TURNS + TURNS; turn += self->count) {
        CHECK(sem_wait(&self->turn) == 0);
        if (turn == WARM_TURNS)
            ledger_reset();
        self->scene->turn(self->index);
        CHECK(sem_post(&players[(self->index + 1) % self->count].turn) == 0);
    }
    /* A thread's exit tidies up what others read, and is no part of the count. */
    CHECK(sem_wait(&self->turn) == 0);
    return NULL;
}

static void read_rows(struct row rows[LEDGER_ACCOUNTS])
{
    for (unsigned account = 0; account < LEDGER_ACCOUNTS; account++) {
        struct ledger_total total = ledger_total(account);
        double operations = total.operations > 0 ? (double)total.operations : 1;
        rows[account] =
            (struct row){(double)total.writes / operations, (double)total.atomics / operations,
                         (double)total.lines / operations};
    }
}

static void clear_up(const struct scene *scene)
{
    if (scene->prepare == with_lock_taken)
        lull_source_unlock(sources[0]);
    if (job != NULL)
        CHECK(lull_job_leave(job, LULL_FOREVER) == 0);
    else
        lull_engine_destroy(engine);
    job = NULL;
}

static void count(const struct scene *scene, unsigned threads, struct row rows[LEDGER_ACCOUNTS])
{
    scene->prepare();
    for (unsigned i = 0; i < threads; i++) {
        players[i] = (struct player){.scene = scene, .index = i, .count = threads};
        CHECK(sem_init(&players[i].turn, 0, 0) == 0);
    }
    for (unsigned i = 0; i < threads; i++)
        players[i].thread = test_thread_start(play, &players[i]);
    CHECK(sem_post(&players[0].turn) == 0);
    /* The last turn lets the first thread go. */
    test_thread_join(players[0].thread);
    read_rows(rows);
    for (unsigned i = 1; i < threads; i++) {
        CHECK(sem_post(&players[i].turn) == 0);
        test_thread_join(players[i].thread);
    }
    clear_up(scene);
}

struct counts {
    struct row few[LEDGER_ACCOUNTS];
    struct row many[LEDGER_ACCOUNTS];
};

static struct counts print_scene(struct scene scene)
{
    struct counts counts;
    count(&scene, FEW, counts.few);
    count(&scene, MANY, counts.many);
    for (unsigned i = 0; i < LEDGER_ACCOUNTS && scene.names[i] != NULL; i++)
        printf("| %-48s | %5.2f, %5.2f, %5.2f | %5.2f, %5.2f, %5.2f |\n", scene.names[i],
               counts.few[i].lines, counts.few[i].writes, counts.few[i].atomics,
               counts.many[i].lines, counts.many[i].writes, counts.many[i].atomics);
    return counts;
}

/* The limits are in lines an operation. A least above 0 shows that the ledger sees the stores. */
static void expect(struct scene scene, double least, double most)
{
    struct counts counts = print_scene(scene);
    for (unsigned i = 0; i < LEDGER_ACCOUNTS && scene.names[i] != NULL; i++) {
        assert_true(counts.few[i].lines >= least && counts.few[i].lines <= most);
        assert_true(counts.many[i].lines >= least && counts.many[i].lines <= most);
    }
}

static void shared_writes_stay_within_their_limits(void **state)
{
    (void)state;
    printf("| %-48s | %-19s | %-19s |\n| --- | --- | --- |\n", "lines, writes, atomic writes",
           "2 threads", "64 threads");
    expect((struct scene){{"idle pass, 4 sources with `pending`"}, with_pending, idle_passes}, 0,
           0);
    expect((struct scene){{"the same, beside a sleeping progress thread"},
                          with_progress_thread,
                          idle_passes},
           0, 1);
    expect((struct scene){{"idle pass, a job"}, in_job, idle_passes}, 0, 0);
    expect((struct scene){{"idle pass, a source without `pending`"}, without_pending, idle_passes},
           1, 1);
    expect((struct scene){{"the same, its lock taken"}, with_lock_taken, idle_passes}, 0, 0);
    expect((struct scene){{"the same, unserialized"}, unserialized, idle_passes}, 0, 0);
    expect((struct scene){{"a source's event"}, with_pending, handle_event}, 1, 1);
    expect((struct scene){{"the same, unserialized"}, unserialized, handle_event}, 0, 0);
    expect((struct scene){{"`lull_send` of 8 bytes", "handling it"}, in_job, handle_then_send}, 1,
           4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(shared_writes_stay_within_their_limits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
