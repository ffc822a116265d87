/* The cases of the `wait` and `barrier` suites that have work between the waits. */
#ifndef LULL_BENCH_SUITES_PATTERNS_H
#define LULL_BENCH_SUITES_PATTERNS_H

void patterns_run_waits(void);
void patterns_run_barriers(void);

#endif
