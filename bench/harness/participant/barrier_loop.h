/*
 * The barrier benchmark, over any barrier among the threads of one process. A round is `work` steps
 * of work, at random up to twice that with `uneven=1`, and then the barrier. Party 0 leads.
 */
#ifndef LULL_BENCH_MEET_H
#define LULL_BENCH_MEET_H

#include "harness/participant/participant.h"

/* Call it before the threads start. */
void meet_prepare(void);

void meet_serve(unsigned index, void (*wait)(unsigned index));

#endif
