/*
 * The exchange moves the data of a collective directly from rank to rank, as messages to a handler
 * of lull's own. It therefore works on every transport.
 *
 * It proceeds in steps, which all ranks number alike. In a step a rank says where incoming bytes
 * go, sends some, and waits until it has received a known amount. A message that arrives before its
 * step is open is copied to a list. So is one that arrives after the call has timed out: the
 * handler never touches the caller's memory once the call has returned.
 */
#ifndef LULL_JOB_COLLECTIVES_EXCHANGE_H
#define LULL_JOB_COLLECTIVES_EXCHANGE_H

#include "job/job.h"

#include <pthread.h>

/* A block of memory for each rank: either `by_rank`, or `size` bytes at every `stride` from `base`.
 */
struct lull_blocks {
    const struct iovec *by_rank;
    char *base;
    size_t stride;
    size_t size;
};

static inline struct iovec lull_block_of(const struct lull_blocks *blocks, int rank)
{
    if (blocks->by_rank != NULL) {
        return blocks->by_rank[rank];
    }
    return (struct iovec){blocks->size != 0 ? blocks->base + (size_t)rank * blocks->stride : NULL,
                          blocks->size};
}

struct lull_exchange {
    lull_job *job;
    size_t sent; /* by the lull_exchange_send() that has timed out */
    /* The mutex guards every write to the rest. Handlers hold it while they copy. */
    pthread_mutex_t mutex;
    uint64_t step;
    bool is_open;
    struct lull_blocks targets; /* by sender */
    atomic_size_t received;     /* in this step */
    struct lull_early_message *early;
};

void lull_exchange_init(struct lull_exchange *exchange, lull_job *job);
void lull_exchange_destroy(struct lull_exchange *exchange);

/* Lets the handler store the current step's bytes in `targets`, until the step is closed. */
void lull_exchange_open(struct lull_exchange *exchange, const struct lull_blocks *targets);
void lull_exchange_close(struct lull_exchange *exchange);

/* Sends data to `offset` in the target that `rank` has for the caller. After an error, repeat it.
 */
int lull_exchange_send(struct lull_exchange *exchange, int rank, struct iovec data, size_t offset,
                       uint64_t deadline);

/* Waits until the step has received `size` bytes. It then closes the step, and goes to the next. */
int lull_exchange_wait(struct lull_exchange *exchange, size_t size, uint64_t deadline);

#endif
