/* The passive threads of the `contend` suite, which use the engine without sending anything. */
#ifndef LULL_BENCH_SUBJECTS_PASSIVE_H
#define LULL_BENCH_SUBJECTS_PASSIVE_H

#include "harness/participant/participant.h"

#include <lull/lull.h>

#include <errno.h>

static inline bool passive_never_done(void *arg)
{
    (void)arg;
    return false;
}

/*
 * Runs a passive thread until the trial ends. The command's `passive` selects what it does: "poll"
 * calls lull_progress() in a loop, "block" waits in lull_progress_until(), and "barrier" waits at a
 * barrier that never opens. With the option `alone=1` the thread does nothing.
 */
static inline void passive_run(const struct participant_trial *trial, lull_engine *engine,
                               lull_barrier *barrier, unsigned index)
{
    int result = 0;
    if (participant_option("alone", 0))
        return;
    if (protocol_matches(trial->command, "passive", "block")) {
        result = lull_progress_until(engine, passive_never_done, NULL, trial->end);
    } else if (protocol_matches(trial->command, "passive", "barrier")) {
        result = lull_barrier_wait(barrier, index, trial->end);
    } else {
        while (result >= 0)
            result = bench_now() < trial->end ? lull_progress(engine) : -ETIMEDOUT;
    }
    if (result != -ETIMEDOUT)
        participant_die("a passive wait returned %d: %s", result, lull_last_error());
}

#endif
