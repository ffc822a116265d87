/*
 * Counts the system calls that lull makes to wait and to wake, and lets a test step in before one.
 * A test that includes this links lull-test-kernel.
 */
#ifndef LULL_TESTS_SUPPORT_KERNEL_H
#define LULL_TESTS_SUPPORT_KERNEL_H

#include "support/support.h"

enum test_call {
    TEST_CALL_FUTEX_WAIT,
    TEST_CALL_FUTEX_WAKE,
    TEST_CALL_YIELD,
    TEST_CALL_MEMBARRIER,
    TEST_CALL_EVENTFD_WRITE, /* a write to an eventfd */
    TEST_CALL_EPOLL,         /* a wait, even one that cannot block */
    TEST_CALL_OTHER,
    TEST_CALL_KINDS
};

/* The calling thread's. */
extern _Thread_local unsigned test_calls[TEST_CALL_KINDS];
unsigned test_all_calls(void);

/* Optional: runs before each of the calling thread's calls. */
extern _Thread_local void (*test_before_call)(enum test_call call);

/* While it is set, membarrier fails as it does under a seccomp filter. */
extern atomic_bool test_refuse_membarrier;

#endif
