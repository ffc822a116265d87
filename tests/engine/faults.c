/* Engines in a process that has forked, or is refused membarrier, memory or descriptors. */
#include "engine/stream.h"
#include "support/kernel.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void lock_and_replace(struct stream *stream, uint64_t *random)
{
    struct queue *queue = &stream->queues[test_below(random, stream->queue_count)];
    struct queue temporary = {.kind = QUEUE_ONE_SHOT};
    queue_add(&temporary);
    CHECK(lull_source_lock(queue->source, LULL_FOREVER) == 0);
    queue_touch(queue);
    test_random_pause(random);
    lull_source_unlock(queue->source);
    lull_source_remove(temporary.source);
}

static void run_a_stream(void *waiters)
{
    CHECK(lull_engine_create(NULL, &engine) == 0);
    struct stream stream = {.waiters = *(const unsigned *)waiters,
                            .length_ns = 100 * TEST_MS,
                            .disturb = lock_and_replace};
    stream_use_signalling_kinds(&stream, 0);
    stream_run(&stream);
    lull_engine_destroy(engine);
}

static void refuse_later(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    test_sleep(30 * TEST_MS);
    atomic_store(&test_refuse_membarrier, true);
}

static void run_without_membarrier(void *from_the_start)
{
    atomic_store(&test_refuse_membarrier, *(const bool *)from_the_start);
    struct test_team *team = test_team_start(1, refuse_later, NULL);
    run_a_stream(&(unsigned){3});
    test_team_join(team);
    run_a_stream(&(unsigned){1});
}

static void it_works_without_membarrier(void **state)
{
    (void)state;
    test_in_child(run_without_membarrier, &(bool){true});
    test_in_child(run_without_membarrier, &(bool){false});
}

static void a_child_may_create_engines_and_leaves_its_parents_alone(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_ONE_SHOT};
    queue_add(&queue);
    assert_int_equal(lull_progress_until(engine, test_never, NULL, lull_now() + TEST_MS),
                     -ETIMEDOUT);
    test_in_child(run_a_stream, &(unsigned){2});
    struct test_team *team = start_waiters(1, &queue.handled);
    test_team_await_sleep(team);
    queue_push(&queue);
    test_team_join(team);
    lull_source_remove(queue.source);
}

/* Counts down to the allocation that fails. At 0, none does. */
static atomic_int allocations_left;

static bool must_fail(void)
{
    return atomic_load(&allocations_left) > 0 && atomic_fetch_sub(&allocations_left, 1) == 1;
}

TEST_WRAP(void *, malloc, (size_t size))
{
    return must_fail() ? NULL : TEST_REAL(malloc)(size);
}

TEST_WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    return must_fail() ? NULL : TEST_REAL(aligned_alloc)(alignment, size);
}

TEST_WRAP(void *, reallocarray, (void *old, size_t count, size_t size))
{
    return must_fail() ? NULL : TEST_REAL(reallocarray)(old, count, size);
}

/* Only one allocation fails in each run, so a call that failed succeeds when it is repeated. */
#define CHECK_OR_REPEAT(call) CHECK(accepted(call) || (call) >= 0)

static bool accepted(int result)
{
    CHECK(result >= 0 || (result == -ENOMEM && strstr(lull_last_error(), "memory") != NULL));
    return result >= 0;
}

static void use_everything(int fd)
{
    atomic_uint counts[4] = {0};
    lull_barrier *barrier = NULL;
    lull_source_options source = {.size = sizeof source, .poll = count_poll, .arg = &counts[0]};
    lull_descriptor_options descriptor = {
        .size = sizeof descriptor, .ready = count_ready, .arg = &counts[1], .fd = fd};
    lull_timer_options timer = {
        .size = sizeof timer, .fire = count_fire, .release = count_call, .arg = &counts[2]};
    CHECK_OR_REPEAT(lull_barrier_create(2, &barrier));
    CHECK_OR_REPEAT(lull_engine_create(NULL, &engine));
    CHECK_OR_REPEAT(lull_source_add(engine, &source, NULL));
    CHECK_OR_REPEAT(lull_descriptor_add(engine, &descriptor, NULL));
    CHECK_OR_REPEAT(lull_timer_add(engine, &timer, NULL));
    CHECK_OR_REPEAT(lull_engine_post(engine, count_call, &counts[3]));
    CHECK_OR_REPEAT(lull_engine_dispatch(engine));
    CHECK(counts[0] == 1 && counts[1] >= 1 && counts[2] == 2 && counts[3] == 1);
    CHECK_OR_REPEAT(lull_progress_thread_start(engine, NULL));
    lull_engine_destroy(engine);
    lull_barrier_destroy(barrier);
}

static void each_allocation_may_fail(void **state)
{
    (void)state;
    int fd = event_fd_create();
    event_fd_signal(fd);
    unsigned descriptors = test_count_entries("/proc/self/fd");
    int failing = 0;
    do {
        atomic_store(&allocations_left, ++failing);
        use_everything(fd);
    } while (atomic_exchange(&allocations_left, 0) == 0);
    assert_true(failing > 8);
    assert_int_equal(test_count_entries("/proc/self/fd"), descriptors);
    close(fd);
}

static void create_with_few_descriptors(void *arg)
{
    (void)arg;
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    int first_free = event_fd_create();
    CHECK(close(first_free) == 0);
    for (limit.rlim_cur = (rlim_t)first_free + 1;; limit.rlim_cur++) {
        CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
        int result = lull_engine_create(NULL, &engine);
        if (result == 0) {
            return;
        }
        CHECK(result == -EMFILE && strstr(lull_last_error(), "open files") != NULL);
        CHECK(event_fd_create() == first_free && close(first_free) == 0);
    }
}

static void running_out_of_descriptors_leaves_none_open(void **state)
{
    (void)state;
    test_in_child(create_with_few_descriptors, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_works_without_membarrier),
        ENGINE_TEST(a_child_may_create_engines_and_leaves_its_parents_alone),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(running_out_of_descriptors_leaves_none_open),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
