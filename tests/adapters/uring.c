/* The io_uring adapter. */
#include "stream.h"

#include "loopback/uring_end.h"

#include <lull/uring.h>

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FAILING_ID UINT64_MAX

enum {
    DEFERRED = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN,
    CQE_MIXED = 1U << 18,
    READS = 100,
    SILENT_POLLS = 500
};

static struct io_uring sender;
static struct io_uring receiver;
static unsigned next_setup;
static unsigned next_entries = DRIVER_WINDOW;

void driver_open(bool thread_safe)
{
    (void)thread_safe;
    CHECK(io_uring_queue_init(4, &sender, 0) == 0);
    CHECK(io_uring_queue_init(next_entries, &receiver, next_setup) == 0);
    next_setup = 0;
    next_entries = DRIVER_WINDOW;
}

void driver_close(void)
{
    io_uring_queue_exit(&sender);
    io_uring_queue_exit(&receiver);
}

static void on_complete(lull_source *source, const struct io_uring_cqe *const *cqes, size_t count,
                        void *arg)
{
    CHECK(arg == &stream);
    uint64_t ids[LULL_MAX_BATCH];
    size_t succeeded = 0;
    for (size_t i = 0; i < count; i++) {
        if (receiver.flags & IORING_SETUP_CQE32)
            CHECK(cqes[i]->big_cqe[0] == 0 && cqes[i]->big_cqe[1] == 0);
        if (cqes[i]->res >= 0) {
            ids[succeeded++] = cqes[i]->user_data;
        } else {
            CHECK(cqes[i]->res == -EBADF && cqes[i]->user_data == FAILING_ID);
            stream_handle_failure();
        }
    }
    stream_handle(source, ids, succeeded);
}

int driver_add(lull_engine *engine, const struct driver_options *options, lull_source **out)
{
    lull_uring_options uring = {sizeof uring,     "driver",       options->arg,  on_complete,
                                options->release, options->flags, options->batch};
    return lull_uring_add(engine, &receiver, &uring, out);
}

bool driver_send(uint64_t id)
{
    uring_end_send(&sender, receiver.ring_fd, id);
    return true;
}

bool driver_send_failing(void)
{
    return true;
}

void driver_advance(void)
{
    CHECK(io_uring_cq_ready(&sender) == 0);
}

/* With a descriptor it reads a byte, and with none it does nothing. */
static void submit(const int *fd, uint64_t id)
{
    static char byte;
    struct io_uring_sqe *sqe = io_uring_get_sqe(&receiver);
    CHECK(sqe != NULL);
    if (fd != NULL)
        io_uring_prep_read(sqe, *fd, &byte, 1, 0);
    else
        io_uring_prep_nop(sqe);
    io_uring_sqe_set_data64(sqe, id);
    CHECK(io_uring_submit(&receiver) >= 0);
}

void driver_post_failing_receive(void)
{
    submit(&(int){-1}, FAILING_ID);
}

static bool kernel_supports(unsigned setup)
{
    struct io_uring ring;
    bool taken = io_uring_queue_init(1, &ring, setup) == 0;
    if (taken)
        io_uring_queue_exit(&ring);
    return taken;
}

static void open_with(unsigned setup)
{
    if (!kernel_supports(setup))
        skip();
    next_setup = setup;
    stream_open(false);
    stream.ordered = true;
}

static bool all_handled(void *arg)
{
    (void)arg;
    return atomic_load(&stream.handled) == stream.sent;
}

static void handle_all(void)
{
    assert_int_equal(lull_progress_until(stream.engine, all_handled, NULL, LULL_FOREVER), 0);
}

static bool is_handled(void *count)
{
    return atomic_load(&stream.handled) == *(const uint64_t *)count;
}

static void *write_bytes(void *fd)
{
    uint64_t seed = test_seed(10);
    for (uint64_t written = 0; written < READS; written++) {
        CHECK(lull_poll_until(is_handled, &written, LULL_FOREVER) == 0);
        if (written == READS / 2)
            CHECK(stream_becomes_idle());
        test_random_pause(&seed);
        CHECK(write(*(const int *)fd, "x", 1) == 1);
    }
    return NULL;
}

/* A blocked read completes as task work of its submitter, which each setup runs differently. */
static void wakes_the_submitter(void **state)
{
    open_with(*(const unsigned *)*state);
    stream_add(0, 0);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pthread_t writer = test_thread_start(write_bytes, &ends[1]);
    while (stream.sent < READS) {
        submit(&ends[0], stream.sent++);
        handle_all();
    }
    test_thread_join(writer);
    close(ends[0]);
    close(ends[1]);
    stream_close();
}

/* Since Linux 6.13 one entry into the kernel runs 20 deferred items, and the rest do not signal. */
static void finds_a_completion_behind_silent_work(void **state)
{
    open_with(*(const unsigned *)*state);
    stream_add(0, 0);
    int eventfds[2] = {eventfd(0, EFD_CLOEXEC), eventfd(0, EFD_CLOEXEC)};
    for (unsigned i = 0; i <= SILENT_POLLS; i++) {
        struct io_uring_sqe *sqe = io_uring_get_sqe(&receiver);
        io_uring_prep_poll_add(sqe, eventfds[i == SILENT_POLLS], POLLIN);
        io_uring_sqe_set_data64(sqe, 0);
        io_uring_sqe_set_flags(sqe, i < SILENT_POLLS ? IOSQE_CQE_SKIP_SUCCESS : 0);
        assert_int_equal(io_uring_submit(&receiver), 1);
    }
    stream.sent = 1;
    assert_int_equal(eventfd_write(eventfds[0], 1), 0);
    assert_int_equal(eventfd_write(eventfds[1], 1), 0);
    while (!all_handled(NULL)) {
        int timeout_ms = 0;
        assert_int_equal(lull_engine_prepare(stream.engine, &timeout_ms), 0);
        struct pollfd watched = {.fd = lull_engine_fd(stream.engine), .events = POLLIN};
        assert_true(timeout_ms >= 0 || poll(&watched, 1, 0) == 1);
        assert_true(lull_engine_dispatch(stream.engine) >= 0);
    }
    close(eventfds[0]);
    close(eventfds[1]);
    stream_close();
}

static void record_read(lull_source *source, const struct io_uring_cqe *const *cqes, size_t count,
                        void *has_read)
{
    (void)source;
    for (size_t i = 0; i < count; i++)
        *(bool *)has_read |= cqes[i]->user_data == 1;
}

/* Each pass finds a request that completed as it was submitted, so the ring is never empty. */
static void quick_requests_do_not_starve_a_deferred_one(void **state)
{
    open_with(*(const unsigned *)*state);
    bool has_read = false;
    lull_uring_options options = {
        .size = sizeof options, .arg = &has_read, .complete = record_read};
    lull_source *source = NULL;
    assert_int_equal(lull_uring_add(stream.engine, &receiver, &options, &source), 0);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    submit(&ends[0], 1);
    assert_int_equal(write(ends[1], "x", 1), 1);
    for (int pass = 0; pass < 100 && !has_read; pass++) {
        submit(NULL, 0);
        assert_true(lull_progress(stream.engine) > 0);
    }
    assert_true(has_read);
    lull_source_remove(source);
    close(ends[0]);
    close(ends[1]);
    stream_close();
}

/* Only submitting belongs to one thread. */
static void others_reap_for_a_single_issuer(void **state)
{
    (void)state;
    open_with(IORING_SETUP_SINGLE_ISSUER);
    stream_add(0, 0);
    stream_start_waiters(STREAM_WAITERS);
    while (stream.sent < 1000)
        submit(NULL, stream.sent++);
    stream_await_handled(stream.sent);
    stream_close();
}

static void flushes_what_overflowed(void **state)
{
    next_entries = 2;
    open_with(*(const unsigned *)*state);
    assert_int_equal(io_uring_register_ring_fd(&receiver), 1);
    while (stream.sent < 100)
        submit(NULL, stream.sent++);
    assert_true(io_uring_cq_has_overflow(&receiver));
    stream_add(0, 0);
    stream_start_waiters(STREAM_WAITERS);
    stream_await_handled(stream.sent);
    assert_false(io_uring_cq_has_overflow(&receiver));
    stream_close();
}

static void an_iopoll_ring_is_polled(void **state)
{
    (void)state;
    open_with(IORING_SETUP_IOPOLL);
    stream_add(0, 0);
    assert_false(lull_source_signals(stream.source));
    stream_start_waiters(2);
    uint64_t seed = test_seed(11);
    while (stream.sent < 100) {
        test_random_pause(&seed);
        submit(NULL, stream.sent++);
        stream_await_handled(stream.sent);
    }
    stream_close();
}

static void *expect_eperm(void *options)
{
    int status = atomic_load(&stream.added) ? lull_progress(stream.engine)
                                            : driver_add(stream.engine, options, NULL);
    CHECK(status == -EPERM);
    CHECK(strstr(lull_last_error(), "IORING_SETUP_DEFER_TASKRUN") != NULL);
    return NULL;
}

static void a_deferred_ring_is_confined_to_its_thread(void **state)
{
    (void)state;
    open_with(DEFERRED);
    struct driver_options options = {.flags = LULL_SOURCE_THREAD_SAFE};
    assert_refused(driver_add(stream.engine, &options, NULL), -EINVAL, "belongs to one thread");
    options.flags = 0;
    test_thread_join(test_thread_start(expect_eperm, &options));
    stream_add(0, 0);
    submit(NULL, stream.sent++);
    test_thread_join(test_thread_start(expect_eperm, &options));
    handle_all();
    stream_close();
}

static void only_a_deferred_ring_needs_the_eventfd(void **state)
{
    unsigned setup = *(const unsigned *)*state;
    open_with(setup);
    stream_add(0, 0);
    submit(NULL, stream.sent++);
    handle_all();
    lull_source_remove(stream.source);
    int own = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    assert_int_equal(io_uring_register_eventfd(&receiver, own), 0);
    if (setup == DEFERRED) {
        assert_refused(driver_add(stream.engine, &(struct driver_options){0}, NULL), -EBUSY,
                       "already has an eventfd");
    } else {
        stream_add(0, 0);
        stream_start_waiters(STREAM_WAITERS);
        stream_send_paced(STREAM_MESSAGES, test_seed(12));
        assert_true(stream_becomes_idle());
        stream_send_paced(1, 0);
        assert_int_equal(eventfd_read(own, &(eventfd_t){0}), 0);
    }
    stream_close();
    close(own);
}

static void refuses_invalid_arguments(void **state)
{
    (void)state;
    stream_open(false);
    lull_uring_options options = {.size = sizeof options, .complete = on_complete};
    struct io_uring other = {0};
    assert_refused(lull_uring_add(stream.engine, NULL, &options, NULL), -EINVAL, "a ring");
    assert_refused(lull_uring_add(stream.engine, &receiver, NULL, NULL), -EINVAL, "`complete`");
    assert_refused(lull_uring_add(stream.engine, &other, &options, NULL), -EBADF, "not set up");
    if (io_uring_queue_init(4, &other, CQE_MIXED) == 0) {
        assert_refused(lull_uring_add(stream.engine, &other, &options, NULL), -ENOTSUP, "MIXED");
        io_uring_queue_exit(&other);
    }
    stream_close();
}

#define WITH_SETUP(test, setup)                                                                    \
    {                                                                                              \
        .name = #test ", " #setup, .test_func = (test), .initial_state = &(unsigned)               \
        {                                                                                          \
            setup                                                                                  \
        }                                                                                          \
    }

int main(void)
{
    if (!kernel_supports(IORING_SETUP_SUBMIT_ALL)) {
        puts("io_uring is forbidden here, or too old to send messages between rings.");
        return 77;
    }
    const struct CMUnitTest tests[] = {
        WITH_SETUP(wakes_the_submitter, 0),
        WITH_SETUP(wakes_the_submitter, IORING_SETUP_CQE32),
        WITH_SETUP(wakes_the_submitter, IORING_SETUP_SQPOLL),
        WITH_SETUP(wakes_the_submitter, IORING_SETUP_COOP_TASKRUN),
        WITH_SETUP(wakes_the_submitter, IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG),
        WITH_SETUP(wakes_the_submitter, DEFERRED),
        WITH_SETUP(wakes_the_submitter, DEFERRED | IORING_SETUP_TASKRUN_FLAG),
        WITH_SETUP(finds_a_completion_behind_silent_work, DEFERRED),
        WITH_SETUP(finds_a_completion_behind_silent_work, DEFERRED | IORING_SETUP_TASKRUN_FLAG),
        WITH_SETUP(quick_requests_do_not_starve_a_deferred_one, DEFERRED),
        WITH_SETUP(quick_requests_do_not_starve_a_deferred_one,
                   DEFERRED | IORING_SETUP_TASKRUN_FLAG),
        WITH_SETUP(flushes_what_overflowed, 0),
        WITH_SETUP(flushes_what_overflowed, IORING_SETUP_CQE32),
        WITH_SETUP(only_a_deferred_ring_needs_the_eventfd, 0),
        WITH_SETUP(only_a_deferred_ring_needs_the_eventfd, DEFERRED),
        cmocka_unit_test(others_reap_for_a_single_issuer),
        cmocka_unit_test(an_iopoll_ring_is_polled),
        cmocka_unit_test(a_deferred_ring_is_confined_to_its_thread),
        cmocka_unit_test(refuses_invalid_arguments),
    };
    int failed = driver_run_tests((struct driver_traits){.signals = true, .takes_batch = true});
    return failed + cmocka_run_group_tests_name("io_uring", tests, NULL, NULL);
}
