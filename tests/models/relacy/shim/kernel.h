/*
 * Controls the simulated kernel in kernel.c. Relacy.cmake renames each libc function that is
 * simulated from `name` to `shim_name`.
 */
#ifndef LULL_TESTS_KERNEL_H
#define LULL_TESTS_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

/* Call it before each run. */
void kernel_reset(void);

/* Makes membarrier fail for the rest of the run, as a seccomp filter would. */
void kernel_refuse_membarrier(void);

/* The simulated clock. Each reading adds 1 ns, and a sleep that times out jumps to its deadline. */
uint64_t kernel_now(void);

/* Advances the simulated clock, as a long computation would. */
void kernel_pass_time(uint64_t ns);

/* For the rest of the run, a longer sleep never times out, so it cannot hide a lost wake-up. */
void kernel_ignore_timeouts_over(uint64_t ns);

/* Waits for an epoll set as poll(2) would, without consuming any of its events. */
void kernel_await(int set, int timeout_ms);

/* Empties an eventfd, as reading it would. */
void kernel_drain(int fd);

#endif
