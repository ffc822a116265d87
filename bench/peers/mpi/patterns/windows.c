/* One-sided programs, each inside one passive-target epoch. */
#include "common.h"

enum {
    BLOCK_WORDS = 4096,
    /* Keeps the ranks' mailboxes on different cache lines. */
    MAILBOX_BYTES = 128
};

static MPI_Win window;

/*
 * The window holds a counter followed by a block. It is in the program's own memory rather than
 * MPI's, so an access may need the target to make progress.
 */
static void open_table(void)
{
    static uint64_t table[1 + BLOCK_WORDS];
    for (uint64_t i = 0; i <= BLOCK_WORDS; i++)
        table[i] = i;
    MPI_Win_create(table, sizeof table, sizeof table[0], MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
}

static void close_window(void)
{
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

/* Rank 0 waits in a barrier, while the others increment its counter, read its block and work. */
static uint64_t run_passive_target(const struct pattern_run *run)
{
    static uint64_t block[BLOCK_WORDS];
    uint64_t rounds = 0;
    uint64_t min_ticket = 0;
    for (bool is_last = world_rank == 0; !is_last; is_last = run->is_last(rounds++)) {
        const uint64_t one = 1;
        uint64_t ticket = 0;
        MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        check(ticket >= min_ticket, "a ticket came twice");
        min_ticket = ticket + 1;
        block[BLOCK_WORDS - 1] = 0;
        MPI_Get(block, BLOCK_WORDS, MPI_UINT64_T, 0, 1, BLOCK_WORDS, MPI_UINT64_T, window);
        MPI_Win_flush(0, window);
        check(block[BLOCK_WORDS - 1] == BLOCK_WORDS, "a block is wrong");
        work(run->work_ns);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return rounds;
}

const struct pattern PATTERN_PASSIVE_TARGET = {"passive-target", run_passive_target, open_table,
                                               .close = close_window};

/* Each rank's window holds the last token that it was sent. This bit flips with each new token. */
#define PHASE_BIT (UINT64_C(1) << 63)

static uint64_t *mailbox;
/* The next rank's mailbox if the window is shared memory, and otherwise NULL. */
static uint64_t *next_mailbox;
static uint64_t phase_sent;
static uint64_t phase_received;

static void clear_mailbox(void)
{
    MPI_Win_lock_all(0, window);
    *mailbox = phase_sent = phase_received = 0;
    MPI_Win_sync(window);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void open_mailbox(void)
{
    MPI_Win_allocate(MAILBOX_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mailbox, &window);
    next_mailbox = NULL;
    clear_mailbox();
}

/*
 * The pattern that polls with MPI_Win_sync needs a shared window. In MPICH that call makes no
 * progress, so a put to an ordinary window would never arrive.
 */
static void open_shared_mailbox(void)
{
    MPI_Win_allocate_shared(MAILBOX_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mailbox, &window);
    MPI_Aint bytes = 0;
    int unit = 0;
    MPI_Win_shared_query(window, (world_rank + 1) % world_size, &bytes, &unit, &next_mailbox);
    clear_mailbox();
}

static void put_token(const struct ring *ring, int to, uint64_t token)
{
    (void)ring;
    phase_sent ^= PHASE_BIT;
    token |= phase_sent;
    if (next_mailbox != NULL) {
        *(volatile uint64_t *)next_mailbox = token;
        MPI_Win_sync(window);
        return;
    }
    MPI_Accumulate(&token, 1, MPI_UINT64_T, to, 0, 1, MPI_UINT64_T, MPI_REPLACE, window);
    MPI_Win_flush(to, window);
}

static uint64_t read_mailbox(void)
{
    if (next_mailbox != NULL) {
        MPI_Win_sync(window);
        return *(volatile uint64_t *)mailbox;
    }
    uint64_t word = 0;
    MPI_Fetch_and_op(NULL, &word, MPI_UINT64_T, world_rank, 0, MPI_NO_OP, window);
    MPI_Win_flush(world_rank, window);
    return word;
}

static uint64_t await_token(const struct ring *ring, int from)
{
    (void)ring;
    (void)from;
    uint64_t word = read_mailbox();
    while ((word & PHASE_BIT) == phase_received)
        word = read_mailbox();
    phase_received ^= PHASE_BIT;
    return word & ~PHASE_BIT;
}

static uint64_t run_ring(const struct pattern_run *run)
{
    struct ring ring = {put_token, await_token, .rank = world_rank, .size = world_size};
    return ring_run(&ring, run);
}

const struct pattern PATTERN_WINDOW_FETCH = {"window-fetch", run_ring, open_mailbox,
                                             .close = close_window};
const struct pattern PATTERN_WINDOW_SYNC = {"window-sync", run_ring, open_shared_mailbox,
                                            .close = close_window};
