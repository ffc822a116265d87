/* What a process does once it has found a runtime: it takes over the waiting, or steps aside. */
#ifndef LULL_PRELOAD_ENGAGE_H
#define LULL_PRELOAD_ENGAGE_H

#include "wait/eventcount.h"

/* Where the user's processes on this host sleep. Until it has engaged, one of its own. */
extern __attribute__((visibility("hidden"))) struct lull_eventcount *lull_host_eventcount;

/* Whether waits are to be measured, for the statistics. */
extern __attribute__((visibility("hidden"))) bool lull_preload_measures;

/* Joins the host's shared state and the statistics. `runtime` names what it has found. */
void lull_preload_engage(const char *runtime);

/* Says why the program runs without lull, once for the job on this host; or exits if required. */
void lull_preload_step_aside(const char *cause, const char *detail);

/* Says that a part of lull is missing, and what follows; or exits if required. */
void lull_preload_warn(const char *cause, const char *detail, const char *outcome);

/* The job is about to be killed, so this may be the last chance to print the statistics. */
void lull_preload_before_abort(void);

#endif
