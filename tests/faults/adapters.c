/*
 * Fails each allocation and system call of adding an adapter in turn, and checks that its queue
 * still works. With the name of an RDMA device, which tests/guest passes, it tests only the verbs
 * adapter.
 */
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

/* The message is sent after the engine has slept, so the source must signal its arrival. */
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

static void io_uring_setup_faults(void **state)
{
    (void)state;
    inject_all(use_ring, NULL, 3);
}
#endif

#ifdef FAULTS_VERBS
#include <lull/verbs.h>

#include <fcntl.h>
#include <string.h>

static const char *device_name;
static struct ibv_qp *pair;

static void on_work(lull_source *source, const struct ibv_wc *work, size_t count, void *unused)
{
    (void)source;
    (void)unused;
    CHECK(work->status == IBV_WC_WR_FLUSH_ERR);
    completions += (unsigned)count;
}

/* A queue pair in the error state completes its posted receives, so this needs no peer. */
static void flush_a_receive(void)
{
    struct ibv_qp_attr ready = {.qp_state = IBV_QPS_INIT, .port_num = 1};
    CHECK(ibv_modify_qp(pair, &ready,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0);
    struct ibv_recv_wr receive = {0};
    struct ibv_recv_wr *refused = NULL;
    CHECK(ibv_post_recv(pair, &receive, &refused) == 0);
    CHECK(ibv_modify_qp(pair, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) == 0);
}

static struct ibv_context *open_device(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    CHECK(devices != NULL);
    struct ibv_context *device = NULL;
    for (struct ibv_device **each = devices; *each != NULL; each++) {
        if (strcmp(ibv_get_device_name(*each), device_name) == 0) {
            device = ibv_open_device(*each);
        }
    }
    ibv_free_device_list(devices);
    CHECK(device != NULL);
    return device;
}

static void use_channel(void)
{
    struct ibv_context *device = open_device();
    struct ibv_pd *domain = ibv_alloc_pd(device);
    struct ibv_comp_channel *channel = ibv_create_comp_channel(device);
    struct ibv_cq *cq = ibv_create_cq(device, 4, NULL, channel, 0);
    CHECK(domain != NULL && channel != NULL && cq != NULL);
    struct ibv_qp_init_attr shape = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    pair = ibv_create_qp(domain, &shape);
    CHECK(pair != NULL);
    begin();
    lull_verbs_options options = {.size = sizeof options, .complete = on_work, .release = release};
    ATTEMPT(lull_verbs_add(engine, cq, &options, NULL));
    finish(flush_a_receive);
    /*
     * If a refused attempt left O_NONBLOCK set, the retry would treat it as the caller's and keep
     * it.
     */
    CHECK((fcntl(channel->fd, F_GETFL) & O_NONBLOCK) == 0);
    CHECK(ibv_destroy_qp(pair) == 0 && ibv_destroy_cq(cq) == 0);
    CHECK(ibv_destroy_comp_channel(channel) == 0 && ibv_dealloc_pd(domain) == 0);
    CHECK(ibv_close_device(device) == 0);
}

static void verbs_setup_faults(void **state)
{
    (void)state;
    assert_true(inject_each(FAULT_ONE, use_channel, NULL) >= 5);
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

static void libfabric_setup_faults(void **state)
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

static void ucx_setup_faults(void **state)
{
    (void)state;
    assert_true(inject_each(FAULT_ONE, use_worker, NULL) >= 3);
}
#endif

int main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
#ifdef FAULTS_VERBS
    if (argc == 2) {
        device_name = argv[1];
        const struct CMUnitTest on_a_device[] = {cmocka_unit_test(verbs_setup_faults)};
        return cmocka_run_group_tests(on_a_device, NULL, NULL);
    }
#endif
    const struct CMUnitTest tests[] = {
#ifdef FAULTS_URING
        cmocka_unit_test(io_uring_setup_faults),
#endif
#ifdef FAULTS_OFI
        cmocka_unit_test(libfabric_setup_faults),
#endif
#ifdef FAULTS_UCX
        cmocka_unit_test(ucx_setup_faults),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
