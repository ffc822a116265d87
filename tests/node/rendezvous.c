/*
 * Tests the rendezvous of the ranks on one node: what they must agree on, that other users are kept
 * out, and that nothing is left behind.
 */
#include "node/rendezvous.h"
#include "job/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int try_to_join(size_t queue_size, uint64_t deadline)
{
    return lull_job_join(
        &(lull_job_options){.size = sizeof(lull_job_options), .queue_size = queue_size}, deadline,
        &job);
}

static void join_with_incomplete_variables(void *arg)
{
    (void)arg;
    test_setenv("LULL_SIZE", "2");
    test_setenv("LULL_RANK", "1");
    CHECK_ERROR(try_to_join(0, LULL_FOREVER), -EINVAL, "LULL_JOB");
    test_setenv("LULL_JOB", "never-started");
    test_setenv("LULL_RANK", NULL);
    CHECK_ERROR(try_to_join(0, LULL_FOREVER), -EINVAL, "LULL_RANK");
    test_setenv("LULL_RANK", "2");
    CHECK_ERROR(try_to_join(0, LULL_FOREVER), -EINVAL, "LULL_RANK");
}

static void the_variables_must_be_consistent(void **state)
{
    (void)state;
    test_in_child(join_with_incomplete_variables, NULL);
}

static void disagree_on_the_queue(int rank)
{
    CHECK_ERROR(try_to_join(rank == 2 ? 4096 : 2048, LULL_FOREVER), -EINVAL,
                "rank 2 has a queue size of 4096");
    /*
     * Sizes agree if they round up to the same value. A failed join does not advance the number in
     * the rendezvous's name.
     */
    CHECK(try_to_join(rank == 2 ? 1025 : 2048, LULL_FOREVER) == 0);
    leave();
}

static void disagree_on_the_size(int rank)
{
    test_setenv("LULL_SIZE", rank == 0 ? "2" : "3");
    CHECK_ERROR(try_to_join(0, LULL_FOREVER), -EINVAL, "rank 1 expects 3 ranks");
}

static void be_rank_one_twice(int rank)
{
    test_setenv("LULL_RANK", rank == 0 ? "0" : "1");
    CHECK_ERROR(try_to_join(0, LULL_FOREVER), -EEXIST, "two processes are rank 1");
}

/* Rank 2 comes only after rank 0 has refused rank 1. */
static void connect_after_a_rejection(int rank)
{
    test_setenv("LULL_SIZE", rank == 1 ? "4" : "3");
    test_await(&shared_counters[0], rank == 2);
    int result = try_to_join(0, lull_now() + 5 * TEST_SECOND);
    CHECK(result == -EINVAL && strstr(lull_last_error(), "rank 1 expects 4 ranks") != NULL);
    atomic_store(&shared_counters[0], 1);
}

TEST_WRAP(int, lull_rendezvous_begin,
          (struct lull_node * node, const struct lull_rendezvous *rendezvous, uint64_t deadline))
{
    struct lull_rendezvous changed = *rendezvous;
    changed.version += getenv("TEST_NEWER") != NULL;
    return TEST_REAL(lull_rendezvous_begin)(node, &changed, deadline);
}

static void disagree_on_the_version(int rank)
{
    test_setenv("TEST_NEWER", rank == 1 ? "1" : NULL);
    CHECK_ERROR(try_to_join(0, LULL_FOREVER), -EPROTO, "rank 1 has wire version");
}

static void every_rank_gets_the_error_of_a_mismatch(void **state)
{
    (void)state;
    run_ranks(3, disagree_on_the_queue);
    run_ranks(2, disagree_on_the_size);
    run_ranks(3, be_rank_one_twice);
    run_ranks(3, connect_after_a_rejection);
    run_ranks(2, disagree_on_the_version);
}

static void time_out_once(int rank)
{
    if (rank == 1) {
        CHECK_ERROR(try_to_join(0, lull_now() + 10 * TEST_MS), -ETIMEDOUT, "rank");
        atomic_store(&shared_counters[0], 1);
    }
    test_await(&shared_counters[0], rank == 2);
    CHECK(try_to_join(0, LULL_FOREVER) == 0);
    leave();
}

static void a_rank_that_timed_out_may_try_again(void **state)
{
    (void)state;
    run_ranks(3, time_out_once);
}

static void join_with_fewer_handlers(int rank)
{
    const lull_handler_fn handlers[] = {check_pattern, NULL, check_pattern};
    join((lull_job_options){
        .handlers = handlers, .handler_count = rank == 0 ? 1 : 3, .arg = &received});
    CHECK_ERROR(send_pattern(0, 2, 8, 0, LULL_FOREVER), -EINVAL, "rank 0 has no handler 2");
    CHECK_ERROR(send_pattern(1, 1, 8, 0, LULL_FOREVER), -EINVAL, "rank 1 has no handler 1");
    CHECK(send_pattern(1, 2, 8, 0, LULL_FOREVER) == 0);
    leave();
    CHECK(atomic_load(&received) == 2 * (unsigned)rank);
}

static void a_handler_is_looked_up_at_the_receiver(void **state)
{
    (void)state;
    run_ranks(2, join_with_fewer_handlers);
}

static bool file_has(const char *path, const char *text, char *line, int size)
{
    FILE *file = fopen(path, "re");
    CHECK(file != NULL);
    bool found = false;
    while (!found && fgets(line, size, file) != NULL) {
        found = strstr(line, text) != NULL;
    }
    CHECK(fclose(file) == 0);
    return found;
}

/* Memory and sockets that have no name in a file system vanish with the last rank. */
static void check_for_files(int rank)
{
    char line[512];
    join((lull_job_options){0});
    CHECK(file_has("/proc/self/maps", "/memfd:lull", line, sizeof line));
    CHECK(!file_has("/proc/self/maps", "/dev/shm", line, sizeof line));
    CHECK(lull_job_barrier(job, LULL_FOREVER) == 0);
    CHECK(rank != 0 || !file_has("/proc/net/unix", getenv("LULL_JOB"), line, sizeof line) ||
          strchr(line, '@') != NULL);
    leave();
    CHECK(!file_has("/proc/self/maps", "/memfd:lull", line, sizeof line));
}

static void a_job_leaves_no_file(void **state)
{
    (void)state;
    run_ranks(2, check_for_files);
}

enum {
    NOBODY = 65534
};

static void become_nobody(void *succeeded)
{
    atomic_store((atomic_uint *)succeeded, setuid(NOBODY) == 0);
    CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
}

/* Connects to the socket of the test's own job, whose rank 0 is waiting for rank 1. */
static void check_the_connection_is_closed(uid_t owner)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "lull/%u/0/%s", owner,
                          getenv("LULL_JOB"));
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    CHECK(fd >= 0);
    while (connect(fd, (struct sockaddr *)&address,
                   (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) != 0) {
        CHECK(errno == ECONNREFUSED);
        test_sleep(TEST_MS);
    }
    char byte = 0;
    CHECK(read(fd, &byte, 1) == 0 && close(fd) == 0);
}

static void join_as_nobody(void *arg)
{
    (void)arg;
    uid_t owner = geteuid();
    become_nobody(&shared_counters[0]);
    check_the_connection_is_closed(owner);
    CHECK_ERROR(try_to_join(0, lull_now() + 20 * TEST_MS), -ETIMEDOUT, "rank 0");
}

static void open_as_nobody(void *path)
{
    become_nobody(&shared_counters[0]);
    CHECK(open(path, O_RDONLY | O_CLOEXEC) < 0 && (errno == EACCES || errno == EPERM));
}

static void join_beside_another_user(int rank)
{
    if (rank == 1) {
        test_in_child(join_as_nobody, NULL);
    }
    join((lull_job_options){0});
    char line[512];
    char path[600];
    CHECK(file_has("/proc/self/maps", "/memfd:lull", line, sizeof line));
    (void)snprintf(path, sizeof path, "/proc/%d/map_files/%.*s", getpid(), (int)strcspn(line, " "),
                   line);
    test_in_child(open_as_nobody, path);
    leave();
}

static void another_user_can_neither_join_nor_open_the_memory(void **state)
{
    (void)state;
    atomic_uint *can_change = test_shared_create(sizeof *can_change);
    test_in_child(become_nobody, can_change);
    bool possible = test_is_set(can_change) && geteuid() != NOBODY;
    test_shared_destroy(can_change, sizeof *can_change);
    if (!possible) {
        skip();
    }
    run_ranks(2, join_beside_another_user);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_variables_must_be_consistent),
        cmocka_unit_test(every_rank_gets_the_error_of_a_mismatch),
        cmocka_unit_test(a_rank_that_timed_out_may_try_again),
        cmocka_unit_test(a_handler_is_looked_up_at_the_receiver),
        cmocka_unit_test(a_job_leaves_no_file),
        cmocka_unit_test(another_user_can_neither_join_nor_open_the_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
