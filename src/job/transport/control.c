/* The inbox for control messages. */
#include "job/transport/control.h"

#include "job/failure/failure.h"

#include <stdlib.h>
#include <string.h>

void lull_control_receive(lull_job *job, struct lull_control_inbox *inbox, int sender,
                          const struct lull_control_header *header, const void *data)
{
    struct lull_control_message *message = malloc(sizeof *message + header->size);
    if (message == NULL) {
        lull_job_fail(job, LULL_CAUSE_LOCAL_ERROR, job->rank, ENOMEM);
        return;
    }
    message->header = *header;
    message->sender = sender;
    memcpy(message->data, data, header->size);
    /* Only nodes that are in different collective calls can send two messages for one slot. */
    struct lull_control_message *empty = NULL;
    if (!atomic_compare_exchange_strong(&inbox->slots[lull_control_slot(header)], &empty,
                                        message)) {
        free(message);
        lull_job_fail(job, LULL_CAUSE_MISMATCH, sender, 0);
    }
}

void lull_control_inbox_free(struct lull_control_inbox *inbox)
{
    for (size_t slot = 0; slot < LULL_CONTROL_SLOTS; slot++) {
        free(atomic_load(&inbox->slots[slot]));
    }
}
