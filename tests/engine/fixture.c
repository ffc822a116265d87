/* The helpers of fixture.h. */
#include "engine/fixture.h"

#include <errno.h>
#include <sys/eventfd.h>

lull_engine *engine;
static unsigned open_descriptors;

int engine_set_up(void **state)
{
    (void)state;
    open_descriptors = test_count_entries("/proc/self/fd");
    return lull_engine_create(NULL, &engine);
}

int engine_tear_down(void **state)
{
    (void)state;
    lull_engine_destroy(engine);
    engine = NULL;
    assert_int_equal(test_count_entries("/proc/self/fd"), open_descriptors);
    return 0;
}

lull_source *add_source(lull_source_options options)
{
    lull_source *source = NULL;
    options.size = sizeof options;
    CHECK(lull_source_add(engine, &options, &source) == 0);
    return source;
}

lull_descriptor *add_descriptor(lull_descriptor_options options)
{
    lull_descriptor *descriptor = NULL;
    options.size = sizeof options;
    CHECK(lull_descriptor_add(engine, &options, &descriptor) == 0);
    return descriptor;
}

lull_timer *add_timer(lull_timer_options options)
{
    lull_timer *timer = NULL;
    options.size = sizeof options;
    CHECK(lull_timer_add(engine, &options, &timer) == 0);
    return timer;
}

void count_call(void *count)
{
    atomic_fetch_add_explicit((atomic_uint *)count, 1, memory_order_release);
}

int count_poll(lull_source *source, void *count)
{
    (void)source;
    count_call(count);
    return 0;
}

void count_ready(lull_descriptor *descriptor, unsigned events, void *count)
{
    (void)descriptor;
    (void)events;
    count_call(count);
}

void count_fire(lull_timer *timer, void *count)
{
    (void)timer;
    count_call(count);
}

void progress_to(const atomic_uint *value, unsigned least)
{
    struct test_threshold threshold = {value, least};
    CHECK(lull_progress_until(engine, test_threshold_reached, &threshold, LULL_FOREVER) == 0);
}

void full_pass(void)
{
    CHECK(lull_progress_until(engine, test_never, NULL, 0) == -ETIMEDOUT);
}

static void wait_for_flag(void *flag, unsigned index)
{
    (void)index;
    progress_to(flag, 1);
}

struct test_team *start_waiters(unsigned count, atomic_uint *flag)
{
    return test_team_start(count, wait_for_flag, flag);
}

void stop_waiters(struct test_team *team, atomic_uint *flag)
{
    atomic_store_explicit(flag, 1, memory_order_release);
    lull_engine_notify(engine);
    test_team_join(team);
}

int event_fd_create(void)
{
    int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    CHECK(fd >= 0);
    return fd;
}

void event_fd_signal(int fd)
{
    CHECK(eventfd_write(fd, 1) == 0);
}

unsigned event_fd_drain(int fd)
{
    eventfd_t signals = 0;
    CHECK(eventfd_read(fd, &signals) == 0 || errno == EAGAIN);
    return (unsigned)signals;
}
