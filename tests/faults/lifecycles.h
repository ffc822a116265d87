/*
 * Each function takes one part through its life cycle, using only the public API: it creates the
 * objects, checks that they work, and destroys them.
 */
#ifndef LULL_TESTS_FAULTS_LIFECYCLES_H
#define LULL_TESTS_FAULTS_LIFECYCLES_H

#include <lull/job.h>
#include <lull/lull.h>

void use_event(void);
void use_barrier(void);
void use_engine(void);
void use_world(void);
void use_pool(void);
void use_job(void);
void use_everything(void);

/*
 * Each rank sends to the next and adds to its segment, and then leaves the job. Returns the first
 * error.
 */
int use_joined_job(lull_job *job);
extern const lull_job_options test_job_options;

/*
 * Makes a set-up call, and repeats it if it was refused. Only an injected fault may cause a
 * refusal. A program links either inject.c or no_injection.c for the two functions below.
 */
#define ATTEMPT(call)                                                                              \
    do {                                                                                           \
        attempt_begin();                                                                           \
    } while (attempt_was_refused((call), #call))

void attempt_begin(void);
bool attempt_was_refused(int result, const char *call);

#endif
