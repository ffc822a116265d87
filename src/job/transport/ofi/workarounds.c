/* The workarounds that are not inline. workarounds.h gives the reason for each. */
#include "job/transport/ofi/workarounds.h"

#include "job/transport/ofi/operation.h"
#include "sys/nanoseconds.h"
#include "wait/poll.h"

#include <dlfcn.h>
#include <rdma/fi_errno.h>
#include <signal.h>

/* How long a verbs rail waits for its puts and gets to end, and how often it polls meanwhile. */
#define DRAIN_TIMEOUT_NS (5 * LULL_SECOND)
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

static bool has_posted_access(const struct lull_rail *rail)
{
    const struct lull_operation *op = rail->posted.first;
    while (op != NULL && op->access == NULL) {
        op = op->next;
    }
    return op != NULL;
}

/* Discards one completion, but ends its operation if that is an access's. Returns false if none. */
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
    if (op != NULL && op->access != NULL) {
        lull_operations_remove(&rail->posted, op);
        lull_operation_end(rail->ofi, op, rail->ofi->shutdown_status);
    }
    return count > 0;
}

bool lull_ofi_prepare_to_leak(struct lull_rail *rail)
{
    const lull_job *job = rail->ofi->job;
    if (rail->endpoint == NULL || !job->has_joined) {
        return false;
    }
    if (!rail->is_verbs) {
        /* A provider of libfabric 1.N has the major version 100 + N. */
        const struct fi_fabric_attr *fabric = rail->info->fabric_attr;
        return strcmp(fabric->prov_name, "tcp;ofi_rxm") == 0 &&
               FI_MAJOR(fabric->prov_version) < 118 && !atomic_load(&job->is_leaving);
    }
    uint64_t deadline = lull_now() + DRAIN_TIMEOUT_NS;
    while (has_posted_access(rail) && lull_now() < deadline) {
        if (!discard_completion(rail)) {
            lull_poll_descriptors(NULL, 0, lull_now() + DRAIN_INTERVAL_NS);
        }
    }
    return !has_posted_access(rail);
}

void lull_ofi_leak(struct lull_ofi *ofi)
{
    /* Nothing reads this list. It keeps the memory reachable, so leak checkers do not report it. */
    static struct lull_ofi *_Atomic leaked;
    ofi->next_leaked = atomic_exchange_explicit(&leaked, ofi, memory_order_relaxed);
}
