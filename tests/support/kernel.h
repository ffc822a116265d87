/*
 * Counts the system calls that lull makes to wait and to wake, and lets a test run code before
 * each. A test that includes this must link lull-test-kernel.
 */
#ifndef LULL_TESTS_SUPPORT_KERNEL_H
#define LULL_TESTS_SUPPORT_KERNEL_H

#include "support/support.h"

enum test_call {
    TEST_CALL_FUTEX_WAIT,
    TEST_CALL_FUTEX_WAKE,
    TEST_CALL_YIELD,
    TEST_CALL_MEMBARRIER,
    TEST_CALL_EVENTFD_WRITE,
    TEST_CALL_EPOLL, /* epoll_wait(), even with a timeout of 0 */
    TEST_CALL_OTHER,
    TEST_CALL_KINDS
};

/* The number of calls of each kind that the calling thread has made, and their sum. */
extern _Thread_local unsigned test_calls[TEST_CALL_KINDS];
unsigned test_all_calls(void);

/* If it is set, it runs before each of the calling thread's calls. */
extern _Thread_local void (*test_before_call)(enum test_call call);

/* While it is set, membarrier fails as it does under a seccomp filter. */
extern atomic_bool test_refuse_membarrier;

#endif
