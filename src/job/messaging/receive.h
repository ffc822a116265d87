/* What a transport does with a packet: run a handler, or collect a message's parts. */
#ifndef LULL_JOB_RECEIVE_H
#define LULL_JOB_RECEIVE_H

#include "job/job.h"

struct lull_delivery {
    lull_message message;
    lull_job *job;
};

static inline lull_job *lull_job_of(const lull_message *message)
{
    return ((const struct lull_delivery *)message)->job;
}

static inline void lull_deliver(lull_job *job, const struct lull_packet_header *header,
                                const void *data, size_t size)
{
    const struct lull_delivery delivery = {{.data = data, .size = size, .rank = header->sender},
                                           job};
    job->handlers[header->handler](job, &delivery.message, job->arg);
}

/* A message that is arriving in parts. A transport keeps a list of them under its source's lock. */
struct lull_reassembly {
    struct lull_reassembly *next;
    struct lull_packet_header header;
    struct lull_fragment fragment;
    size_t received;
    _Alignas(max_align_t) char data[];
};

/*
 * Copies a part. If it was the last, the message leaves the list for `complete`, to be delivered
 * and freed; otherwise that is NULL. After -ENOMEM the part can be offered again.
 * -EPROTO is for one that contradicts the earlier parts.
 */
int lull_reassembly_add(struct lull_reassembly **list, const struct lull_packet_header *header,
                        const struct lull_fragment *part, const void *data,
                        struct lull_reassembly **complete);

void lull_reassembly_free_all(struct lull_reassembly *list);

#endif
