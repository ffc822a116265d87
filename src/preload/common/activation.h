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

/* In the order of the choices of LULL_RUNTIMES. */
enum lull_runtime {
    LULL_RUNTIME_MPI,
    LULL_RUNTIME_OPENMP,
    LULL_RUNTIME_BLAS,
    LULL_RUNTIME_COUNT
};

/* The name of OpenMP or BLAS in traces and in advice. */
static inline const char *lull_team_name(enum lull_runtime runtime)
{
    return runtime == LULL_RUNTIME_BLAS ? "BLAS" : "OpenMP";
}

/*
 * In the calls below, `library` is the name of the one that was found, for the statistics. A
 * process may find several.
 */

/* Loads the settings. Returns whether they are valid and allow lull to take over that runtime. */
bool lull_preload_may_activate(enum lull_runtime runtime, const char *library);

/* Attaches the host's eventcount and occupancy table and, if they are wanted, the statistics. */
void lull_preload_activate(const char *library);

/* Records that the library runs without lull because the user has set `variable`. */
void lull_preload_leave_alone(const char *library, const char *variable);

/* Records why the library runs without lull. With LULL_MPI_REQUIRE it prints that and exits. */
void lull_preload_fall_back_quietly(const char *cause, const char *detail);

/* The same, but without --stats it also prints the reason, once for each job on a host. */
void lull_preload_fall_back(const char *cause, const char *detail);

/* Adds a line of advice to the statistics, which must have been attached. */
void lull_preload_advise(const char *text);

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
