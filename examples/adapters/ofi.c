/*
 * A libfabric endpoint sends itself a message over loopback, and waits for both completions.
 *
 *     cc ofi.c $(pkg-config --cflags --libs lull-ofi) && ./a.out
 */
#include <lull/ofi.h>

#include <err.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdio.h>
#include <string.h>

#define FI(call) check_fabric(call, #call)

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *ep;
static fi_addr_t self;

static void check_fabric(ssize_t status, const char *call)
{
    if (status < 0)
        errx(1, "%s: %s", call, fi_strerror((int)-status));
}

static void open_endpoint(void)
{
    struct fi_info *hints = fi_allocinfo();
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup("tcp");
    FI(fi_getinfo(FI_VERSION(1, 9), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
    fi_freeinfo(hints);

    /* FI_WAIT_FD is what lets a waiter sleep. */
    struct fi_cq_attr queue = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    FI(fi_fabric(info->fabric_attr, &fabric, NULL));
    FI(fi_domain(fabric, info, &domain, NULL));
    FI(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    FI(fi_cq_open(domain, &queue, &cq, NULL));
    FI(fi_endpoint(domain, info, &ep, NULL));
    FI(fi_ep_bind(ep, &av->fid, 0));
    FI(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
    FI(fi_enable(ep));

    uint64_t name[16];
    FI(fi_getname(&ep->fid, name, &(size_t){sizeof name}));
    FI(fi_av_insert(av, name, 1, &self, 0, NULL));
}

/* Each operation's context is its buffer. */
static void complete(lull_source *source, const void *entries, const fi_addr_t *senders,
                     size_t count, void *left)
{
    (void)source;
    (void)senders;
    const struct fi_cq_msg_entry *batch = entries;
    for (size_t i = 0; i < count; i++)
        printf("%s: %s\n", batch[i].flags & FI_RECV ? "received" : "sent",
               (const char *)batch[i].op_context);
    *(size_t *)left -= count;
}

static bool none_left(void *left)
{
    return *(size_t *)left == 0;
}

int main(void)
{
    open_endpoint();
    size_t left = 2;
    lull_engine *engine = NULL;
    lull_ofi_options options = {
        .size = sizeof options, .complete = complete, .arg = &left, .fabric = fabric, .info = info};
    if (lull_engine_create(NULL, &engine) < 0 || lull_ofi_add(engine, cq, &options, NULL) < 0)
        errx(1, "%s", lull_last_error());

    char outgoing[] = "hello";
    char incoming[sizeof outgoing];
    FI(fi_recv(ep, incoming, sizeof incoming, NULL, FI_ADDR_UNSPEC, incoming));
    /* The provider refuses sends until it has connected, which takes progress. */
    ssize_t status = 0;
    while ((status = fi_send(ep, outgoing, sizeof outgoing, NULL, self, outgoing)) == -FI_EAGAIN)
        if (lull_progress(engine) < 0)
            errx(1, "%s", lull_last_error());
    check_fabric(status, "fi_send");

    if (lull_progress_until(engine, none_left, &left, LULL_FOREVER) < 0)
        errx(1, "%s", lull_last_error());
    lull_engine_destroy(engine);
    struct fid *objects[] = {&ep->fid, &cq->fid, &av->fid, &domain->fid, &fabric->fid};
    for (size_t i = 0; i < 5; i++)
        FI(fi_close(objects[i]));
    fi_freeinfo(info);
    return 0;
}
