/* What the ranks on one host share: where they run, and the word that they sleep on. */
#ifndef LULL_MPI_BOARD_H
#define LULL_MPI_BOARD_H

#include "mpi/company.h"
#include "wait/sleepers.h"

struct lull_board {
    LULL_OWN_LINE struct lull_sleepers sleepers;
    LULL_OWN_LINE atomic_uint ranks;
    struct lull_company company;
};

/* Never NULL: the process has a board of its own until it has met the others. */
extern __attribute__((visibility("hidden"))) struct lull_board *lull_board;

/* The two halves of the meeting, before and after MPI starts. A rank that fails stays alone. */
void lull_board_announce(void);
void lull_board_join(void);

/*
 * Wakes whoever sleeps, since this thread may have sent them something. A fence here would wait for
 * the message's stores and halve the message rate, so the sleepers make up for it: see idle.c.
 */
static inline void lull_board_ring(void)
{
    if (LULL_UNLIKELY(lull_sleepers_any(&lull_board->sleepers))) {
        lull_sleepers_wake_all(&lull_board->sleepers);
    }
}

#endif
