/* What every adapter does alike. Each adapter's library has its own copy. */
#ifndef LULL_ADAPTERS_ADAPTER_H
#define LULL_ADAPTERS_ADAPTER_H

#include <lull/adapter.h>

#include <pthread.h>

enum {
    /* Two lines on x86-64, which fetches them in pairs, and one on some aarch64 CPUs. */
    LULL_ADAPTER_ALIGNMENT = 128,
    LULL_ADAPTER_NAME_BYTES = 64
};

/* The options that all adapters take. */
struct lull_adapter_options {
    const char *name;
    void *arg;
    void (*release)(void *arg);
    uint64_t flags;
    unsigned batch;
};

/* The first member of each adapter's state. Nothing writes it after the add. */
struct lull_adapter {
    void *arg;
    unsigned batch;
    unsigned flags;
    /* Why only `owner` may poll the queue, as a phrase; NULL if any thread may. */
    const char *confinement;
    pthread_t owner;
    /* Optional: undoes what the adapter did to the queue. */
    void (*detach)(struct lull_adapter *adapter);
    void (*release)(void *arg);
    char name[LULL_ADAPTER_NAME_BYTES];
};

/* Checks the options, and makes `size` bytes of zeroed state that start with a lull_adapter. */
int lull_adapter_create(const char *kind, const struct lull_adapter_options *options, size_t size,
                        void **out);

/* Gives the queue to the calling thread alone. Fails if the flags ask for other threads. */
int lull_adapter_confine(struct lull_adapter *adapter, const char *reason);

/*
 * Ends an add that has gone as far as `status` says. On 0 it adds the source, of which the caller
 * has set the callbacks, `fd` and any flags of its own. On any failure it frees the adapter.
 */
int lull_adapter_finish(struct lull_adapter *adapter, int status, lull_engine *engine,
                        lull_source_options *source, lull_source **out);

int lull_adapter_refuse_thread(const struct lull_adapter *adapter);

/* Returns 0 if the calling thread may use the queue. */
static inline int lull_adapter_check_thread(const struct lull_adapter *adapter)
{
    if (adapter->confinement == NULL || pthread_equal(adapter->owner, pthread_self()))
        return 0;
    return lull_adapter_refuse_thread(adapter);
}

/* Sets the sentence for a `call` that failed with the positive errno `error`; returns -error. */
int lull_adapter_fail(const struct lull_adapter *adapter, const char *call, int error);

#endif
