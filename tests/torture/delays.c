/*
 * Decides where and how long to delay. In each epoch the seed selects some of the call sites. A
 * selected site is delayed less often the more often it is hit, so a rare path gets about as many
 * delays as a spin loop.
 */
#include "torture/part.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void torture_delay(const char *file, unsigned line);

enum {
    /* A site that has been hit this often in an epoch is delayed half the time. */
    HALVING_HITS = 4,
    /* An epoch selects one site in 2^k, for some k from 1 to this. */
    MAX_SPARSITY = 6
};

static _Thread_local uint64_t random_state;

static void delay(void)
{
    uint64_t kind = test_below(&random_state, 100);
    if (kind < 35) {
        for (uint64_t iterations = test_below(&random_state, 3000); iterations > 0; iterations--) {
            atomic_signal_fence(memory_order_seq_cst);
        }
    } else if (kind < 50) {
        sched_yield();
    } else {
        /*
         * The long sleeps outlast a waiter's spin. The raw system call keeps TSan from treating the
         * sleep as synchronisation.
         */
        uint64_t max = kind < 97 ? 100 * TEST_US : 2 * TEST_MS;
        struct timespec pause = {.tv_nsec = (long)test_below(&random_state, max)};
        syscall(SYS_nanosleep, &pause, NULL);
    }
}

/*
 * The counts use a load and a store, because an atomic add would add a fence and could hide a bug.
 */
void torture_delay(const char *file, unsigned line)
{
    if (shared_state == NULL) {
        return;
    }
    uint64_t site = ((uintptr_t)file - (uintptr_t) "") * 1009 + line;
    site = test_random(&site);
    uint64_t epoch = atomic_load_explicit(&shared_state->epoch, memory_order_relaxed);
    uint64_t pick = site ^ epoch;
    if (test_below(&pick, UINT64_C(2) << (epoch % MAX_SPARSITY)) != 0) {
        return;
    }
    struct site *counts = &shared_state->sites[site % MAX_SITES];
    unsigned hits = atomic_load_explicit(&counts->hits, memory_order_relaxed);
    atomic_store_explicit(&counts->hits, hits + 1, memory_order_relaxed);
    if (random_state == 0) {
        random_state = pick;
    }
    if (test_below(&random_state, HALVING_HITS + hits) < HALVING_HITS) {
        unsigned delays = atomic_load_explicit(&counts->delays, memory_order_relaxed);
        atomic_store_explicit(&counts->delays, delays + 1, memory_order_relaxed);
        int saved_errno = errno;
        delay();
        errno = saved_errno;
    }
}
