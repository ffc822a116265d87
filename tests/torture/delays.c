/*
 * Decides the delays. In each epoch the seed picks some of the places, and a picked place is
 * delayed less and less often as it is passed, so a rare path gets as many delays as a spin loop.
 */
#include "torture/part.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void torture_delay(const char *file, unsigned line);

enum {
    /* A place that has been passed this often in an epoch is delayed half the time. */
    HALVING_PASSES = 4,
    /* Each epoch picks one place in 2, 4, and so on, up to 2 to this power. */
    SPARSEST = 6
};

static _Thread_local uint64_t random_state;

static void delay(void)
{
    uint64_t kind = test_below(&random_state, 100);
    if (kind < 35) {
        for (uint64_t turns = test_below(&random_state, 3000); turns > 0; turns--) {
            atomic_signal_fence(memory_order_seq_cst);
        }
    } else if (kind < 50) {
        sched_yield();
    } else {
        /* The long ones outlast a waiter's spin. ThreadSanitizer would take nanosleep for a wait.
         */
        uint64_t most = kind < 97 ? 100 * TEST_US : 2 * TEST_MS;
        struct timespec pause = {.tv_nsec = (long)test_below(&random_state, most)};
        syscall(SYS_nanosleep, &pause, NULL);
    }
}

/* The counts are loaded and stored, since an atomic add would be a fence that lull lacks. */
void torture_delay(const char *file, unsigned line)
{
    if (board == NULL) {
        return;
    }
    uint64_t place = ((uintptr_t)file - (uintptr_t) "") * 1009 + line;
    place = test_random(&place);
    uint64_t epoch = atomic_load_explicit(&board->epoch, memory_order_relaxed);
    uint64_t pick = place ^ epoch;
    if (test_below(&pick, UINT64_C(2) << (epoch % SPARSEST)) != 0) {
        return;
    }
    struct place *counts = &board->places[place % MOST_PLACES];
    unsigned passes = atomic_load_explicit(&counts->passes, memory_order_relaxed);
    atomic_store_explicit(&counts->passes, passes + 1, memory_order_relaxed);
    if (random_state == 0) {
        random_state = pick;
    }
    if (test_below(&random_state, HALVING_PASSES + passes) < HALVING_PASSES) {
        unsigned delays = atomic_load_explicit(&counts->delays, memory_order_relaxed);
        atomic_store_explicit(&counts->delays, delays + 1, memory_order_relaxed);
        int saved_errno = errno;
        delay();
        errno = saved_errno;
    }
}
