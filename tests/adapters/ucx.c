/* The UCX adapter. Usage: posix|tcp wakeup|polled */
#include "stream.h"

#include "loopback/ucx_end.h"

#include <lull/ucx.h>

#include <errno.h>
#include <string.h>

enum {
    FAILING_TAG = 7,
    /* Several times what a shared-memory queue holds. */
    BACKLOG_MESSAGES = 1000
};

static struct ucx_setup setup;
static ucs_thread_mode_t locked_mode = UCS_THREAD_MODE_SERIALIZED;
static struct ucx_end sender;
static struct ucx_end receiver;
static uint64_t returned;

/* What this thread's progress call has set aside for `complete`. */
static _Thread_local uint64_t arrived[DRIVER_WINDOW];
static _Thread_local size_t arrived_count;

static void queue_arrival(uint64_t word, void *arg)
{
    (void)arg;
    CHECK(arrived_count < DRIVER_WINDOW);
    arrived[arrived_count++] = word;
}

static void count_returned(uint64_t word, void *arg)
{
    (void)arg;
    CHECK(word == returned++);
}

void driver_open(bool thread_safe)
{
    setup.thread_mode = thread_safe ? UCS_THREAD_MODE_MULTI : locked_mode;
    sender.received = count_returned;
    receiver.received = queue_arrival;
    ucx_ends_open(&sender, &receiver, &setup);
}

void driver_close(void)
{
    ucx_ends_close(&sender, &receiver);
}

static void on_complete(lull_source *source, void *arg)
{
    CHECK(arg == &stream);
    stream_handle(source, arrived, arrived_count);
    arrived_count = 0;
}

int driver_add(lull_engine *engine, const struct driver_options *options, lull_source **out)
{
    lull_ucx_options ucx = {sizeof ucx,  "driver",         options->arg,
                            on_complete, options->release, options->flags};
    return lull_ucx_add(engine, receiver.worker, &ucx, out);
}

bool driver_send(uint64_t id)
{
    ucx_end_send(&sender, id);
    return true;
}

bool driver_send_failing(void)
{
    static const uint64_t too_long[2];
    const ucp_request_param_t plain = {0};
    ucs_status_ptr_t request =
        ucp_tag_send_nbx(sender.ep, too_long, sizeof too_long, FAILING_TAG, &plain);
    CHECK(!UCS_PTR_IS_ERR(request));
    if (request != NULL)
        ucp_request_free(request);
    return true;
}

static void on_failed_receive(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                              void *arg)
{
    (void)info;
    (void)arg;
    CHECK(status == UCS_ERR_MESSAGE_TRUNCATED);
    ucp_request_free(request);
    stream_handle_failure();
}

void driver_post_failing_receive(void)
{
    static uint64_t too_short;
    const ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
        .cb.recv = on_failed_receive,
    };
    CHECK(UCS_PTR_IS_PTR(ucp_tag_recv_nbx(receiver.worker, &too_short, sizeof too_short,
                                          FAILING_TAG, UINT64_MAX, &param)));
}

void driver_advance(void)
{
    ucp_worker_progress(sender.worker);
}

static bool all_returned(void *arg)
{
    (void)arg;
    return returned == BACKLOG_MESSAGES;
}

/* Nothing signals when the peer makes room, so arming is refused until the backlog has gone. */
static void drains_backlogged_sends(void **state)
{
    (void)state;
    stream_open(false);
    stream_add(0, 0);
    stream_start_waiters(2);
    if (setup.wakeup)
        assert_true(stream_becomes_idle());
    assert_int_equal(lull_source_lock(stream.source, LULL_FOREVER), 0);
    for (uint64_t word = 0; word < BACKLOG_MESSAGES; word++)
        ucx_end_send(&receiver, word);
    lull_source_unlock(stream.source);
    stream_await(all_returned, NULL);
    if (setup.wakeup)
        assert_true(stream_becomes_idle());
    stream_close();
}

static void progress_from_inside(lull_source *source, uint64_t first_id)
{
    (void)source;
    (void)first_id;
    CHECK(lull_progress(stream.engine) == -EDEADLK);
}

static void progress_is_never_re_entered(void **state)
{
    (void)state;
    stream_open(false);
    stream.before_handling = progress_from_inside;
    stream_add(0, 0);
    stream_start_waiters(1);
    stream_send_paced(3, 0);
    stream_close();
}

static void *progress_elsewhere(void *arg)
{
    CHECK(lull_progress(stream.engine) == -EPERM);
    CHECK(strstr(lull_last_error(), "UCS_THREAD_MODE_SINGLE") != NULL);
    return arg;
}

static void a_single_mode_worker_is_confined_to_its_thread(void **state)
{
    (void)state;
    locked_mode = UCS_THREAD_MODE_SINGLE;
    stream_open(false);
    locked_mode = UCS_THREAD_MODE_SERIALIZED;
    struct driver_options exclusive = {.flags = LULL_SOURCE_EXCLUSIVE};
    assert_refused(driver_add(stream.engine, &exclusive, NULL), -EINVAL, "belongs to one thread");
    stream_add(0, 0);
    stream_send(1);
    test_thread_join(test_thread_start(progress_elsewhere, NULL));
    while (atomic_load(&stream.handled) == 0) {
        driver_advance();
        assert_true(lull_progress(stream.engine) >= 0);
    }
    stream_close();
}

static void refuses_invalid_arguments(void **state)
{
    (void)state;
    stream_open(false);
    struct driver_options safe = {.flags = LULL_SOURCE_THREAD_SAFE};
    assert_refused(driver_add(stream.engine, &safe, NULL), -EINVAL, "UCS_THREAD_MODE_MULTI");
    assert_refused(lull_ucx_add(stream.engine, NULL, NULL, NULL), -EINVAL, "a worker");
    assert_int_equal(lull_ucx_add(stream.engine, receiver.worker, NULL, NULL), 0);
    stream_close();
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    setup.transport = argv[1];
    setup.wakeup = strcmp(argv[2], "wakeup") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drains_backlogged_sends),
        cmocka_unit_test(progress_is_never_re_entered),
        cmocka_unit_test(a_single_mode_worker_is_confined_to_its_thread),
        cmocka_unit_test(refuses_invalid_arguments),
    };
    int failed = driver_run_tests((struct driver_traits){.signals = setup.wakeup});
    return failed + cmocka_run_group_tests_name("UCX", tests, NULL, NULL);
}
