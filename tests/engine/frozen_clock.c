/* The wrappers that freeze the clock, and that keep track of the sleeps that depend on it. */
#include "engine/frozen_clock.h"

#include "engine/types.h"
#include "sys/futex.h"

#include <sys/timerfd.h>

#define POLL_NS (100 * TEST_US)

static _Atomic uint64_t frozen_now = 1000000000 * TEST_SECOND;
static _Atomic uint64_t last_timeout;

/* When each thread's sleep on standby, or its deferral, ends. */
static _Atomic uint64_t standby_ends[64];
static atomic_uint threads;
static _Thread_local _Atomic uint64_t *own_standby_end;

unsigned frozen_standby_count(void)
{
    unsigned count = 0;
    for (size_t index = 0; index < TEST_COUNT(standby_ends); index++) {
        count += atomic_load(&standby_ends[index]) > atomic_load(&frozen_now);
    }
    return count;
}

void frozen_advance(uint64_t ns)
{
    atomic_fetch_add(&frozen_now, ns);
}

void frozen_await_timeout(uint64_t least, uint64_t most)
{
    for (;;) {
        uint64_t span = atomic_load(&last_timeout) - atomic_load(&frozen_now);
        if (span >= least && span <= most) {
            return;
        }
        test_sleep(POLL_NS);
    }
}

TEST_WRAP(uint64_t, lull_now, (void))
{
    return atomic_load(&frozen_now);
}

TEST_WRAP(int, timerfd_settime,
          (int fd, int flags, const struct itimerspec *setting, struct itimerspec *old))
{
    static const struct itimerspec at_once = {.it_value.tv_nsec = 1};
    uint64_t time =
        (uint64_t)setting->it_value.tv_sec * TEST_SECOND + (uint64_t)setting->it_value.tv_nsec;
    int result = TEST_REAL(timerfd_settime)(
        fd, flags, time > atomic_load(&frozen_now) ? setting : &at_once, old);
    /* This comes second, so that the call above cannot undo frozen_expire_timeout(). */
    atomic_store(&last_timeout, time);
    return result;
}

void frozen_expire_timeout(void)
{
    static const struct itimerspec at_once = {.it_value.tv_nsec = 1};
    frozen_await_timeout(1, TEST_SECOND);
    atomic_store(&frozen_now, atomic_load(&last_timeout));
    CHECK(TEST_REAL(timerfd_settime)(engine->timer_fd, TFD_TIMER_ABSTIME, &at_once, NULL) == 0);
}

/* With the fallback clock, a pass would use the real ticks as the current time. */
TEST_WRAP(bool, lull_clock_uses_counter, (void))
{
    return true;
}

/* The real function would calibrate the counter against the frozen clock. */
TEST_WRAP(uint64_t, lull_ns_to_ticks, (uint64_t ns))
{
    return ns;
}

TEST_WRAP(bool, lull_futex_wait,
          (const _Atomic uint32_t *word, uint32_t expected, bool shared, uint64_t deadline,
           bool punctual))
{
    if (deadline == LULL_FOREVER) {
        return TEST_REAL(lull_futex_wait)(word, expected, shared, deadline, punctual);
    }
    if (word != &engine->standby.word && word != &engine->deferral.eventcount.word) {
        test_sleep(POLL_NS);
    } else {
        if (own_standby_end == NULL) {
            own_standby_end =
                &standby_ends[atomic_fetch_add(&threads, 1) % TEST_COUNT(standby_ends)];
        }
        atomic_store(own_standby_end, deadline);
        while (atomic_load(word) == expected && atomic_load(&frozen_now) < deadline) {
            test_sleep(POLL_NS);
        }
        atomic_store(own_standby_end, 0);
    }
    return false;
}
