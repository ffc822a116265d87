/* What the passive threads of the `contend` suite do. */
#ifndef LULL_BENCH_PASSIVE_H
#define LULL_BENCH_PASSIVE_H

#include "harness/participant/participant.h"

#include <lull/lull.h>

#include <errno.h>

static inline bool passive_is_over(void *arg)
{
    (void)arg;
    return false;
}

/*
 * Until the turn ends, `manner=poll` calls lull_progress() in a loop, `manner=block` waits in
 * lull_progress_until(), and `manner=barrier` waits at a barrier that never opens. The argument
 * `alone=1` leaves all that out.
 */
static inline void passive_play(const struct party_turn *turn, lull_engine *engine,
                                lull_barrier *barrier, unsigned index)
{
    int result = 0;
    if (party_option("alone", 0))
        return;
    if (words_say(turn->command, "manner", "block")) {
        result = lull_progress_until(engine, passive_is_over, NULL, turn->end);
    } else if (words_say(turn->command, "manner", "barrier")) {
        result = lull_barrier_wait(barrier, index, turn->end);
    } else {
        while (result >= 0)
            result = bench_now() < turn->end ? lull_progress(engine) : -ETIMEDOUT;
    }
    if (result != -ETIMEDOUT)
        party_die("a passive wait returned %d: %s", result, lull_last_error());
}

#endif
