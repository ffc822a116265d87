/*
 * From 4.3 to at least 5.0.2, MPICH posts a receive from MPI_ANY_SOURCE both on shared memory and
 * on UCX, and links the two requests only after UCX has returned. If the message is there already,
 * UCX runs the callback before that. It finds no link, so the program's request never completes.
 * Any change of timing makes that more or less likely. So here such a callback is put off until the
 * worker's next poll, when it would have run for a message that came a moment later.
 */
#include "preload/mpi/workarounds/workarounds.h"

#include "preload/mpi/library.h"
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

struct lull_mpich_completion {
    struct lull_mpich_completion *next;
    void *worker;
    void *request;
    int8_t status;
    struct info info;
    void *arg;
};

_Atomic(struct lull_mpich_completion *) lull_mpich_completions;

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(callback_fn) own_callback; /* MPICH has one for all receives */
static receive_fn receive;

static LULL_THREAD_LOCAL void *posting_on;

static void complete(void *request, int8_t status, const struct info *info, void *arg)
{
    struct lull_mpich_completion *later = posting_on != NULL ? malloc(sizeof *later) : NULL;
    if (later == NULL) {
        LULL_GET (&own_callback)(request, status, info, arg);
        return;
    }
    pthread_mutex_lock(&list_lock);
    *later = (struct lull_mpich_completion){
        LULL_GET(&lull_mpich_completions), posting_on, request, status, *info, arg};
    LULL_SET(&lull_mpich_completions, later);
    pthread_mutex_unlock(&list_lock);
}

static void *post(void *worker, void *buffer, size_t count, uint64_t tag, uint64_t mask,
                  struct parameters *parameters)
{
    if ((mask & SOURCE_BIT) == 0) {
        LULL_SET(&own_callback, parameters->callback);
        parameters->callback = complete;
        posting_on = worker;
    }
    void *request = receive(worker, buffer, count, tag, mask, parameters);
    posting_on = NULL;
    return request;
}

bool lull_mpich5_complete_receives(void *worker)
{
    /* The list is newest first, so this one is oldest first. */
    struct lull_mpich_completion *due = NULL;
    pthread_mutex_lock(&list_lock);
    struct lull_mpich_completion *others = LULL_GET(&lull_mpich_completions);
    for (struct lull_mpich_completion **link = &others; *link != NULL;) {
        struct lull_mpich_completion *entry = *link;
        if (entry->worker == worker) {
            *link = entry->next;
            entry->next = due;
            due = entry;
        } else {
            link = &entry->next;
        }
    }
    LULL_SET(&lull_mpich_completions, others);
    pthread_mutex_unlock(&list_lock);

    bool has_completed = due != NULL;
    while (due != NULL) {
        struct lull_mpich_completion entry = *due;
        free(due);
        LULL_GET (&own_callback)(entry.request, entry.status, &entry.info, entry.arg);
        due = entry.next;
    }
    return has_completed;
}

void lull_mpich5_mend_any_source(const struct lull_object *library)
{
    receive = (receive_fn)lull_mpi_function("ucp_tag_recv_nbx");
    if (receive != NULL) {
        lull_hook_import(library, "ucp_tag_recv_nbx", (lull_function)post);
    }
}
