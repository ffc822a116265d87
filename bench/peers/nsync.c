/* nsync's mutex and condition variable. */
#include "harness/participant/lock_loop.h"

#include <nsync.h>

static void lock(void *mutex)
{
    nsync_mu_lock(mutex);
}

static void unlock(void *mutex)
{
    nsync_mu_unlock(mutex);
}

static void wait_for_signal(void *cond, void *mutex)
{
    nsync_cv_wait(cond, mutex);
}

static void wake_one(void *cond)
{
    nsync_cv_signal(cond);
}

static void wake_all(void *cond)
{
    nsync_cv_broadcast(cond);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    lock_loop_serve(
        &(struct lock_operations){NULL, lock, unlock, wait_for_signal, wake_one, wake_all});
    return 0;
}
