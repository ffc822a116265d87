#include "faults/lifecycles.h"

#include "adapters/loopback/must.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SOON (lull_now() + 200000)

enum {
    /* Enough for the arrays that hold them to grow. */
    SOURCES = 10,
    TIMERS = 20,
    TASKS = 20
};

struct counter {
    atomic_uint count;
    unsigned wanted;
};

static void count(void *counter)
{
    atomic_fetch_add(&((struct counter *)counter)->count, 1);
}

static bool is_complete(void *arg)
{
    struct counter *counter = arg;
    return atomic_load(&counter->count) >= counter->wanted;
}

void use_event(void)
{
    lull_event event;
    struct counter counter = {.wanted = 1};
    ATTEMPT(lull_event_init(&event, 0));
    MUST_EQUAL(lull_event_wait(&event, is_complete, &counter, SOON), -ETIMEDOUT);
    count(&counter);
    lull_event_notify(&event);
    MUST_EQUAL(lull_event_wait(&event, is_complete, &counter, LULL_FOREVER), 0);
    unsigned cpus = 0;
    ATTEMPT((int)(cpus = lull_usable_cpus()));
    MUST(cpus >= 1);
}

void use_barrier(void)
{
    lull_barrier *barrier = NULL;
    ATTEMPT(lull_barrier_create(2, &barrier));
    MUST_EQUAL(lull_barrier_wait(barrier, 0, SOON), -ETIMEDOUT);
    MUST_EQUAL(lull_barrier_wait(barrier, 1, LULL_FOREVER), 0);
    MUST_EQUAL(lull_barrier_test(barrier, 0), 1);
    lull_barrier_destroy(barrier);
}

/* The argument of a source, a descriptor or a timer. */
struct client {
    int event_fd;
    struct counter *events;
    struct counter *releases;
};

static int poll_eventfd(lull_source *source, void *arg)
{
    (void)source;
    struct client *client = arg;
    eventfd_t value = 0;
    if (eventfd_read(client->event_fd, &value) != 0) {
        return 0;
    }
    count(client->events);
    return 1;
}

static int arm_eventfd(void *client)
{
    (void)client;
    return 0;
}

static void on_ready(lull_descriptor *descriptor, unsigned events, void *client)
{
    (void)descriptor;
    (void)events;
    MUST_EQUAL(poll_eventfd(NULL, client), 1);
}

static void on_fire(lull_timer *timer, void *client)
{
    (void)timer;
    count(((struct client *)client)->events);
}

static void release(void *client)
{
    count(((struct client *)client)->releases);
}

/* Adds all clients but the last as sources. The last serves one descriptor and all the timers. */
static void add_clients(lull_engine *engine, struct client *clients)
{
    for (int index = 0; index < SOURCES; index++) {
        lull_source_options source = {.size = sizeof source,
                                      .name = "event_fd",
                                      .arg = &clients[index],
                                      .poll = poll_eventfd,
                                      .arm = arm_eventfd,
                                      .release = release,
                                      .fd = clients[index].event_fd,
                                      .flags = LULL_SOURCE_ARM_LAST};
        ATTEMPT(lull_source_add(engine, &source, NULL));
        /* A pass allocates too, because each thread keeps some state for each source. */
        ATTEMPT(lull_progress(engine));
    }
    struct client *last = &clients[SOURCES];
    lull_descriptor *added = NULL;
    lull_descriptor_options descriptor = {.size = sizeof descriptor,
                                          .arg = last,
                                          .ready = on_ready,
                                          .release = release,
                                          .fd = last->event_fd};
    ATTEMPT(lull_descriptor_add(engine, &descriptor, &added));
    ATTEMPT(lull_descriptor_set_events(added, 0));
    ATTEMPT(lull_descriptor_set_events(added, POLLIN));
    for (int index = 0; index < TIMERS; index++) {
        lull_timer_options timer = {
            .size = sizeof timer, .arg = last, .fire = on_fire, .release = release};
        timer.deadline = SOON;
        ATTEMPT(lull_timer_add(engine, &timer, NULL));
    }
}

static void signal_all_clients(struct client *clients)
{
    for (int index = 0; index <= SOURCES; index++) {
        MUST_EQUAL(eventfd_write(clients[index].event_fd, 1), 0);
    }
    clients->events->wanted += SOURCES + 1;
}

/* An error in the thread's first pass is returned by lull_progress_thread_stop(). */
static int start_and_stop_the_thread(lull_engine *engine)
{
    int cpu = sched_getcpu();
    lull_progress_thread_options options = {.size = sizeof options, .cpus = &cpu, .cpu_count = 1};
    int result = lull_progress_thread_start(engine, &options);
    return result < 0 ? result : lull_progress_thread_stop(engine);
}

void use_engine(void)
{
    struct counter events = {.wanted = TIMERS + 1};
    struct counter releases = {.wanted = SOURCES + 1 + TIMERS};
    struct client clients[SOURCES + 1];
    for (int index = 0; index <= SOURCES; index++) {
        clients[index] =
            (struct client){eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), &events, &releases};
    }
    lull_engine *engine = NULL;
    ATTEMPT(lull_engine_create(NULL, &engine));
    add_clients(engine, clients);
    ATTEMPT(lull_engine_post(engine, count, &events));
    signal_all_clients(clients);
    MUST_EQUAL(lull_progress_until(engine, is_complete, &events, LULL_FOREVER), 0);
    int timeout_ms = 0;
    ATTEMPT(lull_engine_prepare(engine, &timeout_ms));
    MUST(lull_engine_dispatch(engine) >= 0);

    ATTEMPT(start_and_stop_the_thread(engine));
    MUST_EQUAL(lull_progress_thread_start(engine, NULL), 0);
    signal_all_clients(clients);
    MUST_EQUAL(lull_poll_until(is_complete, &events, LULL_FOREVER), 0);
    lull_engine_destroy(engine);
    MUST_EQUAL(events.count, events.wanted);
    MUST_EQUAL(releases.count, releases.wanted);
    for (int index = 0; index <= SOURCES; index++) {
        MUST_EQUAL(close(clients[index].event_fd), 0);
    }
}

struct runner {
    lull_world *world;
    struct counter attached;
    atomic_bool stop;
};

/* This mutator never polls, so only the world's signal can stop it. */
static void *run_without_polling(void *arg)
{
    struct runner *runner = arg;
    lull_mutator *self = NULL;
    ATTEMPT(lull_mutator_attach(runner->world, NULL, &self));
    count(&runner->attached);
    while (!atomic_load(&runner->stop)) {
        sched_yield();
    }
    return NULL;
}

static void visit(const lull_mutator_view *view, void *arg)
{
    (void)arg;
    MUST(view->stack_low < view->stack_high);
}

void use_world(void)
{
    struct runner runner = {.attached.wanted = 1};
    lull_world_options options = {.size = sizeof options, .signal = SIGURG};
    lull_mutator *self = NULL;
    ATTEMPT(lull_world_create(&options, &runner.world));
    ATTEMPT(lull_mutator_attach(runner.world, NULL, &self));
    pthread_t thread;
    MUST_EQUAL(pthread_create(&thread, NULL, run_without_polling, &runner), 0);
    MUST_EQUAL(lull_poll_until(is_complete, &runner.attached, LULL_FOREVER), 0);
    MUST_EQUAL(lull_world_stop(runner.world, LULL_FOREVER), 0);
    MUST_EQUAL(lull_world_visit(runner.world, visit, NULL), 2);
    lull_world_resume(runner.world);
    atomic_store(&runner.stop, true);
    MUST_EQUAL(pthread_join(thread, NULL), 0);
    lull_mutator_detach(self);
    MUST_EQUAL(lull_world_destroy(runner.world), 0);
}

static void run_task(lull_task *task, void *counter)
{
    (void)task;
    count(counter);
}

void use_pool(void)
{
    int cpu = sched_getcpu();
    const lull_pool_options customized = {.size = sizeof customized,
                                          .share_percent = 100,
                                          .nice = 1,
                                          .stack_size = (size_t)1 << 20,
                                          .cpus = &cpu,
                                          .cpu_count = 1};
    const lull_pool_options *both[] = {NULL, &customized};
    for (int index = 0; index < 2; index++) {
        lull_pool *pool = NULL;
        struct counter runs = {.wanted = index == 0 ? 1 : TASKS};
        lull_task_options task = {
            .size = sizeof task, .run = run_task, .arg = &runs, .kind = "kind", .name = "name"};
        ATTEMPT(lull_pool_create(both[index], &pool));
        for (unsigned submitted = 0; submitted < runs.wanted; submitted++) {
            ATTEMPT(lull_pool_submit(pool, &task, NULL));
        }
        MUST_EQUAL(lull_pool_drain(pool, LULL_FOREVER), 0);
        MUST_EQUAL(runs.count, runs.wanted);
        MUST_EQUAL(lull_pool_destroy(pool), 0);
    }
}

static void on_message(lull_job *job, const lull_message *message, void *unused)
{
    (void)unused;
    atomic_fetch_add((_Atomic uint64_t *)lull_job_segment(job), message->size);
}

const lull_job_options test_job_options = {.size = sizeof(lull_job_options),
                                           .handlers = (const lull_handler_fn[]){on_message},
                                           .handler_count = 1,
                                           .segment_size = sizeof(uint64_t),
                                           .queue_size = 4096};

int use_joined_job(lull_job *job)
{
    int next = (lull_job_rank(job) + 1) % lull_job_size(job);
    int result = lull_send(job, next, 0, "four", 4, 0, LULL_FOREVER);
    if (result == 0) {
        result = lull_fetch_add(job, next, 0, 3, NULL, LULL_FOREVER);
    }
    if (result == 0) {
        result = lull_job_quiesce(job, LULL_FOREVER);
    }
    MUST(result < 0 || atomic_load((_Atomic uint64_t *)lull_job_segment(job)) == 4 + 3);
    int left = lull_job_leave(job, LULL_FOREVER);
    return result < 0 ? result : left;
}

void use_job(void)
{
    lull_job *job = NULL;
    ATTEMPT(lull_job_join(&test_job_options, LULL_FOREVER, &job));
    MUST_EQUAL(use_joined_job(job), 0);
}

void use_everything(void)
{
    use_event();
    use_barrier();
    use_engine();
    use_world();
    use_pool();
    use_job();
}
