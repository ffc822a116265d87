#include "trace/probes.h"

#include "trace/trace.h"

#include <pthread.h>

/* It is held across `read`, so a probe that has been removed is not being read. */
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
    probe->leaving = false;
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
        probe->leaving = true;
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

void lull_probes_forget(void)
{
    pthread_mutex_init(&mutex, NULL);
    probes = NULL;
}
