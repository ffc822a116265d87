/* The test source of queue.h. */
#include "engine/queue.h"

#include <errno.h>
#include <unistd.h>

/* Checks that no other thread is using the queue, unless it is meant to be thread-safe. */
static void check_exclusion(struct queue *queue)
{
    if ((queue->flags & LULL_SOURCE_THREAD_SAFE) == 0) {
        CHECK(atomic_fetch_add_explicit(&queue->holders, 1, memory_order_relaxed) == 0);
        queue->guarded++;
        atomic_fetch_sub_explicit(&queue->holders, 1, memory_order_relaxed);
    }
}

void queue_touch(struct queue *queue)
{
    check_exclusion(queue);
    if (queue->kind == QUEUE_ARM_LAST) {
        atomic_store(&queue->armed, 0);
        (void)event_fd_drain(queue->fd);
    }
}

static bool has_items(void *arg)
{
    struct queue *queue = arg;
    return atomic_load(&queue->taken) != atomic_load(&queue->pushed);
}

/* Takes only a few items at a time, so that the engine has to come back for the rest. */
static int poll_queue(lull_source *source, void *arg)
{
    enum {
        BATCH = 2
    };
    struct queue *queue = arg;
    queue_touch(queue);
    unsigned first = atomic_load(&queue->taken);
    unsigned count = 0;
    do {
        count = atomic_load(&queue->pushed) - first;
        count = count < BATCH ? count : BATCH;
    } while (count > 0 && !atomic_compare_exchange_weak(&queue->taken, &first, first + count));
    if (queue->unlocks_early) {
        lull_source_unlock(source);
    }
    for (unsigned index = 0; index < count; index++) {
        if (queue->handle != NULL) {
            queue->handle(queue->arg, first + index);
        }
        count_call(&queue->handled);
    }
    return (int)count;
}

static int arm_queue(void *arg)
{
    struct queue *queue = arg;
    check_exclusion(queue);
    count_call(&queue->arms);
    if (queue->kind == QUEUE_NEVER_ARMS) {
        return -EAGAIN;
    }
    if (queue->kind == QUEUE_ONE_SHOT || queue->kind == QUEUE_ARM_LAST) {
        (void)event_fd_drain(queue->fd);
    }
    atomic_store(&queue->armed, 1);
    if (queue->kind == QUEUE_ARM_LAST && has_items(queue)) {
        atomic_store(&queue->armed, 0);
        return -EAGAIN;
    }
    return 0;
}

static void release_queue(void *arg)
{
    const struct queue *queue = arg;
    CHECK(close(queue->fd) == 0);
}

void queue_add(struct queue *queue)
{
    static const unsigned flags[QUEUE_KINDS] = {
        [QUEUE_ARM_LAST] = LULL_SOURCE_ARM_LAST,
        [QUEUE_EDGE] = LULL_SOURCE_EDGE,
        [QUEUE_NOTIFIED] = LULL_SOURCE_NOTIFIED,
    };
    queue->fd = event_fd_create();
    if (queue->kind == QUEUE_ALWAYS_READABLE) {
        event_fd_signal(queue->fd);
    }
    bool in_memory = queue->kind == QUEUE_NOTIFIED || queue->kind == QUEUE_UNARMABLE;
    queue->source = add_source((lull_source_options){
        .name = "test queue",
        .arg = queue,
        .poll = poll_queue,
        .pending = queue->has_pending ? has_items : NULL,
        .arm = in_memory ? NULL : arm_queue,
        .release = release_queue,
        .fd = queue->fd,
        .flags = flags[queue->kind] | queue->flags,
    });
}

void queue_push(struct queue *queue)
{
    if (queue->kind == QUEUE_NOTIFIED) {
        /* This store has no fence, so the test depends on the one in lull_engine_notify(). */
        unsigned pushed = atomic_load_explicit(&queue->pushed, memory_order_relaxed);
        atomic_store_explicit(&queue->pushed, pushed + 1, memory_order_release);
        lull_engine_notify(engine);
        return;
    }
    atomic_fetch_add(&queue->pushed, 1);
    if (atomic_exchange(&queue->armed, 0) != 0) {
        event_fd_signal(queue->fd);
    }
}
