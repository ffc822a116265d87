/* Each part's whole life, through the public API alone: set it up, see it work, take it down. */
#ifndef LULL_TESTS_FAULTS_USES_H
#define LULL_TESTS_FAULTS_USES_H

#include <lull/job.h>
#include <lull/lull.h>

void use_event(void);
void use_barrier(void);
void use_engine(void);
void use_world(void);
void use_pool(void);
void use_job(void);
void use_everything(void);

/* Has each rank send to the next and add to its segment. Returns the first error, and leaves. */
int use_joined_job(lull_job *job);
extern const lull_job_options used_job_options;

/*
 * A set-up call. It is made again if it was refused, which it may be only for a fault that was
 * injected: faults/inject.c or faults/plain.c says.
 */
#define ATTEMPT(call)                                                                              \
    do {                                                                                           \
        attempt_begin();                                                                           \
    } while (attempt_was_refused((call), #call))

void attempt_begin(void);
bool attempt_was_refused(int result, const char *call);

#endif
