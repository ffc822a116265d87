/*
 * On verbs, a rank learns of a dead peer's disconnect before it has read that peer's last message.
 * It needs an RDMA device, so tests/guest/rdma/job-disconnects runs it.
 */
#include "job/failure/victim.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    RECEIVER,
    SENDER,
    BYSTANDER,
    RANKS,
    /* An index into `shared_counters`. */
    HAS_STOPPED_POLLING = DONE + 1,
    MAX_DESCRIPTORS = 256,
    RENDEZVOUS_BYTES = 100000
};

enum handler {
    OUTLAST_THE_SENDER,
    CHECK_PATTERN
};

static size_t last_message_size;
static int put_status;

/* Waits for an event of the RDMA connection manager, and leaves it for libfabric to read. */
static void await_connection_event(void)
{
    struct stat manager;
    struct pollfd channels[MAX_DESCRIPTORS];
    nfds_t count = 0;
    CHECK(stat("/dev/infiniband/rdma_cm", &manager) == 0);
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++) {
        struct stat file;
        if (fstat(fd, &file) == 0 && file.st_rdev == manager.st_rdev) {
            channels[count++] = (struct pollfd){.fd = fd, .events = POLLIN};
        }
    }
    CHECK(count > 0 && poll(channels, count, -1) > 0);
}

static void store_status(lull_job *from, int status, void *result)
{
    (void)from;
    *(int *)result = status;
}

static void send_and_die(void)
{
    /* Such a send cannot complete, because it needs an answer from the receiver. */
    bool is_rendezvous = last_message_size == RENDEZVOUS_BYTES;
    /* After a round trip, the receiver has read every event of making the connection. */
    CHECK(lull_fetch_add(job, RECEIVER, 0, 0, NULL, LULL_FOREVER) == 0);
    CHECK(send_pattern(RECEIVER, OUTLAST_THE_SENDER, 8, 0, LULL_FOREVER) == 0);
    CHECK(lull_job_flush(job, LULL_FOREVER) == 0);
    test_await(&shared_counters[HAS_STOPPED_POLLING], 1);
    CHECK(send_pattern(RECEIVER, CHECK_PATTERN, last_message_size, 0, LULL_FOREVER) == 0);
    CHECK(is_rendezvous ? lull_job_flush(job, lull_now() + 50 * TEST_MS) == -ETIMEDOUT
                        : lull_job_flush(job, LULL_FOREVER) == 0);
    CHECK(raise(SIGKILL) == 0);
}

/* A handler polls nothing, so the rank cannot learn of the death from its liveness socket first. */
static void outlast_the_sender(lull_job *from, const lull_message *message, void *arg)
{
    static const uint64_t word = 1;
    (void)arg;
    (void)message;
    atomic_store(&shared_counters[HAS_STOPPED_POLLING], 1);
    await_connection_event();
    /* To make a new connection, the provider reads those events but not its completions. */
    CHECK(send_pattern(BYSTANDER, CHECK_PATTERN, 8, 0, 0) == 0);
    CHECK(lull_put_async(from, SENDER, 0, &word, sizeof word, store_status, &put_status) == 0);
}

static void run_rank(int rank)
{
    static const lull_handler_fn handlers[] = {outlast_the_sender, check_pattern};
    join((lull_job_options){
        .handlers = handlers, .handler_count = 2, .arg = &received, .segment_size = 8});
    atomic_fetch_add(&shared_counters[READY], 1);
    if (rank == SENDER) {
        send_and_die();
    }
    check_dead(wait_for_ever());
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
    CHECK(rank != RECEIVER || put_status == -ECONNRESET);
}

static void a_dead_ranks_unread_message_crashes_nobody(void **state)
{
    (void)state;
    /* One size for each of rxm's protocols, with its buffers of 1 KiB: eager, segments, rendezvous.
     */
    const size_t sizes[] = {8, 4000, RENDEZVOUS_BYTES};
    victim = SENDER;
    for (round_number = 0; round_number < TEST_COUNT(sizes); round_number++) {
        last_message_size = sizes[round_number];
        start(RANKS, run_rank);
        int status = reap(RANKS);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dead_ranks_unread_message_crashes_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
