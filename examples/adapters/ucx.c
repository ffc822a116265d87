/*
 * The progress thread receives a UCX message while the main thread does something else.
 *
 *     cc ucx.c $(pkg-config --cflags --libs lull-ucx) && ./a.out
 */
#include <lull/ucx.h>

#include <err.h>
#include <stdatomic.h>
#include <stdio.h>

#define UCX(call) check_ucx(call, #call)

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h self;
static lull_event arrival;
static atomic_bool arrived;

static void check_ucx(ucs_status_t status, const char *call)
{
    if (status != UCS_OK)
        errx(1, "%s: %s", call, ucs_status_string(status));
}

static void open_worker(void)
{
    ucp_config_t *config = NULL;
    UCX(ucp_config_read(NULL, NULL, &config));
    UCX(ucp_config_modify(config, "TLS", "posix"));
    /* UCP_FEATURE_WAKEUP is what lets a waiter sleep. */
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                             .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    UCX(ucp_init(&features, config, &context));
    ucp_config_release(config);

    /* The source's lock does the serialising. */
    ucp_worker_params_t threads = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                   .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    UCX(ucp_worker_create(context, &threads, &worker));
    ucp_address_t *address = NULL;
    UCX(ucp_worker_get_address(worker, &address, &(size_t){0}));
    ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    UCX(ucp_ep_create(worker, &peer, &self));
    ucp_worker_release_address(worker, address);
}

static void received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *arg)
{
    (void)info;
    (void)arg;
    check_ucx(status, "the receive");
    ucp_request_free(request);
    atomic_store(&arrived, true);
    lull_event_notify(&arrival);
}

/* A UCX operation continues after its request has been freed. */
static void leave_running(ucs_status_ptr_t request)
{
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
    else
        check_ucx(UCS_PTR_STATUS(request), "the send");
}

static bool has_arrived(void *arg)
{
    (void)arg;
    return atomic_load(&arrived);
}

int main(void)
{
    open_worker();
    lull_engine *engine = NULL;
    lull_source *source = NULL;
    if (lull_event_init(&arrival, 0) < 0 || lull_engine_create(NULL, &engine) < 0 ||
        lull_ucx_add(engine, worker, NULL, &source) < 0 ||
        lull_progress_thread_start(engine, NULL) < 0)
        errx(1, "%s", lull_last_error());

    const char outgoing[] = "hello";
    char incoming[sizeof outgoing];
    ucp_request_param_t receive = {.op_attr_mask =
                                       UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                   .cb.recv = received};
    lull_source_lock(source, LULL_FOREVER);
    if (UCS_PTR_IS_ERR(ucp_tag_recv_nbx(worker, incoming, sizeof incoming, 0, 0, &receive)))
        errx(1, "ucp_tag_recv_nbx failed");
    leave_running(ucp_tag_send_nbx(self, outgoing, sizeof outgoing, 0, &(ucp_request_param_t){0}));
    lull_source_unlock(source);

    lull_event_wait(&arrival, has_arrived, NULL, LULL_FOREVER);
    printf("received: %s\n", incoming);
    lull_engine_destroy(engine);
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    return 0;
}
