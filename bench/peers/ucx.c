/* UCX's active messages or, with passes=1, a thread-safe worker's idle ucp_worker_progress(). */
#include "harness/participant/channel.h"
#include "harness/participant/leader.h"

#include <sched.h>
#include <stdatomic.h>
#include <ucp/api/ucp.h>

/* The part of the shared memory in which a rank publishes its worker's address. */
struct address_slot {
    /* The store that sets this releases the address, and the partner's load acquires it. */
    atomic_bool is_published;
    _Alignas(8) char address[BENCH_SHARED_BYTES - 8];
};

static ucp_worker_h worker;
static ucp_ep_h endpoint;
static bool yields;

static void check(ucs_status_t status, const char *call)
{
    if (status != UCS_OK)
        participant_die("%s: %s", call, ucs_status_string(status));
}

static void progress(void)
{
    if (ucp_worker_progress(worker) == 0 && yields)
        sched_yield();
}

static void complete(ucs_status_ptr_t request)
{
    ucs_status_t status = UCS_PTR_STATUS(request);
    if (UCS_PTR_IS_PTR(request)) {
        while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
            progress();
        ucp_request_free(request);
    }
    check(status, "ucp_am_send_nbx");
}

static void send_messages(struct channel *channel, unsigned count)
{
    static const ucp_request_param_t EAGER = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                              .flags = UCP_AM_SEND_FLAG_EAGER};
    for (unsigned i = 0; i < count; i++) {
        ucs_status_ptr_t request =
            ucp_am_send_nbx(endpoint, 0, NULL, 0, channel->out, channel->size_out, &EAGER);
        if (request != NULL)
            complete(request);
    }
}

static void receive_messages(struct channel *channel)
{
    while (channel->missing != 0)
        progress();
}

static ucs_status_t on_message(void *arg, const void *header, size_t header_size, void *data,
                               size_t size, const ucp_am_recv_param_t *details)
{
    (void)header;
    (void)header_size;
    (void)details;
    channel_deliver(arg, data, size);
    return UCS_OK;
}

static void pass(void *arg, bool last)
{
    (void)arg;
    (void)last;
    for (unsigned i = 0; i < LEADER_BATCH_SIZE; i++)
        ucp_worker_progress(worker);
}

static void create_worker(ucs_thread_mode_t mode, struct channel *channel)
{
    ucp_context_h context = NULL;
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_AM};
    check(ucp_init(&features, NULL, &context), "ucp_init");
    ucp_worker_params_t threads = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                   .thread_mode = mode};
    check(ucp_worker_create(context, &threads, &worker), "ucp_worker_create");

    /* A UCX that was built without thread support silently grants a weaker mode. */
    ucp_worker_attr_t granted = {.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE};
    check(ucp_worker_query(worker, &granted), "ucp_worker_query");
    if (granted.thread_mode < mode)
        participant_die("this UCX was built without --enable-mt");

    ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                    UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                    UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                      .cb = on_message,
                                      .arg = channel};
    check(ucp_worker_set_am_recv_handler(worker, &handler), "ucp_worker_set_am_recv_handler");
}

static void connect_to_partner(unsigned rank)
{
    struct address_slot *slots = participant_map_shared();
    ucp_address_t *address = NULL;
    size_t size = 0;
    check(ucp_worker_get_address(worker, &address, &size), "ucp_worker_get_address");
    if (size > sizeof slots->address)
        participant_die("the worker's address is too long: %zu bytes", size);
    memcpy(slots[rank].address, address, size);
    ucp_worker_release_address(worker, address);
    atomic_store_explicit(&slots[rank].is_published, true, memory_order_release);

    while (!atomic_load_explicit(&slots[rank ^ 1].is_published, memory_order_acquire))
        bench_sleep_until(bench_now() + BENCH_MS);
    ucp_ep_params_t partner = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                               .address = (const ucp_address_t *)slots[rank ^ 1].address};
    check(ucp_ep_create(worker, &partner, &endpoint), "ucp_ep_create");
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    yields = participant_option("yields", 0);
    bool passes = participant_option("passes", 0);
    static struct channel channel = {.send = send_messages, .receive = receive_messages};
    channel.index = participant_option("rank", 0);
    create_worker(passes ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SINGLE, &channel);
    connect_to_partner(channel.index);
    if (passes)
        leader_serve_batches(channel.index, pass, NULL);
    else
        channel_serve(&channel);
    ucp_worker_destroy(worker);
    return 0;
}
