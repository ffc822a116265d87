/*
 * The summary of one run on one host, for `lull exec --stats`.
 *
 * Its processes count straight into shared memory, so the figures survive any that are killed. Each
 * `lull exec` leaves a reporter, which holds the summary until its program has ended. Where there
 * is none, as on the other hosts of a job, the processes hold it themselves. The last holder to let
 * go prints it.
 */
#ifndef LULL_PRELOAD_STATS_H
#define LULL_PRELOAD_STATS_H

#include "trace/counters.h"

#include <sys/types.h>

enum {
    LULL_STATS_OUTCOMES = 8,
    LULL_STATS_TEXT_BYTES = 384
};

struct lull_stats {
    atomic_uint holders;
    atomic_bool has_reporter;
    _Atomic pid_t outermost; /* the program of a `lull exec` around the launcher, or 0 */
    atomic_bool is_printed;
    atomic_uint processes[2]; /* that have stepped aside, and that have engaged */
    struct lull_stats_outcome {
        _Atomic uint64_t hash; /* of the text; 0 while the row is free */
        atomic_uint processes;
        atomic_bool is_written;
        bool is_engaged;
        char text[LULL_STATS_TEXT_BYTES];
    } outcomes[LULL_STATS_OUTCOMES];
    struct lull_counters counters;
};

/* The name of this process's run: the one that it was given, or its job's, or else a new one. */
uint64_t lull_stats_choose_run(bool *is_new);

/* Whether this process may be the one that made that name. */
bool lull_stats_may_own(uint64_t run);

/* Returns NULL with errno if there is no shared memory to be had. */
struct lull_stats *lull_stats_attach(uint64_t run);

/* `text` names the runtime, or says why lull left it alone. Returns whether that is new here. */
bool lull_stats_add_process(struct lull_stats *stats, bool is_engaged, const char *text);

void lull_stats_hold(struct lull_stats *stats);
void lull_stats_release(struct lull_stats *stats);

/* To standard error, unless it has been printed. */
void lull_stats_print(struct lull_stats *stats);

#endif
