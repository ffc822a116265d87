/* The heavy half of the asymmetric fence, and the fallback for when the kernel refuses it. */
#include "sys/membarrier.h"

#include "sys/nanoseconds.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * A seccomp filter can be installed while other threads rely on membarrier. A thread that has just
 * skipped its fence can then no longer be interrupted, so the switch to ordinary fences waits this
 * long for that thread's stores to become visible. That normally takes microseconds, and at the
 * latest it happens at the CPU's next interrupt.
 */
#define FALLBACK_DELAY_NS (20 * LULL_MS)

LULL_OWN_LINE atomic_bool lull_membarrier_refused;
static atomic_bool was_registered;
static atomic_bool fallback_complete;

static bool try_membarrier(int command)
{
    if (atomic_load(&fallback_complete)) {
        return false;
    }
    if (!atomic_load(&lull_membarrier_refused) && syscall(SYS_membarrier, command, 0, 0) == 0) {
        return true;
    }
    atomic_store(&lull_membarrier_refused, true);
    if (atomic_load(&was_registered)) {
        struct timespec until = lull_timespec(lull_read_clock(CLOCK_MONOTONIC) + FALLBACK_DELAY_NS);
        /* The sleep is a cancellation point, and the caller may be in the middle of a protocol. */
        int cancel_state = 0;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
        }
        pthread_setcancelstate(cancel_state, NULL);
    }
    atomic_store(&fallback_complete, true);
    return false;
}

void lull_membarrier_register(void)
{
    if (try_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {
        atomic_store(&was_registered, true);
    }
}

void lull_fence_heavy(void)
{
    lull_fence();
    try_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}
