/* Ranks on one host, which need only their job's name, their number and the size. */
#include "job/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* exit() has ASan look for leaks, which is too slow to do hundreds of times. */
enum {
    MOST_RANKS_CHECKED_FOR_LEAKS = 8
};

struct start {
    char name[64];
    int rank;
    int ranks;
    void (*run)(int rank);
};

static void set_number(const char *name, int value)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%d", value);
    test_setenv(name, text);
}

static void become_rank(void *arg)
{
    const struct start *start = arg;
    test_setenv("LULL_JOB", start->name);
    set_number("LULL_RANK", start->rank);
    set_number("LULL_SIZE", start->ranks);
    start->run(start->rank);
    if (start->ranks <= MOST_RANKS_CHECKED_FOR_LEAKS) {
        exit(0);
    }
}

void launch(int ranks, void (*run)(int rank))
{
    struct start start = {.ranks = ranks, .run = run};
    (void)snprintf(start.name, sizeof start.name, "test-%d-%llx", getpid(),
                   (unsigned long long)lull_now());
    for (; start.rank < ranks; start.rank++) {
        test_fork(become_rank, &start);
    }
    /* In the order in which they end, since the others may wait for ever for one that has failed.
     */
    for (int ended = 0; ended < ranks; ended++) {
        test_reap(-1);
    }
}
