/*
 * Runs two parallel regions, and between them waits until the workers sleep. With an argument, it
 * stops there for a debugger. With WITH_LIBLULL, it also uses a liblull of its own.
 */
#include "common.h"

#ifdef WITH_LIBLULL
#include <lull/lull.h>
#endif

#include <signal.h>
#include <stdio.h>

static int count_team(void)
{
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads;
}

int main(int argc, char **argv)
{
    (void)argv;
#ifdef WITH_LIBLULL
    lull_event event;
    require(lull_event_init(&event, 0) == 0, "lull_event_init");
#endif
    int threads = count_team();
    await_sleeping_threads();
    if (argc > 1) {
        (void)raise(SIGTRAP);
    }
    printf("%d and %d threads\ndone\n", threads, count_team());
    return 0;
}
