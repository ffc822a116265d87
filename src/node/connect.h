/* The first step of a meeting: each of the other members, the guests, finds the hub. */
#ifndef LULL_HOST_ARRIVAL_H
#define LULL_HOST_ARRIVAL_H

#include "node/node.h"

enum {
    LULL_HUB = 0
};

/* For the hub. Returns once it has a link and a bell from each guest, and they agree with it. */
int lull_arrival_gather(struct lull_node *host, const struct lull_rendezvous *meeting,
                        uint64_t deadline);

/* For a guest. Returns its link to the hub. */
int lull_arrival_connect(const struct lull_node *host, const struct lull_rendezvous *meeting,
                         uint64_t deadline);

/* What a sentence calls the member. */
static inline int lull_rank_of(const struct lull_node *host, int member)
{
    return host->ranks != NULL && member >= 0 && member < host->count ? host->ranks[member]
                                                                      : member;
}

#endif
