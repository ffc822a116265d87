/* The verbs adapter. Usage: DEVICE channel|polled. tests/guest/run gives it a Soft-RoCE device. */
#include "stream.h"

#include <lull/verbs.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

enum {
    PORT = 1,
    GID_INDEX = 1, /* RoCE v2 over IPv4 */
    RECEIVES = 2 * DRIVER_WINDOW,
    FAILING_ID = RECEIVES, /* the wr_id, and the slot in `words` */
    QUEUE_DEPTH = 256
};

/* A failure breaks its connection, so the failing message has one of its own. */
struct connection {
    struct ibv_qp *sender;
    struct ibv_qp *receiver;
};

static struct ibv_context *device;
static struct ibv_pd *domain;
static struct ibv_mr *region;
static uint64_t words[RECEIVES + 1];
static bool signals;
static struct ibv_comp_channel *channel;
static struct ibv_cq *sender_cq;
static struct ibv_cq *receiver_cq;
static struct connection healthy;
static struct connection failing;

/* ibv_ack_cq_events() takes a mutex. */
static atomic_uint acknowledgements;
static atomic_uint acknowledged;

void __real_ibv_ack_cq_events(struct ibv_cq *cq, unsigned count);
void __wrap_ibv_ack_cq_events(struct ibv_cq *cq, unsigned count);
void __wrap_ibv_ack_cq_events(struct ibv_cq *cq, unsigned count)
{
    atomic_fetch_add(&acknowledgements, 1);
    atomic_fetch_add(&acknowledged, count);
    __real_ibv_ack_cq_events(cq, count);
}

static struct ibv_qp *create_qp(struct ibv_cq *cq)
{
    struct ibv_qp_init_attr init = {
        .send_cq = cq,
        .recv_cq = cq,
        .cap = {QUEUE_DEPTH, RECEIVES, 1, 1, 2 * sizeof(uint64_t)},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1,
    };
    struct ibv_qp *qp = ibv_create_qp(domain, &init);
    CHECK(qp != NULL);
    return qp;
}

static void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer)
{
    struct ibv_qp_attr attr = {
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer->qp_num,
        .ah_attr = {.grh = {.sgid_index = GID_INDEX, .hop_limit = 1},
                    .is_global = 1,
                    .port_num = PORT},
        .min_rnr_timer = 12,
        .port_num = PORT,
        .timeout = 18,
        .retry_cnt = 7,
        .rnr_retry = 7, /* without end */
    };
    CHECK(ibv_query_gid(device, PORT, GID_INDEX, &attr.ah_attr.grh.dgid) == 0);
    const int fields[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                        IBV_QP_MAX_QP_RD_ATOMIC,
    };
    for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
        CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | fields[attr.qp_state]) == 0);
}

static struct connection connect_queues(void)
{
    struct connection connection = {create_qp(sender_cq), create_qp(receiver_cq)};
    connect_qp(connection.sender, connection.receiver);
    connect_qp(connection.receiver, connection.sender);
    return connection;
}

static void post_receive(struct ibv_qp *qp, uint64_t slot)
{
    struct ibv_sge piece = {(uintptr_t)&words[slot], sizeof words[0], region->lkey};
    struct ibv_recv_wr request = {.wr_id = slot, .sg_list = &piece, .num_sge = 1};
    struct ibv_recv_wr *refused = NULL;
    CHECK(ibv_post_recv(qp, &request, &refused) == 0);
}

static bool post_send(struct ibv_qp *qp, const uint64_t *data, uint32_t size)
{
    struct ibv_sge piece = {(uintptr_t)data, size, 0};
    struct ibv_send_wr request = {
        .sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE};
    struct ibv_send_wr *refused = NULL;
    int error = ibv_post_send(qp, &request, &refused);
    CHECK(error == 0 || error == ENOMEM);
    return error == 0;
}

void driver_open(bool thread_safe)
{
    (void)thread_safe;
    channel = signals ? ibv_create_comp_channel(device) : NULL;
    CHECK(channel != NULL || !signals);
    sender_cq = ibv_create_cq(device, 2 * QUEUE_DEPTH, NULL, NULL, 0);
    receiver_cq = ibv_create_cq(device, QUEUE_DEPTH, NULL, channel, 0);
    CHECK(sender_cq != NULL && receiver_cq != NULL);
    healthy = connect_queues();
    failing = connect_queues();
    for (uint64_t slot = 0; slot < RECEIVES; slot++)
        post_receive(healthy.receiver, slot);
}

/* ibv_destroy_cq() hangs if the adapter has left an event unacknowledged. */
void driver_close(void)
{
    CHECK(ibv_destroy_qp(healthy.sender) == 0 && ibv_destroy_qp(healthy.receiver) == 0);
    CHECK(ibv_destroy_qp(failing.sender) == 0 && ibv_destroy_qp(failing.receiver) == 0);
    CHECK(ibv_destroy_cq(sender_cq) == 0 && ibv_destroy_cq(receiver_cq) == 0);
    CHECK(channel == NULL || ibv_destroy_comp_channel(channel) == 0);
}

static void on_complete(lull_source *source, const struct ibv_wc *completions, size_t count,
                        void *arg)
{
    CHECK(arg == &stream);
    uint64_t ids[LULL_MAX_BATCH];
    size_t succeeded = 0;
    for (const struct ibv_wc *wc = completions; wc < completions + count; wc++) {
        if (wc->status == IBV_WC_SUCCESS) {
            CHECK(wc->opcode == IBV_WC_RECV && wc->byte_len == sizeof words[0]);
            ids[succeeded++] = words[wc->wr_id];
            post_receive(healthy.receiver, wc->wr_id);
        } else {
            CHECK(wc->wr_id == FAILING_ID && wc->qp_num == failing.receiver->qp_num);
            stream_handle_failure();
        }
    }
    stream_handle(source, ids, succeeded);
}

int driver_add(lull_engine *engine, const struct driver_options *options, lull_source **out)
{
    lull_verbs_options verbs = {sizeof verbs,     "driver",       options->arg,  on_complete,
                                options->release, options->flags, options->batch};
    return lull_verbs_add(engine, receiver_cq, &verbs, out);
}

bool driver_send(uint64_t id)
{
    return post_send(healthy.sender, &id, sizeof id);
}

bool driver_send_failing(void)
{
    const uint64_t too_long[2] = {0};
    return post_send(failing.sender, too_long, sizeof too_long);
}

void driver_post_failing_receive(void)
{
    post_receive(failing.receiver, FAILING_ID);
}

void driver_advance(void)
{
    struct ibv_wc wc;
    while (ibv_poll_cq(sender_cq, 1, &wc) == 1)
        CHECK(wc.status == IBV_WC_SUCCESS || wc.qp_num == failing.sender->qp_num);
}

static void await_event(void)
{
    assert_int_equal(poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1, -1), 1);
}

/* Runs the engine as an external event loop would, until it is ready to sleep or fails. */
static int arm(void)
{
    int status = 0;
    for (int timeout_ms = 0; timeout_ms == 0 && status == 0;) {
        status = lull_engine_prepare(stream.engine, &timeout_ms);
        assert_true(lull_engine_dispatch(stream.engine) >= 0);
    }
    return status;
}

static void acknowledges_in_batches(void **state)
{
    (void)state;
    stream_open(false);
    stream_add(0, 0);
    atomic_store(&acknowledgements, 0);
    atomic_store(&acknowledged, 0);
    assert_int_equal(arm(), 0);
    for (unsigned i = 0; i < 150; i++) {
        stream_send(1);
        await_event();
        assert_int_equal(arm(), 0);
    }
    stream_close();
    assert_int_equal(atomic_load(&acknowledged), 150);
    assert_int_equal(atomic_load(&acknowledgements), 3);
}

static void takes_an_event_with_an_empty_queue(void **state)
{
    (void)state;
    stream_open(false);
    assert_int_equal(ibv_req_notify_cq(receiver_cq, 0), 0);
    assert_true(driver_send(0));
    await_event();
    assert_int_equal(ibv_poll_cq(receiver_cq, 1, &(struct ibv_wc){0}), 1);
    stream_add(0, 0);
    stream_start_waiters(2);
    assert_true(stream_becomes_idle());
    stream_send_paced(1, 0);
    stream_close();
}

static bool send_has_completed(void *arg)
{
    (void)arg;
    struct ibv_wc wc;
    return ibv_poll_cq(sender_cq, 1, &wc) == 1;
}

/* No event is raised for an entry that is already there. */
static void finds_what_came_before_the_arm(void **state)
{
    (void)state;
    stream_open(false);
    assert_true(driver_send(stream.sent++));
    assert_int_equal(lull_poll_until(send_has_completed, NULL, LULL_FOREVER), 0);
    stream_add(0, 0);
    stream_start_waiters(1);
    stream_await_handled(1);
    stream_close();
}

static void restores_the_channel_flags(void **state)
{
    (void)state;
    stream_open(false);
    stream_add(0, 0);
    assert_true(fcntl(channel->fd, F_GETFL) & O_NONBLOCK);
    lull_source_remove(stream.source);
    assert_false(fcntl(channel->fd, F_GETFL) & O_NONBLOCK);
    stream_close();
}

static void refuses_invalid_arguments(void **state)
{
    (void)state;
    stream_open(false);
    lull_verbs_options options = {.size = sizeof options, .complete = on_complete};
    assert_refused(lull_verbs_add(stream.engine, NULL, &options, NULL), -EINVAL, "a queue");
    assert_refused(lull_verbs_add(stream.engine, receiver_cq, NULL, NULL), -EINVAL, "`complete`");

    stream_add(0, 0);
    struct ibv_cq *second = ibv_create_cq(device, QUEUE_DEPTH, NULL, channel, 0);
    assert_refused(lull_verbs_add(stream.engine, second, &options, NULL), -EINVAL, "shares");

    /* The first queue finds out when the other's event reaches it. */
    struct connection other = {create_qp(sender_cq), create_qp(second)};
    connect_qp(other.sender, other.receiver);
    connect_qp(other.receiver, other.sender);
    post_receive(other.receiver, FAILING_ID);
    assert_int_equal(ibv_req_notify_cq(second, 0), 0);
    assert_true(post_send(other.sender, &(uint64_t){0}, sizeof(uint64_t)));
    await_event();
    assert_refused(arm(), -EINVAL, "shares");
    assert_true(ibv_destroy_qp(other.sender) == 0 && ibv_destroy_qp(other.receiver) == 0);
    assert_int_equal(ibv_destroy_cq(second), 0);
    stream_close();
}

static void open_device(const char *name)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    CHECK(devices != NULL);
    for (size_t i = 0; devices[i] != NULL; i++)
        if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
            device = ibv_open_device(devices[i]);
    ibv_free_device_list(devices);
    CHECK(device != NULL);
    domain = ibv_alloc_pd(device);
    CHECK(domain != NULL);
    region = ibv_reg_mr(domain, words, sizeof words, IBV_ACCESS_LOCAL_WRITE);
    CHECK(region != NULL);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    open_device(argv[1]);
    signals = strcmp(argv[2], "channel") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(acknowledges_in_batches),
        cmocka_unit_test(takes_an_event_with_an_empty_queue),
        cmocka_unit_test(finds_what_came_before_the_arm),
        cmocka_unit_test(restores_the_channel_flags),
        cmocka_unit_test(refuses_invalid_arguments),
    };
    int failed = driver_run_tests((struct driver_traits){.signals = signals, .takes_batch = true});
    if (signals)
        failed += cmocka_run_group_tests_name("verbs", tests, NULL, NULL);
    CHECK(ibv_dereg_mr(region) == 0 && ibv_dealloc_pd(domain) == 0);
    CHECK(ibv_close_device(device) == 0);
    return failed;
}
