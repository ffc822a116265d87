/* One ring posts a completion on another. */
#ifndef LULL_TESTS_LOOPBACK_URING_END_H
#define LULL_TESTS_LOOPBACK_URING_END_H

#include "must.h"

#include <liburing.h>

/* The entry's `user_data` is the word. The sender gets an entry of its own only on failure. */
static inline void uring_end_send(struct io_uring *from, int to_fd, uint64_t word)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(from);
    MUST(sqe != NULL);
    io_uring_prep_msg_ring(sqe, to_fd, 0, word, 0);
    sqe->flags |= IOSQE_CQE_SKIP_SUCCESS;
    MUST_EQUAL(io_uring_submit(from), 1);
}

#endif
