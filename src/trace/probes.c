/* Keeps the probes in a linked list under a mutex. */
#include "trace/probes.h"

#include "trace/events.h"

#include <pthread.h>

/* The mutex is held during `read`, so a probe is never read after its removal has returned. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, lull_trace_probe) probes;
static uint64_t last_id;
/* Probes up to this id are not in the list, because they were added before a fork. */
static uint64_t last_inherited_id;

void lull_trace_probe_add(struct lull_trace_probe *probe)
{
    if (!lull_tracing()) {
        return;
    }
    pthread_mutex_lock(&mutex);
    probe->id = ++last_id;
    probe->is_final = false;
    LIST_INSERT_HEAD(&probes, probe, link);
    pthread_mutex_unlock(&mutex);
}

void lull_trace_probe_remove(struct lull_trace_probe *probe)
{
    if (probe->id == 0) {
        return;
    }
    pthread_mutex_lock(&mutex);
    if (probe->id > last_inherited_id && !probe->is_final) {
        LIST_REMOVE(probe, link);
        probe->is_final = true;
        probe->read(probe, probe->arg);
    }
    pthread_mutex_unlock(&mutex);
}

void lull_probes_read(void)
{
    pthread_mutex_lock(&mutex);
    struct lull_trace_probe *probe = NULL;
    LIST_FOREACH(probe, &probes, link) {
        probe->read(probe, probe->arg);
    }
    pthread_mutex_unlock(&mutex);
}

void lull_probes_reset_in_child(void)
{
    pthread_mutex_init(&mutex, NULL);
    LIST_INIT(&probes);
    last_inherited_id = last_id;
}
