/*
 * Controls a subject's process whose threads belong to an OpenMP or BLAS runtime. Those threads do
 * not talk to the harness, and may spin for minutes after a trial. So the harness finds them in
 * /proc, places them itself, and stops the process while other subjects are timed.
 */
#ifndef LULL_BENCH_HARNESS_TEAM_H
#define LULL_BENCH_HARNESS_TEAM_H

#include <stdint.h>
#include <sys/types.h>

/*
 * Pins the main thread to CPU number `first`, and the other threads of each team of `size` to the
 * CPUs that follow. With a size below 2 it pins only the main thread.
 */
void team_distribute(pid_t process, unsigned size, unsigned first);

/* Lets every thread of the process run on all the CPUs. */
void team_unbind(pid_t process);

/*
 * Returns once no thread of the process is runnable. It stops the process with SIGSTOP unless all
 * of them are asleep by `deadline`.
 */
void team_suspend(pid_t process, uint64_t deadline);

/* Continues the process if team_suspend() stopped it. */
void team_resume(pid_t process);

#endif
