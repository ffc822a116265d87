/* The tortured process: a thread for each part. */
#include "torture/part.h"

#include <string.h>

struct board *board;

const struct part parts[PARTS] = {
    {"events", events_round},     {"barrier", barrier_round}, {"engine", engine_round},
    {"adapters", adapters_round}, {"safepoint", world_round}, {"pool", pool_round},
    {"job", job_round},
};

void await_count(const atomic_uint *value, unsigned least, void (*meanwhile)(void))
{
    /* Spinning first lets the next step meet threads that are still on their way to sleep. */
    enum {
        SPINS = 500
    };
    uint64_t pause = 10 * TEST_US;
    for (unsigned looks = 0; atomic_load_explicit(value, memory_order_acquire) < least; looks++) {
        if (looks > SPINS) {
            if (meanwhile != NULL) {
                meanwhile();
            }
            test_sleep(pause);
            pause += pause < 50 * TEST_MS ? pause / 4 : 0;
        }
    }
}

uint64_t some_deadline(uint64_t *random)
{
    return one_in(random, 8) ? lull_now() + test_below(random, 300 * TEST_US) : LULL_FOREVER;
}

static void run_beside(const struct torture *options)
{
    do {
        options->beside();
    } while (!atomic_load(&board->is_over));
}

static void run_part(void *arg, unsigned index)
{
    const struct torture *options = arg;
    const struct part *part = &parts[index];
    if (options->only != NULL && strcmp(options->only, part->name) != 0) {
        return;
    }
    /* The threads that this one starts inherit the name. */
    CHECK(pthread_setname_np(pthread_self(), part->name) == 0);
    uint64_t random = test_seed(index);
    do {
        atomic_fetch_add(&board->marks[index], 1);
        part->round(&random);
        atomic_fetch_add(&board->marks[index], 1);
        while (atomic_load(&board->is_resting) && !atomic_load(&board->is_over)) {
            test_sleep(20 * TEST_MS);
        }
    } while (!atomic_load(&board->is_over));
}

void rank_run(const struct torture *options, int rank)
{
    if (options->prepare != NULL) {
        options->prepare();
    }
    if (rank != 0) {
        job_follow();
        return;
    }
    adapters_open();
    world_open();
    struct test_crew *crew = test_crew_start(PARTS, run_part, (void *)options);
    if (options->beside != NULL) {
        run_beside(options);
    }
    test_crew_join(crew);
    atomic_store(&board->jobs, NO_MORE_JOBS);
    world_close();
    adapters_close();
}
