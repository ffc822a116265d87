/* The workarounds that are not inline. workarounds.h gives the reason for each. */
#include "job/transport/ofi/workarounds.h"

#include "job/transport/ofi/operation.h"
#include "sys/nanoseconds.h"
#include "wait/poll.h"

#include <dlfcn.h>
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
