/*
 * The part of a step between hosts, which each host's first member does in a source of its engine.
 *
 * A barrier is a dissemination: in round k host h tells host h + 2^k, so after ceil(log2 hosts)
 * rounds each has heard, directly or not, from all. A step with data doubles instead: in round k
 * hosts that differ in bit k swap what they have, and both combine it with the lower's first, so
 * all end with the same bits. Each host beyond the largest power of two hands its part to a partner
 * first, and gets the outcome back last.
 *
 * No host finishes an exchange before all have begun it, so none is two ahead of another, and a box
 * for each round of odd and of even exchanges holds whatever comes early.
 */
#ifndef LULL_JOB_RELAY_H
#define LULL_JOB_RELAY_H

#include "sys/cpu.h"

#include <lull/job.h>

enum {
    LULL_CONTROL_ROUNDS = 32,
    LULL_CONTROL_SLOTS = 2 * LULL_CONTROL_ROUNDS
};

/* What one host tells another in a round. */
struct lull_control_header {
    uint32_t exchange;
    uint32_t round;
    uint32_t signature;
    uint32_t size; /* of the data that comes with it */
};

static inline size_t lull_control_slot(const struct lull_control_header *note)
{
    return note->exchange % 2 * LULL_CONTROL_ROUNDS + note->round;
}

struct lull_relay {
    /* Never written. The lock is the source's, on a line of its own in the engine. */
    LULL_OWN_LINE int host;
    int hosts;
    lull_source *source;
    int doubling_hosts; /* the largest power of two */
    /* Read on every pass. */
    LULL_OWN_LINE atomic_bool is_active;
    /* Written by whoever polls a rail. */
    LULL_OWN_LINE _Atomic(struct lull_kept_note *) boxes[LULL_CONTROL_SLOTS];
    /* Under the lock. */
    LULL_OWN_LINE uint32_t exchange;
    int move; /* the next */
    bool has_begun;
    bool has_told; /* in that move */
    bool has_data;
    uint64_t word;
};

LULL_ASSERT_APART(struct lull_relay, hosts, is_active);
LULL_ASSERT_APART(struct lull_relay, is_active, boxes);
LULL_ASSERT_APART(struct lull_relay, boxes[LULL_CONTROL_SLOTS - 1], exchange);

int lull_relay_open(lull_job *job);

/* After the member has arrived at a step that crosses hosts. */
void lull_relay_begin(lull_job *job);

/* Keeps a copy of a note whose round and size are in range. From a callback of the engine. */
void lull_control_receive(lull_job *job, int sender, const struct lull_control_header *note,
                          const void *data);

void lull_relay_free(struct lull_relay *relay);

#endif
