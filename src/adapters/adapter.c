/* The life cycle of an adapter's state, from the check of its options to its release. */
#include "adapters/adapter.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Large enough to amortise a poll, and small enough to leave other threads part of a burst. */
    DEFAULT_BATCH = 16,
    POLL_MODES = LULL_SOURCE_SERIALIZED | LULL_SOURCE_EXCLUSIVE | LULL_SOURCE_UNSERIALIZED,
    /* The remaining flags describe how a queue signals, which the adapter decides. */
    CALLER_FLAGS = LULL_SOURCE_LOW_PRIORITY | LULL_SOURCE_THREAD_SAFE | POLL_MODES
};

int lull_adapter_create(const char *kind, const struct lull_adapter_options *options, size_t size,
                        void **out)
{
    const char *name = options->name != NULL ? options->name : kind;
    uint64_t unsupported = options->flags & ~(uint64_t)CALLER_FLAGS;
    if (unsupported != 0)
        return lull_set_error(-EINVAL,
                              "%s: an adapter takes no flags 0x%" PRIx64 ", only a poll mode, "
                              "LULL_SOURCE_LOW_PRIORITY and LULL_SOURCE_THREAD_SAFE",
                              name, unsupported);
    if (options->batch > LULL_MAX_BATCH)
        return lull_set_error(-EINVAL, "%s: a batch holds at most %u completions, not %u", name,
                              LULL_MAX_BATCH, options->batch);

    /* Every pass reads the state, so it must not share a cache line with the caller's data. */
    size_t rounded = (size + LULL_ADAPTER_ALIGNMENT - 1) & ~(size_t)(LULL_ADAPTER_ALIGNMENT - 1);
    struct lull_adapter *adapter = aligned_alloc(LULL_ADAPTER_ALIGNMENT, rounded);
    if (adapter == NULL)
        return lull_set_error(-ENOMEM, "%s: out of memory", name);
    memset(adapter, 0, rounded);
    adapter->arg = options->arg;
    adapter->batch = options->batch != 0 ? options->batch : DEFAULT_BATCH;
    adapter->flags = (unsigned)options->flags;
    adapter->release = options->release;
    (void)snprintf(adapter->name, sizeof adapter->name, "%s", name);
    *out = adapter;
    return 0;
}

int lull_adapter_confine(struct lull_adapter *adapter, const char *reason)
{
    if (adapter->flags & (LULL_SOURCE_THREAD_SAFE | LULL_SOURCE_EXCLUSIVE))
        return lull_set_error(-EINVAL,
                              "%s: %s, so it belongs to one thread and can be neither "
                              "LULL_SOURCE_THREAD_SAFE nor LULL_SOURCE_EXCLUSIVE",
                              adapter->name, reason);
    /* An explicit mode keeps LULL_POLL_MODE from handing the queue to the progress thread. */
    adapter->flags |= LULL_SOURCE_SERIALIZED;
    adapter->confinement = reason;
    adapter->owner = pthread_self();
    return 0;
}

int lull_adapter_refuse_thread(const struct lull_adapter *adapter)
{
    return lull_set_error(-EPERM,
                          "%s: %s, so only the thread that added it may make progress on its "
                          "engine, and a progress thread may not",
                          adapter->name, adapter->confinement);
}

int lull_adapter_fail(const struct lull_adapter *adapter, const char *call, int error)
{
    return lull_set_error(-error, "%s: %s failed: %s", adapter->name, call, strerror(error));
}

static void destroy(struct lull_adapter *adapter)
{
    if (adapter->detach != NULL)
        adapter->detach(adapter);
    free(adapter);
}

static void release_source(void *state)
{
    struct lull_adapter *adapter = state;
    void (*release)(void *arg) = adapter->release;
    void *arg = adapter->arg;
    destroy(adapter);
    if (release != NULL)
        release(arg);
}

int lull_adapter_finish(struct lull_adapter *adapter, int status, lull_engine *engine,
                        lull_source_options *source, lull_source **out)
{
    if (status == 0 && engine == NULL)
        status = lull_set_error(-EINVAL, "%s: the engine is NULL", adapter->name);
    if (status == 0) {
        source->size = sizeof *source;
        source->name = adapter->name;
        source->arg = adapter;
        source->release = release_source;
        source->flags |= adapter->flags;
        status = lull_source_add(engine, source, out);
    }
    if (status < 0)
        destroy(adapter);
    return status;
}
