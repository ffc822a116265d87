/* Keeps the probes in a linked list under a mutex. */
#include "trace/probes.h"

#include "trace/events.h"

#include <pthread.h>

/* The mutex is held during `read`, so a probe is never read after its removal has returned. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lull_trace_probe *probes;
static uint64_t last_id;

void lull_trace_probe_add(struct lull_trace_probe *probe)
{
    if (!lull_tracing()) {
        return;
    }
    pthread_mutex_lock(&mutex);
    probe->id = ++last_id;
    probe->is_final = false;
    probe->next = probes;
    probes = probe;
    pthread_mutex_unlock(&mutex);
}

void lull_trace_probe_remove(struct lull_trace_probe *probe)
{
    if (probe->id == 0) {
        return;
    }
    pthread_mutex_lock(&mutex);
    struct lull_trace_probe **link = &probes;
    while (*link != NULL && *link != probe) {
        link = &(*link)->next;
    }
    if (*link != NULL) {
        *link = probe->next;
        probe->is_final = true;
        probe->read(probe, probe->arg);
    }
    pthread_mutex_unlock(&mutex);
}

void lull_probes_read(void)
{
    pthread_mutex_lock(&mutex);
    for (struct lull_trace_probe *probe = probes; probe != NULL; probe = probe->next) {
        probe->read(probe, probe->arg);
    }
    pthread_mutex_unlock(&mutex);
}

void lull_probes_reset_in_child(void)
{
    pthread_mutex_init(&mutex, NULL);
    probes = NULL;
}
