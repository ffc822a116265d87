#include "sys/membarrier.h"

#include "sys/futex.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * A seccomp filter can arrive while other threads rely on membarrier. Those that have just skipped
 * their fence cannot be reached any more, so the changeover waits for their stores to drain. That
 * takes a CPU microseconds at most, and at the latest its next interrupt does it.
 */
#define CHANGEOVER_NS (20 * LULL_MS)

LULL_OWN_LINE atomic_bool lull_membarrier_refused;
static atomic_bool relied_on;
static atomic_bool changed_over;

static bool try_membarrier(int command)
{
    if (atomic_load(&changed_over)) {
        return false;
    }
    if (!atomic_load(&lull_membarrier_refused) && syscall(SYS_membarrier, command, 0, 0) == 0) {
        return true;
    }
    atomic_store(&lull_membarrier_refused, true);
    if (atomic_load(&relied_on)) {
        struct timespec until = lull_timespec(lull_read_clock(CLOCK_MONOTONIC) + CHANGEOVER_NS);
        /* The caller may be in the middle of a protocol. */
        int cancel_state = 0;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
        }
        pthread_setcancelstate(cancel_state, NULL);
    }
    atomic_store(&changed_over, true);
    return false;
}

void lull_membarrier_register(void)
{
    if (try_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {
        atomic_store(&relied_on, true);
    }
}

void lull_fence_heavy(void)
{
    lull_fence();
    try_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}
