/* The workarounds that are not inline. workarounds.h gives the reason for each. */
#include "job/transport/ofi/workarounds.h"

#include "job/transport/ofi/library.h"
#include "job/transport/ofi/operation.h"
#include "sys/nanoseconds.h"
#include "wait/poll.h"

#include <dlfcn.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <signal.h>

/* How long a rail waits for its operations to end as it closes, and how often it polls meanwhile.
 */
#define VERBS_DRAIN_NS (5 * LULL_SECOND)
#define TCP_DRAIN_NS (200 * LULL_MS)
#define DRAIN_INTERVAL_NS (200 * LULL_US)

void *lull_ofi_dlopen_keeping_signals(const char *name)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGABRT};
    struct sigaction actions[sizeof signals / sizeof *signals];
    for (size_t index = 0; index < sizeof signals / sizeof *signals; index++) {
        sigaction(signals[index], NULL, &actions[index]);
    }
    void *library = dlopen(name, RTLD_NOW);
    for (size_t index = 0; index < sizeof signals / sizeof *signals; index++) {
        sigaction(signals[index], &actions[index], NULL);
    }
    return library;
}

/* ---- Hiding FI_SHUTDOWN from rxm ---- */

/* Each is set once, under the mutex, before anything that reads it can be called. */
static struct {
    pthread_mutex_t mutex;
    __typeof__(fi_eq_open) *real_open;
    __typeof__(fi_eq_read) *real_read;
    struct fi_ops_eq ops;
} filter = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* Whether this thread is in lull_ofi_create_endpoint(), and so holds that mutex. */
static LULL_THREAD_LOCAL bool wants_filter;

static ssize_t read_filtered(struct fid_eq *queue, uint32_t *event, void *buffer, size_t length,
                             uint64_t flags)
{
    const struct fi_eq_cm_entry *entry = buffer;
    ssize_t result = 0;
    /* fi_shutdown() refuses a connection that was never made. rxm can safely close that. */
    do {
        result = filter.real_read(queue, event, buffer, length, flags);
    } while (result > 0 && *event == FI_SHUTDOWN &&
             fi_shutdown((struct fid_ep *)entry->fid, 0) == 0);
    return result;
}

static int open_filtered(struct fid_fabric *fabric, struct fi_eq_attr *attributes,
                         struct fid_eq **queue, void *context)
{
    int result = filter.real_open(fabric, attributes, queue, context);
    if (result != 0 || !wants_filter) {
        return result;
    }
    if (filter.real_read == NULL) {
        filter.real_read = (*queue)->ops->read;
        filter.ops = *(*queue)->ops;
        filter.ops.read = read_filtered;
    }
    (*queue)->ops = &filter.ops;
    return 0;
}

/*
 * rxm keeps its verbs fabric and event queue private. But all verbs fabrics share one table of
 * operations, so this opens another to find the table, and replaces its `eq_open` for one call.
 */
static int create_filtered_endpoint(struct lull_rail *rail)
{
    char provider[] = "verbs";
    struct fi_fabric_attr attributes = {.name = rail->info->fabric_attr->name,
                                        .prov_name = provider,
                                        .api_version = rail->info->fabric_attr->api_version};
    struct fid_fabric *verbs = NULL;
    int result = lull_libfabric.fabric(&attributes, &verbs, NULL);
    if (result != 0) {
        return result;
    }
    pthread_mutex_lock(&filter.mutex);
    if (filter.real_open == NULL) {
        filter.real_open = verbs->ops->eq_open;
    }
    wants_filter = true;
    /* The release is for another thread that opens a queue meanwhile, and reads `real_open`. */
    __atomic_store_n(&verbs->ops->eq_open, open_filtered, __ATOMIC_RELEASE);
    result = fi_endpoint(rail->domain, rail->info, &rail->endpoint, NULL);
    __atomic_store_n(&verbs->ops->eq_open, filter.real_open, __ATOMIC_RELAXED);
    wants_filter = false;
    pthread_mutex_unlock(&filter.mutex);
    fi_close(&verbs->fid);
    return result;
}

int lull_ofi_create_endpoint(struct lull_rail *rail)
{
    return rail->is_verbs ? create_filtered_endpoint(rail)
                          : fi_endpoint(rail->domain, rail->info, &rail->endpoint, NULL);
}

/* ---- Leaking an endpoint ---- */

/* Whether the rail holds an operation that has to end first; workarounds.h says why. */
static bool must_drain(const struct lull_rail *rail)
{
    for (const struct lull_operation *op = rail->posted.first; op != NULL; op = op->next) {
        bool is_get = op->access != NULL && op->access->request.kind == LULL_ACCESS_GET;
        if (rail->is_verbs ? op->access != NULL : is_get || op->kind == LULL_OPERATION_RECEIVE) {
            return true;
        }
    }
    return false;
}

/* Discards one completion, and ends its operation. Returns false if there is none. */
static bool discard_completion(struct lull_rail *rail)
{
    /* The libfabric in use can be newer than the headers, and then writes a larger entry. */
    struct fi_cq_err_entry failures[2] = {{0}};
    struct fi_cq_data_entry entry = {0};
    ssize_t count = fi_cq_read(rail->cq, &entry, 1);
    if (count == -FI_EAVAIL) {
        count = fi_cq_readerr(rail->cq, failures, 0);
        entry.op_context = failures->op_context;
    }
    struct lull_operation *op =
        count > 0 ? lull_operations_find(&rail->posted, entry.op_context) : NULL;
    if (op != NULL) {
        lull_operations_remove(&rail->posted, op);
        lull_operation_end(rail->ofi, op, rail->ofi->shutdown_status);
    }
    return count > 0;
}

/* Returns whether those operations have ended within the time. */
static bool drain(struct lull_rail *rail, uint64_t timeout_ns)
{
    uint64_t deadline = lull_now() + timeout_ns;
    while (must_drain(rail) && lull_now() < deadline) {
        if (!discard_completion(rail)) {
            lull_poll_descriptors(NULL, 0, lull_now() + DRAIN_INTERVAL_NS);
        }
    }
    return !must_drain(rail);
}

bool lull_ofi_prepare_to_leak(struct lull_rail *rail)
{
    const lull_job *job = rail->ofi->job;
    if (rail->endpoint == NULL || !job->has_joined) {
        return false;
    }
    if (rail->is_verbs) {
        return drain(rail, VERBS_DRAIN_NS);
    }
    /* A provider of libfabric 1.N has the major version 100 + N. */
    const struct fi_fabric_attr *fabric = rail->info->fabric_attr;
    if (strcmp(fabric->prov_name, "tcp;ofi_rxm") != 0 || FI_MAJOR(fabric->prov_version) >= 118 ||
        (atomic_load(&job->is_leaving) && !lull_job_has_failed(job))) {
        return false;
    }
    for (struct lull_operation *op = rail->posted.first; op != NULL; op = op->next) {
        if (op->kind == LULL_OPERATION_RECEIVE) {
            fi_cancel(&rail->endpoint->fid, op);
        }
    }
    return !drain(rail, TCP_DRAIN_NS);
}

void lull_ofi_leak(struct lull_ofi *ofi)
{
    /* Nothing reads this list. It keeps the memory reachable, so leak checkers do not report it. */
    static struct lull_ofi *_Atomic leaked;
    ofi->next_leaked = atomic_exchange_explicit(&leaked, ofi, memory_order_relaxed);
}
