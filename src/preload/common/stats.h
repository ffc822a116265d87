/*
 * The statistics of one run on one host, for `lull exec --stats`.
 *
 * The processes count directly into shared memory, so the figures of a process that is killed are
 * not lost. A reference count decides who prints the summary: whoever releases the last reference.
 * Each `lull exec` starts a reporter process, which holds a reference until the program has ended.
 * Where there is no reporter, as on the other hosts of a job, each rank holds a reference itself.
 */
#ifndef LULL_PRELOAD_STATS_H
#define LULL_PRELOAD_STATS_H

#include "trace/counters.h"

#include <sys/types.h>

enum {
    LULL_STATS_LINES = 16,
    LULL_STATS_TEXT_BYTES = 384
};

enum lull_stats_kind {
    LULL_STATS_ACTIVE,   /* names a library whose waiting lull took over */
    LULL_STATS_INACTIVE, /* says why a library ran without lull */
    LULL_STATS_ADVICE
};

struct lull_stats {
    atomic_uint references;
    atomic_bool has_reporter;
    /* The pid of the program that `lull exec` started outside any launcher, or 0. */
    _Atomic pid_t outermost;
    atomic_bool is_printed;
    atomic_uint processes;        /* that found a runtime */
    atomic_uint active_processes; /* in which lull took over at least one */
    struct lull_stats_line {
        _Atomic uint64_t hash; /* the hash of `text`, or 0 while this row is free */
        atomic_uint count;
        atomic_bool is_written;
        enum lull_stats_kind kind;
        char text[LULL_STATS_TEXT_BYTES];
    } lines[LULL_STATS_LINES];
    atomic_uint unlisted; /* lines for which there was no room */
    struct lull_counters counters;
};

/*
 * Returns the id of this process's run: the one that it inherited, or else one derived from its
 * job, or else a new one. `is_new` is set in the last case.
 */
uint64_t lull_stats_run_id(bool *is_new);

/* Whether this process may have created that id. A false answer is always right. */
bool lull_stats_may_own(uint64_t run);

/* Returns NULL and sets errno if shared memory is unavailable. */
struct lull_stats *lull_stats_attach(uint64_t run);

/* Adds a line, or counts one more of an equal line. Returns whether the line is new. */
bool lull_stats_add_line(struct lull_stats *stats, enum lull_stats_kind kind, const char *text);

/* These take and drop a reference. Dropping the last one prints the summary. */
void lull_stats_retain(struct lull_stats *stats);
void lull_stats_release(struct lull_stats *stats);

/* Prints the summary to standard error, unless some process has already done so. */
void lull_stats_print(struct lull_stats *stats);

#endif
