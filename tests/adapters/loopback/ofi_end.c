#include "ofi_end.h"

#include "must.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <string.h>

static struct fi_info *find(const struct ofi_setup *setup)
{
    struct fi_info *hints = fi_allocinfo();
    MUST(hints != NULL);
    hints->caps = FI_MSG | setup->caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = FI_ORDER_SAS;
    hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = setup->threading;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->fabric_attr->prov_name = strdup(setup->provider);
    struct fi_info *info = NULL;
    int status = fi_getinfo(FI_VERSION(1, 9), setup->address, NULL,
                            setup->address != NULL ? FI_SOURCE : 0, hints, &info);
    fi_freeinfo(hints);
    return status == 0 ? info : NULL;
}

bool ofi_setup_exists(const struct ofi_setup *setup)
{
    struct fi_info *info = find(setup);
    bool found = info != NULL;
    fi_freeinfo(info);
    return found;
}

static void post_receive(struct ofi_end *end, struct ofi_slot *slot)
{
    MUST_EQUAL(fi_recv(end->ep, slot->words, sizeof slot->words[0], fi_mr_desc(end->mr),
                       FI_ADDR_UNSPEC, slot),
               0);
}

static void register_slots(struct ofi_end *end)
{
    uint64_t access = FI_SEND | FI_RECV | FI_WRITE | FI_REMOTE_WRITE;
    MUST_EQUAL(
        fi_mr_reg(end->domain, end->slots, sizeof end->slots, access, 0, 1, 0, &end->mr, NULL), 0);
    if (end->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        MUST_EQUAL(fi_mr_bind(end->mr, &end->ep->fid, 0), 0);
        MUST_EQUAL(fi_mr_enable(end->mr), 0);
    }
}

static void open_end(struct ofi_end *end, const struct ofi_setup *setup)
{
    struct fi_av_attr av = {.type = FI_AV_TABLE};
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_MSG, .wait_obj = setup->wait};
    end->info = find(setup);
    MUST(end->info != NULL);
    MUST_EQUAL(fi_fabric(end->info->fabric_attr, &end->fabric, NULL), 0);
    MUST_EQUAL(fi_domain(end->fabric, end->info, &end->domain, NULL), 0);
    MUST_EQUAL(fi_av_open(end->domain, &av, &end->av, NULL), 0);
    MUST_EQUAL(fi_cq_open(end->domain, &cq, &end->cq, NULL), 0);
    MUST_EQUAL(fi_endpoint(end->domain, end->info, &end->ep, NULL), 0);
    MUST_EQUAL(fi_ep_bind(end->ep, &end->av->fid, 0), 0);
    MUST_EQUAL(fi_ep_bind(end->ep, &end->cq->fid, FI_TRANSMIT | FI_RECV), 0);
    MUST_EQUAL(fi_enable(end->ep), 0);
    register_slots(end);
    for (size_t i = 0; i < OFI_END_RECEIVES; i++)
        post_receive(end, &end->slots[i]);
}

static void connect_to(struct ofi_end *end, struct ofi_end *peer)
{
    _Alignas(max_align_t) char name[256];
    size_t size = sizeof name;
    MUST_EQUAL(fi_getname(&peer->ep->fid, name, &size), 0);
    MUST_EQUAL(fi_av_insert(end->av, name, 1, &end->peer, 0, NULL), 1);
}

void ofi_ends_open(struct ofi_end *first, struct ofi_end *second, const struct ofi_setup *setup)
{
    open_end(first, setup);
    open_end(second, setup);
    connect_to(first, second);
    connect_to(second, first);
}

void ofi_end_close(struct ofi_end *end)
{
    MUST_EQUAL(fi_close(&end->ep->fid), 0);
    MUST_EQUAL(fi_close(&end->mr->fid), 0);
    MUST_EQUAL(fi_close(&end->cq->fid), 0);
    MUST_EQUAL(fi_close(&end->av->fid), 0);
    MUST_EQUAL(fi_close(&end->domain->fid), 0);
    MUST_EQUAL(fi_close(&end->fabric->fid), 0);
    fi_freeinfo(end->info);
}

bool ofi_end_send(struct ofi_end *end, uint64_t word)
{
    ssize_t status = fi_inject(end->ep, &word, sizeof word, end->peer);
    if (status == -FI_EAGAIN)
        return false;
    MUST_EQUAL(status, 0);
    return true;
}

uint64_t ofi_end_take(struct ofi_end *end, const struct fi_cq_msg_entry *entry)
{
    struct ofi_slot *slot = entry->op_context;
    MUST(entry->flags & FI_RECV);
    MUST_EQUAL(entry->len, sizeof slot->words[0]);
    uint64_t word = slot->words[0];
    post_receive(end, slot);
    return word;
}
