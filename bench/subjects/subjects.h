/* The subjects that are built into the tool. Each plays all the parties of its process. */
#ifndef LULL_BENCH_SUBJECTS_H
#define LULL_BENCH_SUBJECTS_H

#include <stdbool.h>

/* Runs the subject that `kind=` names among the arguments. */
int subjects_serve(int argc, char **argv);

/* Ends the process with lull's sentence if `result` is an error. */
void subjects_check(int result);

/* A batch of lull_progress() calls on `engine`. */
void subjects_idle_passes(void *engine, bool last);

/* The fixed policies, which `policy=` chooses from. */
void serve_fixed_flags(void);
void serve_fixed_barrier(void);

void serve_pthread_barrier(void);
void serve_events(void);
void serve_polling(void);
void serve_stream(void);
void serve_barrier(void);
void serve_job_messages(void);
void serve_job_passes(void);
void serve_job_at_rest(void);
void serve_job_collectives(void);
void serve_job_copies(void);
void serve_plain_copies(void);
void serve_job_accesses(void);
void serve_job_requests(void);
void serve_futex_requests(void);
void serve_engine_passes(void);
void serve_clock(void);
void serve_traced_events(void);
void serve_traced_job_messages(void);
void serve_world_stops(void);
void serve_mutator_loop(void);
void serve_pool(void);

#endif
