/*
 * A datagram queue pair sends itself a message, and waits for both completions.
 *
 *     cc verbs.c $(pkg-config --cflags --libs lull-verbs) && ./a.out DEVICE
 */
#include <lull/verbs.h>

#include <err.h>
#include <stdio.h>
#include <string.h>

#define MUST(condition) ((condition) ? (void)0 : errx(1, "failed: %s", #condition))

enum {
    PORT = 1,
    QKEY = 0x1111
};

static struct {
    char outgoing[8];
    struct ibv_grh route; /* a datagram arrives behind one */
    char incoming[8];
} buffers = {.outgoing = "hello"};

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *device = NULL;
    for (size_t i = 0; devices != NULL && devices[i] != NULL; i++)
        if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
            device = ibv_open_device(devices[i]);
    if (device == NULL)
        errx(1, "cannot open an RDMA device called %s", name);
    ibv_free_device_list(devices);
    return device;
}

static struct ibv_qp *create_pair(struct ibv_pd *domain, struct ibv_cq *cq)
{
    struct ibv_qp_init_attr init = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_UD};
    struct ibv_qp *qp = ibv_create_qp(domain, &init);
    MUST(qp != NULL);
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .qkey = QKEY, .port_num = PORT};
    MUST(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
    attr.qp_state = IBV_QPS_RTR;
    MUST(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
    attr.qp_state = IBV_QPS_RTS;
    MUST(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
    return qp;
}

static struct ibv_ah *address_self(struct ibv_pd *domain)
{
    struct ibv_port_attr port;
    MUST(!ibv_query_port(domain->context, PORT, &port));
    struct ibv_ah_attr self = {.dlid = port.lid, .is_global = 1, .port_num = PORT};
    self.grh.hop_limit = 1;
    self.grh.sgid_index = port.link_layer == IBV_LINK_LAYER_ETHERNET ? 1 : 0;
    MUST(!ibv_query_gid(domain->context, PORT, self.grh.sgid_index, &self.grh.dgid));
    return ibv_create_ah(domain, &self);
}

static void post_both(struct ibv_qp *qp, struct ibv_ah *self, uint32_t key)
{
    struct ibv_sge to = {(uintptr_t)&buffers.route, sizeof buffers.route + sizeof buffers.incoming,
                         key};
    struct ibv_recv_wr receive = {.sg_list = &to, .num_sge = 1};
    MUST(!ibv_post_recv(qp, &receive, &(struct ibv_recv_wr *){NULL}));
    struct ibv_sge from = {(uintptr_t)buffers.outgoing, sizeof buffers.outgoing, key};
    struct ibv_send_wr send = {.sg_list = &from,
                               .num_sge = 1,
                               .opcode = IBV_WR_SEND,
                               .send_flags = IBV_SEND_SIGNALED,
                               .wr.ud = {self, qp->qp_num, QKEY}};
    MUST(!ibv_post_send(qp, &send, &(struct ibv_send_wr *){NULL}));
}

static void complete(lull_source *source, const struct ibv_wc *completions, size_t count,
                     void *left)
{
    (void)source;
    for (size_t i = 0; i < count; i++) {
        if (completions[i].status != IBV_WC_SUCCESS)
            errx(1, "%s", ibv_wc_status_str(completions[i].status));
        if (completions[i].opcode == IBV_WC_RECV)
            printf("received: %s\n", buffers.incoming);
    }
    *(size_t *)left -= count;
}

static bool none_left(void *left)
{
    return *(size_t *)left == 0;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "give the name of an RDMA device, as ibv_devices lists it");
    struct ibv_context *device = open_device(argv[1]);
    struct ibv_pd *domain = ibv_alloc_pd(device);
    /* The channel is what lets a waiter sleep. */
    struct ibv_comp_channel *channel = ibv_create_comp_channel(device);
    struct ibv_cq *cq = ibv_create_cq(device, 16, NULL, channel, 0);
    MUST(domain != NULL && channel != NULL && cq != NULL);
    struct ibv_qp *qp = create_pair(domain, cq);
    struct ibv_mr *region = ibv_reg_mr(domain, &buffers, sizeof buffers, IBV_ACCESS_LOCAL_WRITE);
    struct ibv_ah *self = address_self(domain);
    MUST(region != NULL && self != NULL);

    size_t left = 2;
    lull_engine *engine = NULL;
    lull_verbs_options options = {.size = sizeof options, .complete = complete, .arg = &left};
    if (lull_engine_create(NULL, &engine) < 0 || lull_verbs_add(engine, cq, &options, NULL) < 0)
        errx(1, "%s", lull_last_error());
    post_both(qp, self, region->lkey);
    if (lull_progress_until(engine, none_left, &left, LULL_FOREVER) < 0)
        errx(1, "%s", lull_last_error());

    /* The source goes before its queue. */
    lull_engine_destroy(engine);
    MUST(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq) && !ibv_destroy_comp_channel(channel));
    MUST(!ibv_destroy_ah(self) && !ibv_dereg_mr(region) && !ibv_dealloc_pd(domain));
    return ibv_close_device(device);
}
