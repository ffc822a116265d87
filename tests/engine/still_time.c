#include "engine/still_time.h"

#include "engine/engine.h"
#include "sys/futex.h"

#include <sys/timerfd.h>

#define LOOK_NS (100 * TEST_US)

static _Atomic uint64_t still_now = 1000000000 * TEST_SECOND;
static _Atomic uint64_t last_alarm;

/* When each thread's nap ends. */
static _Atomic uint64_t nap_ends[64];
static atomic_uint threads;
static _Thread_local _Atomic uint64_t *own_nap_end;

unsigned still_nappers(void)
{
    unsigned count = 0;
    for (size_t index = 0; index < TEST_COUNT(nap_ends); index++) {
        count += atomic_load(&nap_ends[index]) > atomic_load(&still_now);
    }
    return count;
}

void still_advance(uint64_t ns)
{
    atomic_fetch_add(&still_now, ns);
}

void still_await_alarm(uint64_t least, uint64_t most)
{
    for (;;) {
        uint64_t span = atomic_load(&last_alarm) - atomic_load(&still_now);
        if (span >= least && span <= most) {
            return;
        }
        test_sleep(LOOK_NS);
    }
}

TEST_WRAP(uint64_t, lull_now, (void))
{
    return atomic_load(&still_now);
}

TEST_WRAP(int, timerfd_settime,
          (int fd, int flags, const struct itimerspec *setting, struct itimerspec *old))
{
    static const struct itimerspec at_once = {.it_value.tv_nsec = 1};
    uint64_t time =
        (uint64_t)setting->it_value.tv_sec * TEST_SECOND + (uint64_t)setting->it_value.tv_nsec;
    atomic_store(&last_alarm, time);
    return TEST_REAL(timerfd_settime)(fd, flags,
                                      time > atomic_load(&still_now) ? setting : &at_once, old);
}

/* With the fallback clock, a pass would take its real ticks for the time. */
TEST_WRAP(bool, lull_clock_uses_counter, (void))
{
    return true;
}

/* The real one would measure the counter against a clock that stands still. */
TEST_WRAP(uint64_t, lull_ns_to_ticks, (uint64_t ns))
{
    return ns;
}

TEST_WRAP(void, lull_futex_wait,
          (_Atomic uint32_t *word, uint32_t expected, bool shared, uint64_t deadline,
           bool punctual))
{
    if (deadline == LULL_FOREVER) {
        TEST_REAL(lull_futex_wait)(word, expected, shared, deadline, punctual);
    } else if (word != &engine->nappers.word) {
        test_sleep(LOOK_NS);
    } else {
        if (own_nap_end == NULL) {
            own_nap_end = &nap_ends[atomic_fetch_add(&threads, 1) % TEST_COUNT(nap_ends)];
        }
        atomic_store(own_nap_end, deadline);
        while (atomic_load(word) == expected && atomic_load(&still_now) < deadline) {
            test_sleep(LOOK_NS);
        }
        atomic_store(own_nap_end, 0);
    }
}
