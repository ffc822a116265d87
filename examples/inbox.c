/*
 * A queue in memory as a source: the consumer waits in lull instead of in a loop of its own.
 * docs/guide.md goes through it.
 */
#include <lull/engine.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    LETTERS = 1000,
    PAUSE_EVERY = 100,
    PAUSE_NS = 2000000
};

static struct {
    int letters[LETTERS];
    atomic_int written;
    atomic_int read;
    long sum;
} inbox;

static bool has_mail(void *arg)
{
    (void)arg;
    return atomic_load(&inbox.read) != atomic_load(&inbox.written);
}

static int drain(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    int first = atomic_load(&inbox.read);
    int end = atomic_load(&inbox.written);
    for (int i = first; i < end; i++)
        inbox.sum += inbox.letters[i];
    atomic_store(&inbox.read, end);
    return end - first;
}

static bool is_done(void *arg)
{
    (void)arg;
    return atomic_load(&inbox.read) == LETTERS;
}

static void *produce(void *engine)
{
    for (int i = 0; i < LETTERS; i++) {
        if (i % PAUSE_EVERY == 0)
            lull_sleep_until(lull_now() + PAUSE_NS);
        inbox.letters[i] = i + 1;
        atomic_store(&inbox.written, i + 1);
        lull_engine_notify(engine);
    }
    return NULL;
}

int main(void)
{
    lull_source_options options = {.size = sizeof options,
                                   .name = "inbox",
                                   .poll = drain,
                                   .pending = has_mail,
                                   .flags = LULL_SOURCE_NOTIFIED};
    lull_engine *engine = NULL;
    if (lull_engine_create(NULL, &engine) < 0 || lull_source_add(engine, &options, NULL) < 0) {
        fprintf(stderr, "inbox: %s\n", lull_last_error());
        return 1;
    }
    pthread_t producer;
    if (pthread_create(&producer, NULL, produce, engine) != 0) {
        fprintf(stderr, "inbox: cannot start a thread\n");
        return 1;
    }
    int error = lull_progress_until(engine, is_done, NULL, LULL_FOREVER);
    pthread_join(producer, NULL); /* the engine must outlive its last notify */
    lull_engine_destroy(engine);
    printf("the letters add up to %ld\n", inbox.sum);
    return error != 0;
}
