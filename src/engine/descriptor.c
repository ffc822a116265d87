/*
 * Descriptors that the application watches. They are in an epoll set of their own, which is nested
 * in the leader's. A pass can thus check them all with one system call, and without consuming a
 * signal that was meant for the leader.
 */
#include "engine/descriptor.h"

#include "engine/context.h"
#include "engine/deferral.h"
#include "engine/handle.h"
#include "engine/leader.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#define KNOWN_EVENTS ((unsigned)(POLLIN | POLLOUT | POLLPRI | POLLRDHUP))
#define IMPLICIT_EVENTS ((unsigned)(POLLERR | POLLHUP)) /* reported whether requested or not */
_Static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT && POLLPRI == EPOLLPRI &&
                   POLLRDHUP == EPOLLRDHUP && POLLERR == EPOLLERR && POLLHUP == EPOLLHUP,
               "poll's bits are passed to epoll as they are");

enum {
    EVENTS_PER_POLL = 64
};

struct lull_descriptor {
    struct lull_handle handle;
    void (*ready)(lull_descriptor *descriptor, unsigned events, void *arg);
    int fd;
    uint32_t serial; /* distinguishes its events from an earlier descriptor's with the same fd */
    /* Protected by the engine's mutex. */
    unsigned events;
    bool hot;
};

/* Adds the descriptor to the epoll set, or changes its events. The caller holds the mutex. */
static int update_epoll(lull_descriptor *descriptor, int operation, unsigned events)
{
    if ((events & ~(KNOWN_EVENTS | IMPLICIT_EVENTS)) != 0) {
        return lull_set_error(-EINVAL, "descriptor %d cannot be watched for events %#x",
                              descriptor->fd, events & ~(KNOWN_EVENTS | IMPLICIT_EVENTS));
    }
    struct epoll_event event = {.events = events,
                                .data.u64 =
                                    (uint64_t)descriptor->serial << 32 | (uint32_t)descriptor->fd};
    if (epoll_ctl(descriptor->handle.engine->descriptor_epoll, operation, descriptor->fd, &event)) {
        int error = errno;
        const char *cause = error == EEXIST ? "the engine already watches it" : strerror(error);
        return lull_set_error(-error, "cannot watch descriptor %d: %s", descriptor->fd,
                              error == EPERM ? "epoll does not take regular files" : cause);
    }
    descriptor->events = events;
    return 0;
}

/* The caller holds the mutex. */
static void mark_hot(lull_descriptor *descriptor, bool hot)
{
    lull_engine *engine = descriptor->handle.engine;
    if (hot && !descriptor->hot && engine->hot_descriptors++ == 0) {
        atomic_fetch_or(&engine->generation, LULL_GENERATION_HOT);
    }
    if (!hot && descriptor->hot && --engine->hot_descriptors == 0) {
        atomic_fetch_and(&engine->generation, ~LULL_GENERATION_HOT);
    }
    descriptor->hot = hot;
}

/* Makes sure that the table has a free slot for `fd`. The caller holds the mutex. */
static int reserve_slot(lull_engine *engine, int fd)
{
    size_t old = engine->descriptor_capacity;
    if ((size_t)fd >= old) {
        size_t capacity = 2 * (size_t)fd + 1;
        lull_descriptor **table = reallocarray(engine->descriptors, capacity, sizeof(void *));
        if (table == NULL) {
            return lull_fail_memory();
        }
        memset(table + old, 0, (capacity - old) * sizeof(void *));
        engine->descriptors = table;
        engine->descriptor_capacity = capacity;
    }
    if (engine->descriptors[fd] != NULL) {
        return lull_set_error(-EEXIST, "descriptor %d was closed without being removed", fd);
    }
    return 0;
}

/* The caller holds the mutex. */
static int insert(lull_descriptor *descriptor, const lull_descriptor_options *options)
{
    lull_engine *engine = descriptor->handle.engine;
    descriptor->serial = engine->descriptor_serial++;
    int result =
        update_epoll(descriptor, EPOLL_CTL_ADD, options->events != 0 ? options->events : POLLIN);
    if (result < 0) {
        return result;
    }
    result = reserve_slot(engine, descriptor->fd);
    if (result < 0) {
        epoll_ctl(engine->descriptor_epoll, EPOLL_CTL_DEL, descriptor->fd, NULL);
        return result;
    }
    engine->descriptors[descriptor->fd] = descriptor;
    mark_hot(descriptor, (options->flags & LULL_DESCRIPTOR_HOT) != 0);
    atomic_fetch_add(&engine->descriptor_count, 1);
    return 0;
}

int lull_descriptor_add(lull_engine *engine, const lull_descriptor_options *options,
                        lull_descriptor **out)
{
    lull_descriptor_options chosen;
    int result = lull_options_copy(&chosen, sizeof chosen, options, "lull_descriptor_options");
    if (result < 0) {
        return result;
    }
    if (chosen.ready == NULL) {
        return lull_fail(-EINVAL, "a descriptor needs `ready`");
    }
    if ((chosen.flags & ~(uint64_t)LULL_DESCRIPTOR_HOT) != 0) {
        return lull_fail(-EINVAL,
                         "a descriptor has a flag that this version of lull does not know");
    }
    lull_descriptor *descriptor = malloc(sizeof *descriptor);
    if (descriptor == NULL) {
        return lull_fail_memory();
    }
    *descriptor = (lull_descriptor){
        .handle = {.engine = engine, .release = chosen.release, .arg = chosen.arg},
        .ready = chosen.ready,
        .fd = chosen.fd,
    };
    pthread_mutex_lock(&engine->mutex);
    result = insert(descriptor, &chosen);
    if (result == 0 && out != NULL) {
        *out = descriptor;
    }
    bool first = atomic_load(&engine->descriptor_count) == 1;
    pthread_mutex_unlock(&engine->mutex);
    if (result < 0) {
        free(descriptor);
    } else if (first) {
        /* A leader that went to sleep while the set was empty has not armed it. */
        lull_leader_wake(engine);
    }
    return result;
}

int lull_descriptor_set_events(lull_descriptor *descriptor, unsigned events)
{
    pthread_mutex_lock(&descriptor->handle.engine->mutex);
    int result = descriptor->handle.removed ? 0 : update_epoll(descriptor, EPOLL_CTL_MOD, events);
    pthread_mutex_unlock(&descriptor->handle.engine->mutex);
    return result;
}

void lull_descriptor_set_hot(lull_descriptor *descriptor, bool hot)
{
    pthread_mutex_lock(&descriptor->handle.engine->mutex);
    mark_hot(descriptor, hot && !descriptor->handle.removed);
    pthread_mutex_unlock(&descriptor->handle.engine->mutex);
}

/* Takes the descriptor out of the epoll set and the table. The caller holds the mutex. */
static void detach(void *object)
{
    lull_descriptor *descriptor = object;
    lull_engine *engine = descriptor->handle.engine;
    epoll_ctl(engine->descriptor_epoll, EPOLL_CTL_DEL, descriptor->fd, NULL);
    engine->descriptors[descriptor->fd] = NULL;
    mark_hot(descriptor, false);
    atomic_fetch_sub(&engine->descriptor_count, 1);
}

void lull_descriptor_remove(lull_descriptor *descriptor)
{
    lull_handle_remove(descriptor, detach);
}

bool lull_descriptors_remove_all(lull_engine *engine)
{
    bool any = atomic_load(&engine->descriptor_count) != 0;
    for (size_t fd = 0; fd < engine->descriptor_capacity; fd++) {
        lull_descriptor_remove(engine->descriptors[fd]);
    }
    return any;
}

/*
 * Runs the callback for one event, and returns 1. It returns 0 instead if the descriptor has been
 * removed since epoll reported the event, or is no longer watched for it.
 */
static int dispatch(lull_engine *engine, const struct epoll_event *event)
{
    uint32_t fd = (uint32_t)event->data.u64;
    pthread_mutex_lock(&engine->mutex);
    lull_descriptor *descriptor = fd < engine->descriptor_capacity ? engine->descriptors[fd] : NULL;
    unsigned events = 0;
    if (descriptor != NULL && descriptor->serial == event->data.u64 >> 32) {
        events = event->events & (descriptor->events | IMPLICIT_EVENTS);
    }
    if (events != 0) {
        lull_handle_begin_call(&descriptor->handle);
        descriptor->ready(descriptor, events, descriptor->handle.arg);
        lull_deferral_record_event(lull_current_context, (uintptr_t)descriptor);
        pthread_mutex_lock(&engine->mutex);
        lull_handle_end_call(&descriptor->handle);
    }
    pthread_mutex_unlock(&engine->mutex);
    return events != 0;
}

int lull_descriptors_poll(lull_source *source, void *arg)
{
    (void)source;
    lull_engine *engine = arg;
    struct epoll_event events[EVENTS_PER_POLL];
    int count = epoll_wait(engine->descriptor_epoll, events, EVENTS_PER_POLL, 0);
    if (count < 0 && errno != EINTR) {
        return lull_fail_errno("check the engine's descriptors");
    }
    int handled = 0;
    for (int index = 0; index < count; index++) {
        handled += dispatch(engine, &events[index]);
    }
    return handled;
}
