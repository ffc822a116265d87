/* A thread's sleep hook. See sleep_hook.h. */
#include "wait/sleep_hook.h"

#include <stddef.h>

LULL_THREAD_LOCAL void (*lull_sleep_hook)(lull_sleep_fn sleep, lull_sleep_fn pass_on, void *arg);

void lull_sleep_through_hook(lull_sleep_fn sleep, lull_sleep_fn pass_on, void *arg)
{
    if (lull_sleep_hook != NULL) {
        lull_sleep_hook(sleep, pass_on, arg);
    } else {
        sleep(arg);
    }
}

static void do_nothing(void *unused)
{
    (void)unused;
}

void lull_sleep_hook_poll(void)
{
    lull_sleep_through_hook(do_nothing, NULL, NULL);
}

static void join(void *thread)
{
    pthread_join(*(pthread_t *)thread, NULL);
}

void lull_sleep_join(pthread_t thread)
{
    lull_sleep_through_hook(join, NULL, &thread);
}
