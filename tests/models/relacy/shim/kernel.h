/* What the sources call in place of libc. CMakeLists.txt renames each `name` to `shim_name`. */
#ifndef LULL_TESTS_KERNEL_H
#define LULL_TESTS_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

/* Before each run. */
void kernel_reset(void);

/* For the rest of the run, as a seccomp filter would. */
void kernel_refuse_membarrier(void);

/* Each reading is a nanosecond later, and a sleep that times out moves it to its deadline. */
uint64_t kernel_now(void);

/* As poll(2) on an epoll set, which takes nothing from it. */
void kernel_await(int set, int timeout_ms);

/* Empties an eventfd, as reading it would. */
void kernel_drain(int fd);

#endif
