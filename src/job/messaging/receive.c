#include "job/messaging/receive.h"

#include <errno.h>
#include <stdlib.h>

int lull_reassembly_add(struct lull_reassembly **list, const struct lull_packet_header *header,
                        const struct lull_fragment *part, const void *data,
                        struct lull_reassembly **complete)
{
    *complete = NULL;
    struct lull_reassembly **link = list;
    while (*link != NULL && ((*link)->header.sender != header->sender ||
                             (*link)->fragment.transfer != part->transfer)) {
        link = &(*link)->next;
    }
    struct lull_reassembly *transfer = *link;
    if ((header->flags & LULL_PACKET_CANCEL) != 0) {
        if (transfer != NULL) {
            *link = transfer->next;
            free(transfer);
        }
        return 0;
    }
    if (transfer == NULL) {
        transfer = malloc(sizeof *transfer + part->total);
        if (transfer == NULL) {
            return lull_set_error(-ENOMEM, "out of memory for a message of %llu bytes from rank %d",
                                  (unsigned long long)part->total, header->sender);
        }
        *transfer = (struct lull_reassembly){.header = *header, .fragment = *part};
        *link = transfer;
    }
    if (part->total != transfer->fragment.total ||
        header->size > part->total - transfer->received) {
        return lull_set_error(-EPROTO, "a part from rank %d does not fit its message",
                              header->sender);
    }
    memcpy(transfer->data + transfer->received, data, header->size);
    transfer->received += header->size;
    if (transfer->received == part->total) {
        *link = transfer->next;
        *complete = transfer;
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
