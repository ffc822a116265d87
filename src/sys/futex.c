/* The futex system calls. */
#include "sys/futex.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int operation(int command, bool shared)
{
    return shared ? command : command | FUTEX_PRIVATE_FLAG;
}

bool lull_futex_wait(const _Atomic uint32_t *word, uint32_t expected, bool shared,
                     uint64_t deadline, bool precise)
{
    int saved_errno = errno;
    /* glibc's prctl() returns an int, which would truncate a slack of several seconds. */
    long slack = precise ? syscall(SYS_prctl, PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L) : 0;
    if (slack > 1) {
        prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    }
    /* Unlike FUTEX_WAIT, this form takes an absolute time on CLOCK_MONOTONIC. */
    struct timespec until = lull_timespec(deadline);
    long result = syscall(SYS_futex, word, operation(FUTEX_WAIT_BITSET, shared), expected,
                          deadline == UINT64_MAX ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    if (slack > 1) {
        prctl(PR_SET_TIMERSLACK, (unsigned long)slack, 0UL, 0UL, 0UL);
    }
    errno = saved_errno;
    return result == 0;
}

bool lull_futex_wake(const _Atomic uint32_t *word, int count, bool shared)
{
    int saved_errno = errno;
    long woken = syscall(SYS_futex, word, operation(FUTEX_WAKE, shared), count, NULL, NULL, 0);
    errno = saved_errno;
    return woken > 0;
}
