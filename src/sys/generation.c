#include "sys/generation.h"

#include <pthread.h>

unsigned lull_generation;

static int registration_error;

static void advance(void)
{
    lull_generation++;
}

static void register_handler(void)
{
    registration_error = pthread_atfork(NULL, NULL, advance);
}

bool lull_generation_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handler);
    return registration_error == 0;
}
