/*
 * The code that all adapters share: checking the common options, confining a queue to one thread,
 * and adding and releasing the source. Adapters use only lull's public interface.
 */
#ifndef LULL_ADAPTERS_ADAPTER_H
#define LULL_ADAPTERS_ADAPTER_H

#include <lull/adapter.h>

#include <errno.h>
#include <pthread.h>

enum {
    /* Two cache lines on x86-64, which fetches them in pairs, and one on some aarch64 CPUs. */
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
    /* If only `owner` may poll the queue, the reason, for error messages. Otherwise NULL. */
    const char *confinement;
    pthread_t owner;
    /* Optional: undoes what the adapter did to the queue. */
    void (*detach)(struct lull_adapter *adapter);
    void (*release)(void *arg);
    char name[LULL_ADAPTER_NAME_BYTES];
};

/*
 * Checks the options, and allocates `size` bytes of zeroed state that start with a lull_adapter.
 * `kind` is the default name.
 */
int lull_adapter_create(const char *kind, const struct lull_adapter_options *options, size_t size,
                        void **out);

/* Confines the queue to the calling thread. Fails if the flags allow other threads to poll it. */
int lull_adapter_confine(struct lull_adapter *adapter, const char *reason);

/*
 * The last step of every add. If `status`, the result of the earlier steps, is 0, this adds the
 * source, in which the caller has set the callbacks, `fd` and any flags of its own. If `status` is
 * an error or the add fails, it frees the adapter and returns the error.
 */
int lull_adapter_finish(struct lull_adapter *adapter, int status, lull_engine *engine,
                        lull_source_options *source, lull_source **out);

/* The slow path of lull_adapter_check_thread(). */
int lull_adapter_refuse_thread(const struct lull_adapter *adapter);

/* Returns 0 if the calling thread may use the queue. */
static inline int lull_adapter_check_thread(const struct lull_adapter *adapter)
{
    if (adapter->confinement == NULL || pthread_equal(adapter->owner, pthread_self()))
        return 0;
    return lull_adapter_refuse_thread(adapter);
}

/* Sets the error message for a `call` that failed with the positive `error`. Returns -error. */
int lull_adapter_fail(const struct lull_adapter *adapter, const char *call, int error);

#endif
