/* The cases of the `harm` suite for libgomp, libomp and OpenBLAS. */
#ifndef LULL_BENCH_SUITES_HARM_THREADS_H
#define LULL_BENCH_SUITES_HARM_THREADS_H

void harm_threads_run_cases(void);

#endif
