/*
 * Control messages, which the leaders of nodes send each other in an inter-node collective
 * (collectives/inter_node.h), and the inbox that holds them until the collective reads them.
 *
 * No node finishes a collective before all nodes have begun it, so no node is two collectives ahead
 * of another. A node receives at most one message in each round. One slot for each round of the odd
 * collectives and one for each round of the even ones therefore hold every early message.
 */
#ifndef LULL_JOB_TRANSPORT_CONTROL_H
#define LULL_JOB_TRANSPORT_CONTROL_H

#include "sys/cpu.h"

#include <lull/job.h>

/* The most data that one control message carries. */
#define LULL_CONTROL_MAX_BYTES ((size_t)64 << 10)

enum {
    LULL_CONTROL_ROUNDS = 32,
    LULL_CONTROL_SLOTS = 2 * LULL_CONTROL_ROUNDS
};

struct lull_control_header {
    uint32_t sequence; /* the number of the inter-node collective */
    uint32_t round;
    uint32_t signature; /* of the sender's collective call, so that a mismatch is detected */
    uint32_t size;      /* of the data that follows */
};

struct lull_control_message {
    struct lull_control_header header;
    int sender;
    _Alignas(uint64_t) char data[];
};

/*
 * Any thread that polls the transport fills a slot. The collective empties it and frees the
 * message.
 */
struct lull_control_inbox {
    LULL_OWN_LINE _Atomic(struct lull_control_message *) slots[LULL_CONTROL_SLOTS];
};

static inline size_t lull_control_slot(const struct lull_control_header *header)
{
    return header->sequence % 2 * LULL_CONTROL_ROUNDS + header->round;
}

/*
 * Stores a copy of a message in the inbox, or fails the job. A transport calls it from a source's
 * poll, after checking that the round and the size are in range.
 */
void lull_control_receive(lull_job *job, struct lull_control_inbox *inbox, int sender,
                          const struct lull_control_header *header, const void *data);

/* Frees the messages that were never read. */
void lull_control_inbox_free(struct lull_control_inbox *inbox);

#endif
