/* Each allocation and system call of adding an adapter fails in turn, and its queue still works. */
#include "faults/inject.h"

#include <errno.h>

static lull_engine *engine;
static atomic_uint completions;
static atomic_uint releases;

static void release(void *unused)
{
    (void)unused;
    releases++;
}

static void begin(void)
{
    CHECK(lull_engine_create(NULL, &engine) == 0);
}

/* The word is sent once the engine has slept, so the source has to signal it. */
static void finish(void (*send)(void))
{
    CHECK(lull_progress_until(engine, test_never, NULL, lull_now() + TEST_MS) == -ETIMEDOUT);
    CHECK(lull_progress_thread_start(engine, NULL) == 0);
    send();
    test_await(&completions, 1);
    lull_engine_destroy(engine);
    CHECK(completions == 1 && releases == 1);
}

#ifdef FAULTS_URING
#include <lull/uring.h>

#include <liburing.h>

static struct io_uring ring;

static void on_entries(lull_source *source, const struct io_uring_cqe *const *cqes, size_t count,
                       void *unused)
{
    (void)source;
    (void)cqes;
    (void)unused;
    completions += (unsigned)count;
}

static void send_on_ring(void)
{
    io_uring_prep_nop(io_uring_get_sqe(&ring));
    CHECK(io_uring_submit(&ring) == 1);
}

static void use_ring(void)
{
    CHECK(io_uring_queue_init(4, &ring, 0) == 0);
    begin();
    lull_uring_options options = {.size = sizeof options, .complete = on_entries};
    options.release = release;
    ATTEMPT(lull_uring_add(engine, &ring, &options, NULL));
    finish(send_on_ring);
    io_uring_queue_exit(&ring);
}

static void of_a_ring(void **state)
{
    (void)state;
    inject_all(use_ring, NULL, 3);
}
#endif

#ifdef FAULTS_OFI
#include "adapters/loopback/ofi_end.h"

#include <lull/ofi.h>

static struct ofi_end ofi_sender;
static struct ofi_end ofi_receiver;

static void on_completions(lull_source *source, const void *entries, const fi_addr_t *senders,
                           size_t count, void *unused)
{
    (void)source;
    (void)entries;
    (void)senders;
    (void)unused;
    completions += (unsigned)count;
}

static void send_to_queue(void)
{
    for (bool is_sent = false; !test_is_set(&completions); test_sleep(100 * TEST_US)) {
        is_sent = is_sent || ofi_end_send(&ofi_sender, 1);
        (void)fi_cq_read(ofi_sender.cq, NULL, 0);
    }
}

static void use_queue(void)
{
    struct ofi_setup tcp = {"tcp", "127.0.0.1", FI_WAIT_FD, FI_THREAD_DOMAIN, 0};
    ofi_ends_open(&ofi_sender, &ofi_receiver, &tcp);
    begin();
    lull_ofi_options options = {.size = sizeof options,
                                .complete = on_completions,
                                .release = release,
                                .fabric = ofi_receiver.fabric,
                                .info = ofi_receiver.info};
    ATTEMPT(lull_ofi_add(engine, ofi_receiver.cq, &options, NULL));
    finish(send_to_queue);
    ofi_end_close(&ofi_sender);
    ofi_end_close(&ofi_receiver);
}

static void of_a_libfabric_queue(void **state)
{
    (void)state;
    assert_true(inject_each(FAULT_ONE, use_queue, NULL) >= 3);
}
#endif

#ifdef FAULTS_UCX
#include "adapters/loopback/ucx_end.h"

#include <lull/ucx.h>

static void on_word(uint64_t word, void *unused)
{
    (void)word;
    (void)unused;
    completions++;
}

static struct ucx_end ucx_sender = {.received = on_word};
static struct ucx_end ucx_receiver = {.received = on_word};

static void send_to_worker(void)
{
    ucx_end_send(&ucx_sender, 1);
}

static void use_worker(void)
{
    struct ucx_setup posix = {"posix", true, UCS_THREAD_MODE_SERIALIZED};
    ucx_ends_open(&ucx_sender, &ucx_receiver, &posix);
    begin();
    lull_ucx_options options = {.size = sizeof options, .release = release};
    ATTEMPT(lull_ucx_add(engine, ucx_receiver.worker, &options, NULL));
    finish(send_to_worker);
    ucx_ends_close(&ucx_sender, &ucx_receiver);
}

static void of_a_ucx_worker(void **state)
{
    (void)state;
    assert_true(inject_each(FAULT_ONE, use_worker, NULL) >= 3);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
#ifdef FAULTS_URING
        cmocka_unit_test(of_a_ring),
#endif
#ifdef FAULTS_OFI
        cmocka_unit_test(of_a_libfabric_queue),
#endif
#ifdef FAULTS_UCX
        cmocka_unit_test(of_a_ucx_worker),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
