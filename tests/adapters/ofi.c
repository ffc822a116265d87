/* The libfabric adapter. Usage: PROVIDER fd|none|pollfd [ADDRESS] */
#include "stream.h"

#include "loopback/ofi_end.h"

#include <lull/ofi.h>

#include <errno.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <string.h>

enum {
    FAILING_TAG = 7
};

static struct ofi_setup setup = {.caps = FI_TAGGED};
static struct ofi_end sender;
static struct ofi_end receiver;
static struct ofi_slot *const spare = &receiver.slots[OFI_END_RECEIVES];
static unsigned sender_completions;

void driver_open(bool thread_safe)
{
    setup.threading = thread_safe ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
    ofi_ends_open(&sender, &receiver, &setup);
}

void driver_close(void)
{
    ofi_end_close(&sender);
    ofi_end_close(&receiver);
}

static void on_complete(lull_source *source, const void *entries, const fi_addr_t *senders,
                        size_t count, void *arg)
{
    CHECK(arg == &stream);
    CHECK((senders != NULL) == ((receiver.info->caps & FI_SOURCE) != 0));
    uint64_t ids[LULL_MAX_BATCH];
    for (size_t i = 0; i < count; i++) {
        CHECK(!(setup.caps & FI_SOURCE) || (senders != NULL && senders[i] == receiver.peer));
        ids[i] = ofi_end_take(&receiver, (const struct fi_cq_msg_entry *)entries + i);
    }
    stream_handle(source, ids, count);
}

static void on_failed(lull_source *source, const struct fi_cq_err_entry *entry, void *arg)
{
    CHECK(arg == &stream);
    CHECK(entry->op_context == spare);
    CHECK(entry->err == FI_ECANCELED);
    lull_source_unlock(source);
    stream_handle_failure();
}

static lull_ofi_options plain_options(void)
{
    return (lull_ofi_options){.size = sizeof(lull_ofi_options),
                              .arg = &stream,
                              .complete = on_complete,
                              .fabric = receiver.fabric,
                              .info = receiver.info};
}

int driver_add(lull_engine *engine, const struct driver_options *options, lull_source **out)
{
    lull_ofi_options ofi = plain_options();
    ofi.name = "driver";
    ofi.arg = options->arg;
    ofi.release = options->release;
    ofi.flags = options->flags;
    ofi.batch = options->batch;
    ofi.failed = on_failed;
    return lull_ofi_add(engine, receiver.cq, &ofi, out);
}

bool driver_send(uint64_t id)
{
    return ofi_end_send(&sender, id);
}

bool driver_send_failing(void)
{
    return true;
}

/* Cancelling is the one failure that leaves every provider's connection intact. */
void driver_post_failing_receive(void)
{
    CHECK(fi_trecv(receiver.ep, spare->words, sizeof spare->words[0], fi_mr_desc(receiver.mr),
                   FI_ADDR_UNSPEC, FAILING_TAG, 0, spare) == 0);
    CHECK(fi_cancel(&receiver.ep->fid, spare) >= 0);
}

void driver_advance(void)
{
    struct fi_cq_msg_entry entry;
    ssize_t count = fi_cq_read(sender.cq, &entry, 1);
    CHECK(count == 1 || count == -FI_EAGAIN);
    sender_completions += count == 1;
}

static void reports_the_senders(void **state)
{
    (void)state;
    setup.caps = FI_TAGGED | FI_SOURCE;
    stream_open(false);
    stream_add(0, 0);
    stream_start_waiters(1);
    stream_send_paced(50, test_seed(10));
    stream_close();
    setup.caps = FI_TAGGED;
}

static bool write_to_spare(void *arg)
{
    struct ofi_slot *slot = arg;
    uintptr_t address = (uintptr_t)spare->words;
    if (!(receiver.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR))
        address -= (uintptr_t)receiver.slots;
    struct iovec from = {slot->words, sizeof slot->words};
    struct fi_rma_iov to = {address, sizeof slot->words, fi_mr_key(receiver.mr)};
    void *descriptor = fi_mr_desc(sender.mr);
    struct fi_msg_rma write = {&from, &descriptor, 1, sender.peer, &to, 1, slot, 0};
    ssize_t status = fi_writemsg(sender.ep, &write, FI_COMPLETION | FI_DELIVERY_COMPLETE);
    CHECK(status == 0 || status == -FI_EAGAIN);
    return status == 0;
}

static bool has_completed(void *count)
{
    return sender_completions == *(const unsigned *)count;
}

/* The target gets no completion, so its engine sees each of these wake-ups as spurious. */
static void serves_remote_writes_while_asleep(void **state)
{
    (void)state;
    setup.caps = FI_RMA;
    stream_open(false);
    stream_add(0, 0);
    assert_int_equal(lull_progress_thread_start(stream.engine, NULL), 0);
    struct ofi_slot *slot = &sender.slots[OFI_END_RECEIVES];
    uint64_t seed = test_seed(11);
    for (unsigned written = 1; written <= 100; written++) {
        slot->words[1] = written;
        test_random_pause(&seed);
        stream_await(write_to_spare, slot);
        stream_await(has_completed, &written);
    }
    stream_close();
    assert_int_equal(spare->words[1], 100);
    setup.caps = FI_TAGGED;
}

static void a_failure_without_a_callback_fails_progress(void **state)
{
    (void)state;
    stream_open(false);
    lull_ofi_options options = plain_options();
    assert_int_equal(lull_ofi_add(stream.engine, receiver.cq, &options, NULL), 0);
    driver_post_failing_receive();
    assert_refused(lull_progress(stream.engine), -ECANCELED, "no `failed` callback");
    assert_int_equal(lull_progress(stream.engine), 0);
    stream_close();
}

static void refuses_invalid_arguments(void **state)
{
    (void)state;
    stream_open(false);
    lull_ofi_options options = plain_options();
    assert_refused(lull_ofi_add(stream.engine, NULL, &options, NULL), -EINVAL, "a queue");
    assert_refused(lull_ofi_add(stream.engine, receiver.cq, NULL, NULL), -EINVAL, "`complete`");
    options.fabric = NULL;
    assert_refused(lull_ofi_add(stream.engine, receiver.cq, &options, NULL), -EINVAL, "`fabric`");
    options = plain_options();
    options.flags = LULL_SOURCE_THREAD_SAFE;
    /* Some providers promise more than they were asked for. */
    receiver.info->domain_attr->threading = FI_THREAD_DOMAIN;
    assert_refused(lull_ofi_add(stream.engine, receiver.cq, &options, NULL), -EINVAL,
                   "FI_THREAD_SAFE");
    stream_close();
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 || argc == 4);
    setup.provider = argv[1];
    setup.wait = FI_WAIT_NONE;
    if (strcmp(argv[2], "none") != 0)
        setup.wait = strcmp(argv[2], "fd") == 0 ? FI_WAIT_FD : FI_WAIT_POLLFD;
    setup.address = argv[3];
    if (!ofi_setup_exists(&setup)) {
        printf("This libfabric does not offer %s.\n", setup.provider);
        return 77;
    }

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_the_senders),
        cmocka_unit_test(serves_remote_writes_while_asleep),
        cmocka_unit_test(a_failure_without_a_callback_fails_progress),
        cmocka_unit_test(refuses_invalid_arguments),
    };
    struct driver_traits traits = {.signals = setup.wait == FI_WAIT_FD,
                                   .may_signal_spuriously = strcmp(setup.provider, "net") == 0,
                                   .takes_batch = true};
    int failed = driver_run_tests(traits);
    return failed + cmocka_run_group_tests_name("libfabric", tests, NULL, NULL);
}
