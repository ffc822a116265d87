/* A message that is being pushed into a transport, as one packet or as fragments. */
#ifndef LULL_JOB_MESSAGING_OUTGOING_H
#define LULL_JOB_MESSAGING_OUTGOING_H

#include "job/transport/transport.h"

struct lull_outgoing {
    int rank;
    size_t remaining; /* the bytes that have not been pushed */
    struct lull_packet packet;
};

static inline bool lull_outgoing_is_fragmented(const struct lull_outgoing *message)
{
    return (message->packet.header.flags & LULL_PACKET_FRAGMENT) != 0;
}

/* Whether some of its fragments have been pushed. */
static inline bool lull_outgoing_has_started(const struct lull_outgoing *message)
{
    return lull_outgoing_is_fragmented(message) &&
           message->remaining < message->packet.fragment.message_size;
}

/* Pushes its next packet, and returns whether there was room. */
static inline bool lull_outgoing_push_one(struct lull_outgoing *message,
                                          struct lull_transport *transport)
{
    bool has_more =
        lull_outgoing_is_fragmented(message) && message->remaining > transport->fragment_size;
    size_t size = has_more ? transport->fragment_size : message->remaining;
    message->packet.header.size = (uint32_t)size;
    if (!transport->ops->push(transport, message->rank, &message->packet)) {
        return false;
    }
    message->remaining -= size;
    return true;
}

/* Pushes as many of its packets as fit, and returns whether that was all of them. */
static inline bool lull_outgoing_push(struct lull_outgoing *message,
                                      struct lull_transport *transport)
{
    while (lull_outgoing_push_one(message, transport)) {
        if (message->remaining == 0) {
            return true;
        }
    }
    return false;
}

#endif
