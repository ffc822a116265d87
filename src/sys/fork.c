#include "sys/fork.h"

#include <pthread.h>
#include <stdatomic.h>

unsigned lull_fork_count;

static void advance(void)
{
    lull_fork_count++;
}

/* A failure is tried again next time. Threads that race here only make a fork count twice. */
bool lull_fork_count_start(void)
{
    static atomic_bool is_watching;
    if (!atomic_load(&is_watching) && pthread_atfork(NULL, NULL, advance) == 0) {
        atomic_store(&is_watching, true);
    }
    return atomic_load(&is_watching);
}

/* A child runs its handlers in order of registration, and the program's own may call lull. */
__attribute__((constructor)) static void watch_forks(void)
{
    lull_fork_count_start();
}
