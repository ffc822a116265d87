/* A source for a UCX worker. Link with lull-ucx. */
#ifndef LULL_UCX_H
#define LULL_UCX_H

#include <lull/adapter.h>

#include <ucp/api/ucp.h>

#ifdef __cplusplus
extern "C" {
#endif

/* lull/adapter.h describes these. UCX sizes its own batches. */
typedef struct lull_ucx_options {
    size_t size;
    const char *name;
    void *arg;
    /*
     * Completions, failed ones too, go to the callbacks that the caller gave UCX. Those are then
     * callbacks of the engine, and must not unlock the source or progress the worker. This one is
     * optional: it follows them on the same thread whenever the worker has made progress, and may
     * unlock the source to handle what they set aside.
     */
    void (*complete)(lull_source *source, void *arg);
    void (*release)(void *arg);
    /* This wide so that no padding ends the struct. */
    uint64_t flags;
} lull_ucx_options;

/*
 * Only a worker whose context has UCP_FEATURE_WAKEUP, and that has no `event_fd` of the caller's,
 * can signal. LULL_SOURCE_THREAD_SAFE needs UCS_THREAD_MODE_MULTI (-EINVAL). A worker in
 * UCS_THREAD_MODE_SINGLE belongs to the thread that adds it: progress on any other returns -EPERM.
 *
 * A send may need progress that nothing signals, so post under the source's lock, or call
 * lull_engine_notify() afterwards. Call it in the callback of a flush or a close too: UCX does not
 * count those as progress, so they wake no other thread by themselves. Any thread; callbacks may.
 */
LULL_API int lull_ucx_add(lull_engine *engine, ucp_worker_h worker, const lull_ucx_options *options,
                          lull_source **out);

#ifdef __cplusplus
}
#endif
#endif
