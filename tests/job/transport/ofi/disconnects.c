/*
 * Connections that are lost on verbs. These tests need an RDMA device, so
 * tests/guest/rdma/job-disconnects runs them.
 */
#include "job/failure/victim.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RECEIVER,
    SENDER,
    BYSTANDER,
    RANKS,
    /* Indexes into `shared_counters`. */
    HAS_STOPPED_POLLING = DONE + 1,
    CONNECTED,
    HAS_READ_THE_EVENT,
    HAS_SENT,
    MAX_DESCRIPTORS = 256,
    RENDEZVOUS_BYTES = 100000
};

enum handler {
    OUTLAST_THE_SENDER,
    CHECK_PATTERN
};

static size_t last_message_size;
static int put_status;

/* Finds the process's descriptors of the RDMA connection manager, and returns their number. */
static nfds_t find_channels(struct pollfd channels[MAX_DESCRIPTORS])
{
    struct stat manager;
    nfds_t count = 0;
    CHECK(stat("/dev/infiniband/rdma_cm", &manager) == 0);
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++) {
        struct stat file;
        if (fstat(fd, &file) == 0 && file.st_rdev == manager.st_rdev) {
            channels[count++] = (struct pollfd){.fd = fd, .events = POLLIN};
        }
    }
    CHECK(count > 0);
    return count;
}

/* Waits for an event of the connection manager, and leaves it for libfabric to read. */
static bool has_connection_event(int timeout_ms)
{
    struct pollfd channels[MAX_DESCRIPTORS];
    return poll(channels, find_channels(channels), timeout_ms) > 0;
}

/* After a round trip, the receiver has read every event of making the connection. */
static void connect_to_receiver(void)
{
    CHECK(lull_fetch_add(job, RECEIVER, 0, 0, NULL, LULL_FOREVER) == 0);
}

/* ---- A peer that dies ---- */

static void store_status(lull_job *from, int status, void *result)
{
    (void)from;
    *(int *)result = status;
}

static void send_and_die(void)
{
    /* Such a send cannot complete, because it needs an answer from the receiver. */
    bool is_rendezvous = last_message_size == RENDEZVOUS_BYTES;
    connect_to_receiver();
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
    CHECK(has_connection_event(-1));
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
    /* With its buffers of 1 KiB, rxm sends these eagerly, in segments and by rendezvous. */
    const size_t sizes[] = {8, 4000, RENDEZVOUS_BYTES};
    victim = SENDER;
    for (round_number = 0; round_number < TEST_COUNT(sizes); round_number++) {
        last_message_size = sizes[round_number];
        start(RANKS, run_rank);
        int status = reap(RANKS);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    }
}

/* ---- A peer that lives on ---- */

/* The kernel disconnects when these descriptors are closed. The liveness sockets stay open. */
static void drop_connections(void)
{
    struct pollfd channels[MAX_DESCRIPTORS];
    for (nfds_t left = find_channels(channels); left > 0; left--) {
        CHECK(close(channels[left - 1].fd) == 0);
    }
}

static void receive_behind_failed_receives(void)
{
    lull_engine *engine = lull_job_engine(job);
    while (atomic_load(&shared_counters[CONNECTED]) < 2) {
        CHECK(lull_progress(engine) >= 0);
    }
    atomic_store(&shared_counters[HAS_STOPPED_POLLING], 1);
    CHECK(has_connection_event(-1));
    while (has_connection_event(0)) {
        CHECK(lull_progress(engine) >= 0);
    }
    atomic_store(&shared_counters[HAS_READ_THE_EVENT], 1);
    test_await(&shared_counters[HAS_SENT], 1);
    /* The lost connection has 128 failed receives, so one read in each pass would not do. */
    for (int passes = 0; atomic_load(&received) == 0; passes++) {
        CHECK(passes < 32 && lull_progress(engine) >= 0);
    }
}

static void lose_a_connection(int rank)
{
    static const lull_handler_fn handlers[] = {check_pattern};
    join((lull_job_options){
        .handlers = handlers, .handler_count = 1, .arg = &received, .segment_size = 8});
    if (rank == RECEIVER) {
        receive_behind_failed_receives();
    } else {
        connect_to_receiver();
        atomic_fetch_add(&shared_counters[CONNECTED], 1);
    }
    if (rank == SENDER) {
        test_await(&shared_counters[HAS_STOPPED_POLLING], 1);
        drop_connections();
        test_await(&shared_counters[DONE], 2);
        _exit(0);
    }
    if (rank == BYSTANDER) {
        test_await(&shared_counters[HAS_READ_THE_EVENT], 1);
        CHECK(send_pattern(RECEIVER, 0, 8, 0, LULL_FOREVER) == 0);
        CHECK(lull_job_flush(job, LULL_FOREVER) == 0);
        atomic_store(&shared_counters[HAS_SENT], 1);
    }
    check_blamed(wait_for_ever(), -EIO, "not connected");
    CHECK(lull_job_leave(job, LULL_FOREVER) == -EIO);
    atomic_fetch_add(&shared_counters[DONE], 1);
}

static void a_lost_connection_delays_no_other_and_fails_the_job(void **state)
{
    (void)state;
    victim = RECEIVER;
    launch(RANKS, lose_a_connection);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dead_ranks_unread_message_crashes_nobody),
        cmocka_unit_test(a_lost_connection_delays_no_other_and_fails_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
