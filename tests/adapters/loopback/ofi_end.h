/* A libfabric endpoint with a domain of its own, and one queue for both directions. */
#ifndef LULL_TESTS_LOOPBACK_OFI_END_H
#define LULL_TESTS_LOOPBACK_OFI_END_H

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <stdbool.h>

enum {
    OFI_END_RECEIVES = 64
};

struct ofi_setup {
    const char *provider;
    const char *address; /* NULL only for a provider that uses no network */
    enum fi_wait_obj wait;
    enum fi_threading threading;
    uint64_t caps; /* beyond FI_MSG */
};

/* An operation's context, and its buffer. */
struct ofi_slot {
    struct fi_context2 context;
    uint64_t words[2];
};

struct ofi_end {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq; /* of struct fi_cq_msg_entry */
    struct fid_ep *ep;
    struct fid_mr *mr; /* covers `slots` */
    fi_addr_t peer;
    /* Receives for one word are posted on all but the last, which is spare. */
    _Alignas(128) struct ofi_slot slots[OFI_END_RECEIVES + 1];
};

/* Whether this libfabric offers it. */
bool ofi_setup_exists(const struct ofi_setup *setup);

void ofi_ends_open(struct ofi_end *first, struct ofi_end *second, const struct ofi_setup *setup);
void ofi_end_close(struct ofi_end *end);

/* Sends a word with no completion. False means that the end needs progress first. */
bool ofi_end_send(struct ofi_end *end, uint64_t word);

/* The word that a receive's completion brought. It posts the receive again. */
uint64_t ofi_end_take(struct ofi_end *end, const struct fi_cq_msg_entry *entry);

#endif
