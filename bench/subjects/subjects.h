/*
 * The entry points of the subjects that are built into lull-bench. Each runs all the participants
 * of its process, and returns when the harness sends "quit".
 */
#ifndef LULL_BENCH_SUBJECTS_SUBJECTS_H
#define LULL_BENCH_SUBJECTS_SUBJECTS_H

#include <stdbool.h>

/* Calls lull_progress() on `engine` LEADER_BATCH_SIZE times. It is a leader_round_fn. */
void subjects_idle_passes(void *engine, bool last);

void serve_fixed_flags(void);
void serve_fixed_rings(void);
void serve_fixed_patterns(void);
void serve_fixed_barrier(void);
void serve_pthread_barrier(void);
void serve_events(void);
void serve_event_patterns(void);
void serve_word_patterns(void);
void serve_polling(void);
void serve_stream(void);
void serve_barrier(void);
void serve_lull_lock(void);
void serve_glibc_lock(void);
void serve_spinlock(void);
void serve_job_messages(void);
void serve_job_passes(void);
void serve_job_idle(void);
void serve_job_collectives(void);
void serve_job_signals(void);
void serve_job_copies(void);
void serve_plain_copies(void);
void serve_job_accesses(void);
void serve_job_requests(void);
void serve_futex_requests(void);
void serve_engine_passes(void);
void serve_engine_waiters(void);
void serve_growth(void);
void serve_clock(void);
void serve_traced_events(void);
void serve_traced_job_messages(void);
void serve_world_stops(void);
void serve_mutator_loop(void);
void serve_pool(void);

#endif
