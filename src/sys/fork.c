/* Counts forks with a pthread_atfork() handler. */
#include "sys/fork.h"

#include "sys/scheduler.h"

#include <pthread.h>
#include <stdatomic.h>

unsigned lull_fork_count;

static void count_fork(void)
{
    lull_fork_count++;
    lull_scheduler_cached_self = 0;
}

/* The next call retries a failure. If threads race here, forks count twice, which is harmless. */
bool lull_fork_count_start(void)
{
    static atomic_bool is_registered;
    if (!atomic_load(&is_registered) && pthread_atfork(NULL, NULL, count_fork) == 0) {
        atomic_store(&is_registered, true);
    }
    return atomic_load(&is_registered);
}

/*
 * A forked child runs its handlers in the order of their registration, and the program's own
 * handlers may call lull. So this handler is registered as early as possible.
 */
__attribute__((constructor)) static void register_at_load(void)
{
    lull_fork_count_start();
}
