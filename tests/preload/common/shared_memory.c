/* Processes find the same shared memory by name, and it is freed when the last of them ends. */
#include "preload/common/shared_memory.h"
#include "support/support.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROCESSES = 6,
    ROUNDS = 40,
    BYTES = 77777
};

static uint64_t name;
static atomic_uint *started;
static atomic_uint *arrived;

static void join(void *unused)
{
    (void)unused;
    atomic_fetch_add(started, 1);
    test_await(started, PROCESSES);
    atomic_uint *count = lull_shared_memory_attach(name, BYTES);
    CHECK(count != NULL);
    atomic_fetch_add(count, 1);
    atomic_fetch_add(arrived, 1);
    test_await(arrived, PROCESSES);
    CHECK(atomic_load(count) == PROCESSES);
}

static void concurrent_processes_share_one_segment_and_later_ones_get_a_new_one(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        *started = *arrived = 0;
        for (int process = 0; process < PROCESSES; process++) {
            test_fork(join, NULL);
        }
        for (int process = 0; process < PROCESSES; process++) {
            test_reap(-1);
        }
    }
}

static void increment_and_pause(void *unused)
{
    (void)unused;
    int *word = lull_shared_memory_attach(name, BYTES);
    CHECK(word != NULL);
    ++*word;
    atomic_store(arrived, (unsigned)*word);
    pause();
}

static void kill_and_reap(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static pid_t expect_count(unsigned count)
{
    *arrived = 0;
    pid_t child = test_fork(increment_and_pause, NULL);
    test_await(arrived, 1);
    assert_int_equal(*arrived, count);
    return child;
}

static void a_segment_outlives_its_creator_and_is_freed_when_its_last_user_is_killed(void **state)
{
    (void)state;
    pid_t first = expect_count(1);
    pid_t second = expect_count(2);
    kill_and_reap(first);
    pid_t third = expect_count(3);
    name++;
    kill_and_reap(expect_count(1));
    name--;
    kill_and_reap(second);
    kill_and_reap(third);
    kill_and_reap(expect_count(1));
}

int main(void)
{
    name = test_seed(0) ^ (uint64_t)getpid();
    started = test_shared_create(2 * sizeof *started);
    arrived = started + 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concurrent_processes_share_one_segment_and_later_ones_get_a_new_one),
        cmocka_unit_test(a_segment_outlives_its_creator_and_is_freed_when_its_last_user_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
