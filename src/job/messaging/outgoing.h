/* A message on its way into the transport, as one packet or in parts. */
#ifndef LULL_JOB_OUTGOING_H
#define LULL_JOB_OUTGOING_H

#include "job/transport/transport.h"

struct lull_outgoing {
    int rank;
    size_t left; /* bytes that the transport has not taken */
    struct lull_packet packet;
};

/* Makes it one that goes in parts. */
static inline void lull_outgoing_split(struct lull_outgoing *message, uint64_t transfer)
{
    message->packet.header.flags |= LULL_PACKET_FRAGMENT;
    message->packet.fragment = (struct lull_fragment){.transfer = transfer, .total = message->left};
}

static inline bool lull_outgoing_is_split(const struct lull_outgoing *message)
{
    return (message->packet.header.flags & LULL_PACKET_FRAGMENT) != 0;
}

/* Whether the receiver has some of it. */
static inline bool lull_outgoing_has_begun(const struct lull_outgoing *message)
{
    return lull_outgoing_is_split(message) && message->left < message->packet.fragment.total;
}

/* Pushes as much as fits, and returns whether that was all. */
static inline bool lull_outgoing_advance(struct lull_outgoing *message,
                                         struct lull_transport *transport)
{
    size_t most = lull_outgoing_is_split(message) ? transport->fragment_size : message->left;
    do {
        size_t size = message->left < most ? message->left : most;
        message->packet.header.size = (uint32_t)size;
        if (!transport->push(transport, message->rank, &message->packet)) {
            return false;
        }
        message->left -= size;
    } while (message->left > 0);
    return true;
}

#endif
