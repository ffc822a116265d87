/* The suites' entry points. Each builds its cases one by one, and passes them to run_case(). */
#ifndef LULL_BENCH_SUITES_SUITES_H
#define LULL_BENCH_SUITES_SUITES_H

#include "harness/run.h"

void suite_pingpong(void);
void suite_wait(void);
void suite_barrier(void);
void suite_lock(void);
void suite_job(void);
void suite_change(void);
void suite_quota(void);
void suite_poll(void);
void suite_clock(void);
void suite_progress(void);
void suite_scale(void);
void suite_latency(void);
void suite_rate(void);
void suite_bandwidth(void);
void suite_collectives(void);
void suite_segment(void);
void suite_network(void);
void suite_adapters(void);
void suite_contend(void);
void suite_safepoint(void);
void suite_trace(void);
void suite_pool(void);
void suite_mpi(void);
void suite_openmp(void);
void suite_harm(void);

#endif
