/* The messages of the exchange, and their handler. */
#include "job/collectives/exchange.h"

#include "job/failure/failure.h"
#include "job/messaging/send.h"
#include "job/transport/transport.h"
#include "sys/nanoseconds.h"

#include <stdlib.h>

struct header {
    uint64_t step;
    uint64_t offset;
};

struct lull_early_message {
    struct lull_early_message *next;
    struct header header;
    int sender;
    size_t size;
    char data[];
};

/* Copies data of the open step to its target. The caller holds the mutex. */
static void store(struct lull_exchange *exchange, int sender, size_t offset, const void *data,
                  size_t size)
{
    struct iovec target = lull_block_of(&exchange->targets, sender);
    if (offset > target.iov_len || size > target.iov_len - offset) {
        lull_job_fail(exchange->job, LULL_CAUSE_MISMATCH, sender, 0);
        return;
    }
    if (target.iov_base != NULL) {
        memcpy((char *)target.iov_base + offset, data, size);
    }
    /* The waiting thread takes the mutex before it reads the data. */
    LULL_SET(&exchange->received, LULL_GET(&exchange->received) + size);
}

static void keep_early(struct lull_exchange *exchange, int sender, const struct header *header,
                       size_t size)
{
    struct lull_early_message *early = malloc(sizeof *early + size);
    if (early == NULL) {
        lull_job_fail(exchange->job, LULL_CAUSE_LOCAL_ERROR, exchange->job->rank, ENOMEM);
        return;
    }
    *early = (struct lull_early_message){
        .next = exchange->early, .header = *header, .sender = sender, .size = size};
    memcpy(early->data, header + 1, size);
    exchange->early = early;
}

static void handle(lull_job *job, const lull_message *message, void *arg)
{
    struct lull_exchange *exchange = arg;
    const struct header *header = message->data;
    if (message->size <= sizeof *header) {
        lull_job_fail(job, LULL_CAUSE_MALFORMED, message->rank, 0);
        return;
    }
    size_t size = message->size - sizeof *header;
    pthread_mutex_lock(&exchange->mutex);
    if (exchange->is_open && header->step == exchange->step) {
        store(exchange, message->rank, header->offset, header + 1, size);
    } else {
        keep_early(exchange, message->rank, header, size);
    }
    pthread_mutex_unlock(&exchange->mutex);
}

void lull_exchange_init(struct lull_exchange *exchange, lull_job *job)
{
    *exchange = (struct lull_exchange){.job = job, .mutex = PTHREAD_MUTEX_INITIALIZER};
    lull_job_set_handler(job, LULL_HANDLER_EXCHANGE, handle, exchange);
}

void lull_exchange_destroy(struct lull_exchange *exchange)
{
    while (exchange->early != NULL) {
        struct lull_early_message *next = exchange->early->next;
        free(exchange->early);
        exchange->early = next;
    }
}

void lull_exchange_open(struct lull_exchange *exchange, const struct lull_blocks *targets)
{
    pthread_mutex_lock(&exchange->mutex);
    exchange->targets = *targets;
    exchange->is_open = true;
    for (struct lull_early_message **link = &exchange->early; *link != NULL;) {
        struct lull_early_message *early = *link;
        if (early->header.step != exchange->step) {
            link = &early->next;
            continue;
        }
        store(exchange, early->sender, early->header.offset, early->data, early->size);
        *link = early->next;
        free(early);
    }
    pthread_mutex_unlock(&exchange->mutex);
}

void lull_exchange_close(struct lull_exchange *exchange)
{
    pthread_mutex_lock(&exchange->mutex);
    exchange->is_open = false;
    pthread_mutex_unlock(&exchange->mutex);
}

int lull_exchange_send(struct lull_exchange *exchange, int rank, struct iovec data, size_t offset,
                       uint64_t deadline)
{
    size_t limit = lull_job_transport(exchange->job, rank)->fragment_size;
    while (exchange->sent < data.iov_len) {
        struct header header = {.step = exchange->step, .offset = offset + exchange->sent};
        const struct iovec pieces[] = {
            {&header, sizeof header},
            {(char *)data.iov_base + exchange->sent,
             lull_min(data.iov_len - exchange->sent, limit - sizeof header)}};
        int result =
            lull_send_internal(exchange->job, rank, LULL_HANDLER_EXCHANGE, pieces, deadline);
        if (result < 0) {
            return result;
        }
        exchange->sent += pieces[1].iov_len;
    }
    exchange->sent = 0;
    return 0;
}

struct expectation {
    const struct lull_exchange *exchange;
    size_t size;
};

static bool has_received(void *arg)
{
    const struct expectation *expected = arg;
    return LULL_GET(&expected->exchange->received) >= expected->size;
}

int lull_exchange_wait(struct lull_exchange *exchange, size_t size, uint64_t deadline)
{
    struct expectation expected = {exchange, size};
    int result = lull_job_wait(exchange->job, has_received, &expected, deadline);
    if (result < 0) {
        return result;
    }
    pthread_mutex_lock(&exchange->mutex);
    exchange->is_open = false;
    exchange->step++;
    LULL_SET(&exchange->received, 0);
    pthread_mutex_unlock(&exchange->mutex);
    return 0;
}
