/* A source for a UCX worker. Link with lull-ucx. */
#ifndef LULL_UCX_H
#define LULL_UCX_H

#include <lull/adapter.h>

#include <ucp/api/ucp.h>

#ifdef __cplusplus
extern "C" {
#endif

/* lull/adapter.h describes these fields. There is no `batch`, since UCX sizes its own batches. */
typedef struct lull_ucx_options {
    size_t size;
    const char *name;
    void *arg;
    /*
     * Completions, including failed ones, go to the callbacks that the caller gave to UCX. Those
     * count as callbacks of the engine, and must neither unlock the source nor progress the worker.
     * `complete` is optional. It runs after them, on the same thread, whenever the worker has made
     * progress, and it may unlock the source in order to handle work that they have queued.
     */
    void (*complete)(lull_source *source, void *arg);
    void (*release)(void *arg);
    /* This field has 64 bits so that the struct does not end in padding. */
    uint64_t flags;
} lull_ucx_options;

/*
 * Adds a source that progresses `worker` to the engine, and returns 0 or a negative errno. Threads
 * can sleep on the worker only if its context has UCP_FEATURE_WAKEUP and the caller has not given
 * it an `event_fd`.
 *
 * LULL_SOURCE_THREAD_SAFE is refused with -EINVAL unless the worker is in UCS_THREAD_MODE_MULTI. A
 * worker in UCS_THREAD_MODE_SINGLE belongs to the thread that adds it, and a progress call on any
 * other thread returns -EPERM.
 *
 * A send may need further progress for which UCX raises no event, so either post it under the
 * source's lock or call lull_engine_notify() afterwards. Also call lull_engine_notify() in the
 * callback of a flush or a close: UCX does not count those as progress, so they would not wake
 * other threads.
 *
 * Any thread may call this, and so may a callback.
 */
LULL_API int lull_ucx_add(lull_engine *engine, ucp_worker_h worker, const lull_ucx_options *options,
                          lull_source **out);

#ifdef __cplusplus
}
#endif
#endif
