/*
 * The source for a UCX worker.
 *
 * ucp_worker_arm() covers only new events, and is valid only after ucp_worker_progress() has
 * returned 0. A later progress call may undo it, so the source is LULL_SOURCE_ARM_LAST.
 *
 * Draining the worker inside `poll` would add a progress call to the path of every message.
 * Instead, arming fails while `undrained` is set. That flag is cleared before a progress call and
 * never after one, so it can be wrongly false only while some thread is inside `poll`, and the
 * engine arms again after that poll.
 */
#include <lull/ucx.h>

#include "adapters/adapter.h"

#include <limits.h>
#include <stdatomic.h>

struct ucx {
    struct lull_adapter adapter;
    ucp_worker_h worker;
    void (*complete)(lull_source *source, void *arg);
    _Alignas(LULL_ADAPTER_ALIGNMENT) atomic_bool undrained; /* the last progress call did work */
};

static int fail(const struct ucx *ucx, const char *call, ucs_status_t status)
{
    return lull_set_error(status == UCS_ERR_NO_MEMORY ? -ENOMEM : -EIO, "%s: %s failed: %s",
                          ucx->adapter.name, call, ucs_status_string(status));
}

static int poll_worker(lull_source *source, void *state)
{
    struct ucx *ucx = state;
    int status = lull_adapter_check_thread(&ucx->adapter);
    if (status < 0)
        return status;
    if (atomic_load_explicit(&ucx->undrained, memory_order_relaxed))
        atomic_store_explicit(&ucx->undrained, false, memory_order_relaxed);
    unsigned count = ucp_worker_progress(ucx->worker);
    if (count == 0)
        return 0;
    atomic_store_explicit(&ucx->undrained, true, memory_order_relaxed);
    if (ucx->complete != NULL)
        ucx->complete(source, ucx->adapter.arg);
    return count < INT_MAX ? (int)count : INT_MAX;
}

static int arm_worker(void *state)
{
    struct ucx *ucx = state;
    int result = lull_adapter_check_thread(&ucx->adapter);
    if (result < 0)
        return result;
    if (atomic_load_explicit(&ucx->undrained, memory_order_relaxed))
        return -EAGAIN;
    ucs_status_t status = ucp_worker_arm(ucx->worker);
    if (status == UCS_OK)
        return 0;
    return status == UCS_ERR_BUSY ? -EAGAIN : fail(ucx, "ucp_worker_arm", status);
}

/* Queries the thread mode, because UCX may grant a weaker one than the creator requested. */
static int check_threading(struct ucx *ucx)
{
    ucp_worker_attr_t worker = {.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE};
    ucs_status_t status = ucp_worker_query(ucx->worker, &worker);
    if (status != UCS_OK)
        return fail(ucx, "ucp_worker_query", status);
    if (worker.thread_mode == UCS_THREAD_MODE_SINGLE)
        return lull_adapter_confine(&ucx->adapter, "the worker is in UCS_THREAD_MODE_SINGLE");
    if (worker.thread_mode != UCS_THREAD_MODE_MULTI &&
        (ucx->adapter.flags & LULL_SOURCE_THREAD_SAFE))
        return lull_set_error(-EINVAL,
                              "%s: LULL_SOURCE_THREAD_SAFE needs a worker in UCS_THREAD_MODE_MULTI",
                              ucx->adapter.name);
    return 0;
}

int lull_ucx_add(lull_engine *engine, ucp_worker_h worker, const lull_ucx_options *options,
                 lull_source **out)
{
    lull_ucx_options given;
    int status = lull_options_copy(&given, sizeof given, options, "lull_ucx_options");
    if (status < 0)
        return status;
    if (worker == NULL)
        return lull_set_error(-EINVAL, "lull_ucx_add needs a worker");

    struct lull_adapter_options common = {given.name, given.arg, given.release, given.flags, 0};
    void *state = NULL;
    status = lull_adapter_create("ucx", &common, sizeof(struct ucx), &state);
    if (status < 0)
        return status;
    struct ucx *ucx = state;
    ucx->worker = worker;
    ucx->complete = given.complete;
    atomic_init(&ucx->undrained, true);

    /* Without UCP_FEATURE_WAKEUP, a UCX built without parameter checks succeeds with fd -1. */
    lull_source_options source = {.poll = poll_worker};
    if (ucp_worker_get_efd(worker, &source.fd) == UCS_OK && source.fd >= 0) {
        source.arm = arm_worker;
        source.flags = LULL_SOURCE_ARM_LAST;
    }
    return lull_adapter_finish(&ucx->adapter, check_threading(ucx), engine, &source, out);
}
