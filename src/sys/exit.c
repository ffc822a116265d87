/* Thread-exit hooks, built on the destructors of pthread keys. */
#include "sys/exit.h"

#include "sys/error.h"

#include <pthread.h>

/*
 * Creates the hook's key. This takes no lock, because a fork could leave one held. It does not use
 * pthread_once() either, because a failure could then never be retried.
 */
static int create_key(struct lull_exit_hook *hook)
{
    pthread_key_t key = 0;
    unsigned none = 0;
    int error = pthread_key_create(&key, hook->run);
    if (error == 0 && !atomic_compare_exchange_strong(&hook->key, &none, key + 1)) {
        pthread_key_delete(key);
    }
    return error;
}

int lull_exit_hook_set(struct lull_exit_hook *hook)
{
    int error = atomic_load(&hook->key) == 0 ? create_key(hook) : 0;
    errno = error != 0 ? error : pthread_setspecific(atomic_load(&hook->key) - 1, hook);
    return errno == 0 ? 0 : lull_fail_errno("register a hook for the thread's exit");
}

void lull_exit_hook_clear(struct lull_exit_hook *hook)
{
    pthread_setspecific(atomic_load(&hook->key) - 1, NULL);
}
