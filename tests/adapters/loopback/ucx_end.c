#include "ucx_end.h"

#include "must.h"

#include <string.h>

static ucs_status_t on_message(void *arg, const void *header, size_t header_size, void *data,
                               size_t size, const ucp_am_recv_param_t *param)
{
    (void)header;
    (void)header_size;
    (void)param;
    const struct ucx_end *end = arg;
    uint64_t word = 0;
    MUST_EQUAL(size, sizeof word);
    memcpy(&word, data, sizeof word);
    end->received(word, end->arg);
    return UCS_OK;
}

static void open_end(struct ucx_end *end, const struct ucx_setup *setup)
{
    ucp_config_t *config = NULL;
    MUST_EQUAL(ucp_config_read(NULL, NULL, &config), UCS_OK);
    MUST_EQUAL(ucp_config_modify(config, "TLS", setup->transport), UCS_OK);
    if (strcmp(setup->transport, "tcp") == 0)
        MUST_EQUAL(ucp_config_modify(config, "NET_DEVICES", "lo"), UCS_OK);
    ucp_params_t context = {
        .field_mask = UCP_PARAM_FIELD_FEATURES,
        .features = UCP_FEATURE_AM | UCP_FEATURE_TAG | (setup->wakeup ? UCP_FEATURE_WAKEUP : 0),
    };
    MUST_EQUAL(ucp_init(&context, config, &end->context), UCS_OK);
    ucp_config_release(config);

    ucp_worker_params_t worker = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = setup->thread_mode};
    MUST_EQUAL(ucp_worker_create(end->context, &worker, &end->worker), UCS_OK);
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                      UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .cb = on_message,
        .arg = end,
    };
    MUST_EQUAL(ucp_worker_set_am_recv_handler(end->worker, &handler), UCS_OK);
}

static void connect_to(struct ucx_end *end, const struct ucx_end *peer)
{
    ucp_address_t *address = NULL;
    size_t size = 0;
    MUST_EQUAL(ucp_worker_get_address(peer->worker, &address, &size), UCS_OK);
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    MUST_EQUAL(ucp_ep_create(end->worker, &params, &end->ep), UCS_OK);
    ucp_worker_release_address(peer->worker, address);
}

static void finish(ucs_status_ptr_t request, struct ucx_end *first, struct ucx_end *second)
{
    MUST(!UCS_PTR_IS_ERR(request));
    if (request == NULL)
        return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS) {
        ucp_worker_progress(first->worker);
        ucp_worker_progress(second->worker);
    }
    ucp_request_free(request);
}

void ucx_ends_open(struct ucx_end *first, struct ucx_end *second, const struct ucx_setup *setup)
{
    const ucp_request_param_t plain = {0};
    open_end(first, setup);
    open_end(second, setup);
    connect_to(first, second);
    connect_to(second, first);
    finish(ucp_ep_flush_nbx(first->ep, &plain), first, second);
    finish(ucp_ep_flush_nbx(second->ep, &plain), first, second);
}

void ucx_ends_close(struct ucx_end *first, struct ucx_end *second)
{
    const ucp_request_param_t plain = {0};
    finish(ucp_ep_close_nbx(first->ep, &plain), first, second);
    finish(ucp_ep_close_nbx(second->ep, &plain), first, second);
    ucp_worker_destroy(first->worker);
    ucp_worker_destroy(second->worker);
    ucp_cleanup(first->context);
    ucp_cleanup(second->context);
}

static void on_sent(void *request, ucs_status_t status, void *copy)
{
    MUST_EQUAL(status, UCS_OK);
    free(copy);
    ucp_request_free(request);
}

void ucx_end_send(struct ucx_end *end, uint64_t word)
{
    const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    if (ucp_am_send_nbx(end->ep, 0, NULL, 0, &word, sizeof word, &at_once) == NULL)
        return;

    uint64_t *copy = malloc(sizeof *copy);
    MUST(copy != NULL);
    *copy = word;
    const ucp_request_param_t later = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = on_sent,
        .user_data = copy,
    };
    ucs_status_ptr_t request = ucp_am_send_nbx(end->ep, 0, NULL, 0, copy, sizeof *copy, &later);
    MUST(!UCS_PTR_IS_ERR(request));
    if (request == NULL)
        free(copy);
} /* NOLINT(clang-analyzer-unix.Malloc): otherwise on_sent() frees it */
