/* Reassembles the fragments of large messages. */
#include "job/transport/receive.h"

#include "sys/error.h"

#include <stdlib.h>

int lull_reassembly_add(struct lull_reassembly **list, const struct lull_packet_header *header,
                        const struct lull_fragment *fragment, const void *data,
                        struct lull_reassembly **complete)
{
    *complete = NULL;
    struct lull_reassembly **link = list;
    while (*link != NULL && ((*link)->header.sender != header->sender ||
                             (*link)->fragment.message_id != fragment->message_id)) {
        link = &(*link)->next;
    }
    struct lull_reassembly *message = *link;
    if ((header->flags & LULL_PACKET_CANCEL) != 0) {
        if (message != NULL) {
            *link = message->next;
            free(message);
        }
        return 0;
    }
    uint64_t size = fragment->message_size;
    if (message == NULL) {
        message = malloc(sizeof *message + size);
        if (message == NULL) {
            return lull_set_error(-ENOMEM, "out of memory for a message of %llu bytes from rank %d",
                                  (unsigned long long)size, header->sender);
        }
        *message = (struct lull_reassembly){.header = *header, .fragment = *fragment};
        *link = message;
    }
    if (size != message->fragment.message_size || header->size > size - message->received) {
        return lull_set_error(-EPROTO, "a fragment from rank %d does not fit its message",
                              header->sender);
    }
    memcpy(message->data + message->received, data, header->size);
    message->received += header->size;
    if (message->received == size) {
        *link = message->next;
        *complete = message;
    }
    return 0;
}

void lull_reassembly_free_all(struct lull_reassembly *list)
{
    while (list != NULL) {
        struct lull_reassembly *next = list->next;
        free(list);
        list = next;
    }
}
