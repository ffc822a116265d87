/*
 * From 4.3 to at least 5.0.2, MPICH posts a receive from MPI_ANY_SOURCE both on shared memory and
 * on UCX, and links the two requests only after the UCX call has returned. If the message has
 * already arrived, UCX runs MPICH's callback inside that call. The callback finds no link, so the
 * program's request never completes. Any change of timing makes this more or less likely. The
 * workaround defers such a callback until the worker's next poll, which is when it would have run
 * for a message that arrived a moment later.
 */
#include "preload/mpi/workarounds/mpich5_any_source.h"

#include "sys/thread.h"

#include <pthread.h>
#include <stdlib.h>

/* The highest bit of the sender's rank in MPICH's tags. A receive from any source masks it out. */
#define SOURCE_BIT (UINT64_C(1) << 47)

/* ucp_tag_recv_info_t, and the start of ucp_request_param_t. A ucs_status_t is one byte. */
struct info {
    uint64_t sender_tag;
    size_t length;
};

typedef void (*callback_fn)(void *request, int8_t status, const struct info *info, void *arg);

struct parameters {
    uint32_t fields;
    uint32_t flags;
    void *request;
    callback_fn callback;
};

typedef void *(*receive_fn)(void *worker, void *buffer, size_t count, uint64_t tag, uint64_t mask,
                            struct parameters *parameters);

struct lull_completion {
    struct lull_completion *next;
    void *worker;
    void *request;
    int8_t status;
    struct info info;
    void *arg;
};

_Atomic(struct lull_completion *) lull_mpich_deferred;

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(callback_fn) original_callback; /* MPICH has one for all receives */
static receive_fn receive;

/* The worker on which this thread is now posting a receive from any source, or NULL. */
static LULL_THREAD_LOCAL void *posting_worker;

static void on_complete(void *request, int8_t status, const struct info *info, void *arg)
{
    struct lull_completion *deferred = posting_worker != NULL ? malloc(sizeof *deferred) : NULL;
    if (deferred == NULL) {
        LULL_GET (&original_callback)(request, status, info, arg);
        return;
    }
    pthread_mutex_lock(&list_lock);
    *deferred = (struct lull_completion){
        LULL_GET(&lull_mpich_deferred), posting_worker, request, status, *info, arg};
    LULL_SET(&lull_mpich_deferred, deferred);
    pthread_mutex_unlock(&list_lock);
}

static void *on_receive(void *worker, void *buffer, size_t count, uint64_t tag, uint64_t mask,
                        struct parameters *parameters)
{
    if ((mask & SOURCE_BIT) == 0) {
        LULL_SET(&original_callback, parameters->callback);
        parameters->callback = on_complete;
        posting_worker = worker;
    }
    void *request = receive(worker, buffer, count, tag, mask, parameters);
    posting_worker = NULL;
    return request;
}

bool lull_mpich5_run_deferred(void *worker)
{
    /* Moving this worker's entries reverses their order, so `due` is oldest first. */
    struct lull_completion *due = NULL;
    pthread_mutex_lock(&list_lock);
    struct lull_completion *others = LULL_GET(&lull_mpich_deferred);
    for (struct lull_completion **link = &others; *link != NULL;) {
        struct lull_completion *entry = *link;
        if (entry->worker == worker) {
            *link = entry->next;
            entry->next = due;
            due = entry;
        } else {
            link = &entry->next;
        }
    }
    LULL_SET(&lull_mpich_deferred, others);
    pthread_mutex_unlock(&list_lock);

    bool has_completed = due != NULL;
    while (due != NULL) {
        struct lull_completion entry = *due;
        free(due);
        LULL_GET (&original_callback)(entry.request, entry.status, &entry.info, entry.arg);
        due = entry.next;
    }
    return has_completed;
}

void lull_mpich5_fix_any_source(const struct lull_object *library, lull_lookup_fn lookup)
{
    receive = (receive_fn)lookup("ucp_tag_recv_nbx");
    if (receive != NULL) {
        lull_hook_import(library, "ucp_tag_recv_nbx", (lull_function)on_receive);
    }
}
