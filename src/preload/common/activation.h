/*
 * What a process does once it has found a runtime such as MPI: it either activates lull's waiting,
 * or falls back to the runtime's own.
 */
#ifndef LULL_PRELOAD_ACTIVATION_H
#define LULL_PRELOAD_ACTIVATION_H

#include "wait/eventcount.h"

/*
 * The eventcount on which all of this user's processes on the host sleep. Until
 * lull_preload_activate() has run, it points to a private one.
 */
extern __attribute__((visibility("hidden"))) struct lull_eventcount *lull_host_eventcount;

/* Whether waits measure their CPU time and lateness, which only the statistics need. */
extern __attribute__((visibility("hidden"))) bool lull_preload_measures;

/*
 * Attaches the host's shared eventcount and occupancy table and, if they are wanted, the
 * statistics. `runtime` is the name and version of the library that was found.
 */
void lull_preload_activate(const char *runtime);

/*
 * Reports why the program runs without lull, once for each job on a host. With LULL_MPI_REQUIRE it
 * exits instead.
 */
void lull_preload_fall_back(const char *cause, const char *detail);

/*
 * Prints that a feature is unavailable and what the outcome is. With LULL_MPI_REQUIRE it then
 * exits.
 */
void lull_preload_warn(const char *cause, const char *detail, const char *outcome);

/*
 * Call it before MPI_Abort() kills the job, which may be the last chance to print the statistics.
 */
void lull_preload_before_abort(void);

#endif
