/* Intercepts the reads of a verbs rail's event queue and completion queue. See disconnect.h. */
#include "job/transport/ofi/disconnect.h"

#include "job/transport/ofi/library.h"
#include "job/transport/ofi/post.h"
#include "sys/nanoseconds.h"

#include <rdma/fi_cm.h>

/* The liveness sockets report a death within this time, even if its first report is lost. */
#define EXPLANATION_TIMEOUT_NS (10 * LULL_SECOND)

enum {
    /* Enough for eight lost connections, on each of which rxm has posted 128 receives. */
    READS_PER_POLL = 1024
};

/* Returns the rail whose `filter` holds a table of operations. */
#define RAIL_OF(ops, table)                                                                        \
    ((struct lull_rail *)((char *)(ops)-offsetof(struct lull_rail, filter.table)))

/* This is held while the shared table is changed. */
static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;
static __typeof__(fi_eq_open) *real_eq_open;

/* The rail whose endpoint this thread is creating, or NULL. */
static LULL_THREAD_LOCAL struct lull_rail *opening_rail;

/* rxm calls this with its own lock held, and perhaps on its own thread. */
static ssize_t read_event(struct fid_eq *queue, uint32_t *event, void *buffer, size_t length,
                          uint64_t flags)
{
    struct lull_queue_filter *filter = &RAIL_OF(queue->ops, event_ops)->filter;
    const struct fi_eq_cm_entry *entry = buffer;
    ssize_t result = 0;
    /* If fi_shutdown() fails, rxm gets the event after all. */
    while ((result = filter->read_event(queue, event, buffer, length, flags)) > 0 &&
           *event == FI_SHUTDOWN && fi_shutdown((struct fid_ep *)entry->fid, 0) == 0) {
        atomic_store_explicit(&filter->has_lost_connection, true, memory_order_relaxed);
    }
    return result;
}

/* The event does not say which rank the connection led to, so this one takes the blame. */
static void report_lost_connection(lull_timer *timer, void *arg)
{
    (void)timer;
    struct lull_ofi *ofi = arg;
    lull_ofi_report_error(ofi, LULL_CAUSE_LOCAL_ERROR, ofi->job->rank, ENOTCONN);
}

static ssize_t read_completions(struct fid_cq *queue, void *entries, size_t count)
{
    struct lull_rail *rail = RAIL_OF(queue->ops, completion_ops);
    struct lull_queue_filter *filter = &rail->filter;
    ssize_t result = filter->read_completions(queue, entries, count);
    /* A count of 0 comes from fi_trywait(). */
    if (!atomic_load_explicit(&filter->has_lost_connection, memory_order_relaxed) || count == 0) {
        return result;
    }
    if (!filter->has_timer) {
        const lull_timer_options options = {.size = sizeof options,
                                            .arg = rail->ofi,
                                            .fire = report_lost_connection,
                                            .deadline = lull_now() + EXPLANATION_TIMEOUT_NS};
        filter->has_timer = lull_timer_add(rail->ofi->job->engine, &options, NULL) == 0;
    }
    for (int reads = 1; result == -FI_EAGAIN && reads < READS_PER_POLL; reads++) {
        result = filter->read_completions(queue, entries, count);
    }
    return result;
}

/* Any thread that opens a verbs event queue while the shared table is changed comes here. */
static int open_event_queue(struct fid_fabric *fabric, struct fi_eq_attr *attributes,
                            struct fid_eq **queue, void *context)
{
    int result = real_eq_open(fabric, attributes, queue, context);
    if (result == 0 && opening_rail != NULL) {
        struct lull_queue_filter *filter = &opening_rail->filter;
        filter->event_ops = *(*queue)->ops;
        filter->read_event = filter->event_ops.read;
        filter->event_ops.read = read_event;
        (*queue)->ops = &filter->event_ops;
    }
    return result;
}

static int create_endpoint(struct lull_rail *rail, struct fi_ops_fabric *shared_table)
{
    pthread_mutex_lock(&table_mutex);
    if (real_eq_open == NULL) {
        real_eq_open = shared_table->eq_open;
    }
    opening_rail = rail;
    /* The release is for another thread that opens a queue meanwhile, and reads `real_eq_open`. */
    __atomic_store_n(&shared_table->eq_open, open_event_queue, __ATOMIC_RELEASE);
    int result = fi_endpoint(rail->domain, rail->info, &rail->endpoint, NULL);
    __atomic_store_n(&shared_table->eq_open, real_eq_open, __ATOMIC_RELAXED);
    opening_rail = NULL;
    pthread_mutex_unlock(&table_mutex);
    return result;
}

int lull_ofi_create_verbs_endpoint(struct lull_rail *rail)
{
    struct lull_queue_filter *filter = &rail->filter;
    filter->completion_ops = *rail->cq->ops;
    filter->read_completions = filter->completion_ops.read;
    filter->completion_ops.read = read_completions;
    rail->cq->ops = &filter->completion_ops;

    /* rxm's own verbs fabric is private too, so another is opened to find the shared table. */
    char provider[] = "verbs";
    struct fi_fabric_attr attributes = {.name = rail->info->fabric_attr->name,
                                        .prov_name = provider,
                                        .api_version = rail->info->fabric_attr->api_version};
    struct fid_fabric *verbs = NULL;
    int result = lull_libfabric.fabric(&attributes, &verbs, NULL);
    if (result == 0) {
        result = create_endpoint(rail, verbs->ops);
        fi_close(&verbs->fid);
    }
    return result;
}
