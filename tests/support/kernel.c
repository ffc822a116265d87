/* Wrappers that count the system calls; see support/kernel.h. */
#include "support/kernel.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

_Thread_local unsigned test_calls[TEST_CALL_KINDS];
_Thread_local void (*test_before_call)(enum test_call call);
atomic_bool test_refuse_membarrier;

unsigned test_all_calls(void)
{
    unsigned sum = 0;
    for (int call = 0; call < TEST_CALL_KINDS; call++) {
        sum += test_calls[call];
    }
    return sum;
}

static void record_call(enum test_call call)
{
    test_calls[call]++;
    if (test_before_call != NULL) {
        test_before_call(call);
    }
}

/* As syscall() itself does, this takes six words whatever the caller passed. */
TEST_WRAP(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    if (number == SYS_futex) {
        record_call((b & FUTEX_CMD_MASK & INT32_MAX) == FUTEX_WAKE ? TEST_CALL_FUTEX_WAKE
                                                                   : TEST_CALL_FUTEX_WAIT);
    } else {
        record_call(number == SYS_membarrier ? TEST_CALL_MEMBARRIER : TEST_CALL_OTHER);
    }
    if (number == SYS_membarrier &&
        atomic_load_explicit(&test_refuse_membarrier, memory_order_relaxed)) {
        errno = EPERM;
        return -1;
    }
    return TEST_REAL(syscall)(number, a, b, c, d, e, f);
}

TEST_WRAP(int, sched_yield, (void))
{
    record_call(TEST_CALL_YIELD);
    return TEST_REAL(sched_yield)();
}

TEST_WRAP(int, eventfd_write, (int fd, eventfd_t value))
{
    record_call(TEST_CALL_EVENTFD_WRITE);
    return TEST_REAL(eventfd_write)(fd, value);
}

TEST_WRAP(int, epoll_wait, (int fd, struct epoll_event *events, int count, int timeout_ms))
{
    record_call(TEST_CALL_EPOLL);
    return TEST_REAL(epoll_wait)(fd, events, count, timeout_ms);
}
