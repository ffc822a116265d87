/* Times the two methods of copying into a ring, and copies with the faster one. */
#include "job/transport/shm/copy.h"

#include "clock/clock.h"
#include "sys/bypass.h"

enum {
    BYTES_PER_TRIAL = 2 * 1024 * 1024,
    MAX_TRIAL_BYTES = 8192,
    /* An interrupt can distort one trial, so it takes two to change an established choice. */
    MAX_VOTES = 3
};

bool lull_copier_bypasses(const struct lull_copier *copier)
{
    return LULL_GET(&copier->votes) > MAX_VOTES / 2;
}

void lull_copier_vote(struct lull_copier *copier, uint64_t plain_ticks, uint64_t bypassing_ticks)
{
    unsigned votes = LULL_GET(&copier->votes);
    /*
     * Bypassing must be 1.5 times as fast to win. It makes the receiver read from memory, and the
     * sender's timing does not include that cost.
     */
    if (plain_ticks / 3 > bypassing_ticks / 2) {
        votes += votes < MAX_VOTES;
    } else {
        votes -= votes > 0;
    }
    LULL_SET(&copier->votes, votes);
}

static uint64_t ticks_after_stores(void)
{
    lull_fence();
    return lull_ticks_ordered();
}

/* Copies `size` bytes with one method and the next `size` with the other, and records a vote. */
static void run_trial(struct lull_copier *copier, char *to, const char *from, size_t size)
{
    uint64_t start = ticks_after_stores();
    lull_copy_bypassing(to, from, size);
    uint64_t middle = ticks_after_stores();
    memcpy(to + size, from + size, size);
    lull_copier_vote(copier, ticks_after_stores() - middle, middle - start);
}

static void copy(struct lull_copier *copier, char *to, const char *from, size_t size)
{
    size_t trial_bytes = 0;
    size_t bytes_until_trial = LULL_GET(&copier->bytes_until_trial);
    if (size >= bytes_until_trial) {
        trial_bytes = 2 * lull_min(size / 2, MAX_TRIAL_BYTES);
        run_trial(copier, to, from, trial_bytes / 2);
    }
    LULL_SET(&copier->bytes_until_trial,
             trial_bytes != 0 ? BYTES_PER_TRIAL : bytes_until_trial - size);
    if (size - trial_bytes >= LULL_MIN_BYPASS_BYTES && lull_copier_bypasses(copier)) {
        lull_copy_bypassing(to + trial_bytes, from + trial_bytes, size - trial_bytes);
    } else {
        memcpy(to + trial_bytes, from + trial_bytes, size - trial_bytes);
    }
}

void lull_copier_copy(struct lull_copier *copier, struct lull_cursor *cursor, char *to, size_t size)
{
    while (size > 0) {
        size_t length = size;
        const char *from = lull_cursor_advance(cursor, &length);
        if (LULL_CAN_BYPASS && length >= LULL_MIN_BYPASS_BYTES) {
            copy(copier, to, from, length);
        } else {
            memcpy(to, from, length);
        }
        to += length;
        size -= length;
    }
}
