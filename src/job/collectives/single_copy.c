/* The offers in the members' input buffers, and the system call. */
#include "job/collectives/single_copy.h"

#include "sys/nanoseconds.h"

#include <unistd.h>

/* The kernel shortens a read of 2 GiB or more. */
#define MAX_READ_BYTES ((size_t)1 << 30)

/* Its pointers are valid only in the process that has made it. */
struct offer {
    pid_t process;
    uint64_t identity;
    _Atomic uint64_t *identity_address;
    char *blocks[]; /* by rank */
};

static struct offer *offer_of(const struct lull_intra_node *intra, uint64_t phase_number, int rank)
{
    size_t size = sizeof(struct offer) + (size_t)intra->job->size * sizeof(char *);
    return (void *)lull_intra_node_input(intra, phase_number, size, rank);
}

void lull_single_copy_enter(struct lull_single_copy *self, int rank)
{
    if (self->process == 0) {
        self->process = getpid();
        LULL_SET(&self->identity, lull_now() * LULL_MAX_HOST_RANKS + (uint64_t)rank);
    }
    LULL_SET(&self->identity, ~LULL_GET(&self->identity));
}

void lull_single_copy_offer(struct lull_single_copy *self, const struct lull_intra_node *intra,
                            const struct lull_blocks *inputs)
{
    const lull_job *job = intra->job;
    self->failures = 0;
    struct offer *offer = offer_of(intra, intra->phase_number + 1, job->rank);
    *offer = (struct offer){self->process, LULL_GET(&self->identity), &self->identity};
    for (int rank = 0; rank < job->size; rank++) {
        offer->blocks[rank] = lull_block_of(inputs, rank).iov_base;
    }
}

void lull_single_copy_read(struct lull_single_copy *self, const struct lull_intra_node *intra,
                           int rank, struct iovec output)
{
    const struct offer *offer = offer_of(intra, intra->phase_number, rank);
    for (size_t offset = 0; self->failures == 0 && offset < output.iov_len;
         offset += MAX_READ_BYTES) {
        size_t size = lull_min(output.iov_len - offset, MAX_READ_BYTES);
        uint64_t identity = 0;
        const struct iovec to[] = {{(char *)output.iov_base + offset, size},
                                   {&identity, sizeof identity}};
        const struct iovec from[] = {{offer->blocks[intra->job->rank] + offset, size},
                                     {offer->identity_address, sizeof identity}};
        /* The identity comes last, so it also shows that the whole block has been read. */
        if (process_vm_readv(offer->process, to, 2, from, 2, 0) < 0 ||
            identity != offer->identity) {
            self->failures = identity == ~offer->identity ? LULL_READ_WITHDRAWN : LULL_READ_REFUSED;
        }
    }
}
