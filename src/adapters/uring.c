/*
 * The source for the completions of an io_uring ring.
 *
 * Threads sleep on an eventfd that is registered with the ring. It is disabled while completions
 * flow, and then costs their producer almost nothing. Its count is only a hint, so `arm` resets it,
 * enables it and then checks the ring itself. A poll that finds work disables it again, which is
 * why the source is LULL_SOURCE_ARM_LAST.
 *
 * If the eventfd cannot be registered, threads sleep on the ring's own descriptor. That is readable
 * whenever there are completions and needs no arming, but the kernel calls into epoll for each one.
 *
 * liburing's helpers read the head without atomics, so neither `pending` nor concurrent pollers can
 * use them. Here a poller copies entries and then claims them by advancing the head with a
 * compare-and-swap. The kernel reuses a slot only after the head has passed it, so if the claim
 * succeeds the copy is intact.
 */
#include <lull/uring.h>

#include "adapters/adapter.h"
#include "adapters/uring_workarounds.h"

#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    SLOT_WORDS = sizeof(struct io_uring_cqe) / sizeof(uint64_t),
    MAX_SLOTS = 2, /* for one entry, which takes two with IORING_SETUP_CQE32 */
    /* Even if a ring is never empty, its deferred work is run once in this many batches. */
    BATCHES_PER_FLUSH = 16
};

/* Copies what polling needs from struct io_uring, whose cache lines the submitters write. */
struct uring {
    struct lull_adapter adapter;
    unsigned *head;
    const unsigned *tail;
    const unsigned *kernel_flags;
    unsigned *eventfd_flags; /* NULL unless the source has registered its own eventfd */
    const struct io_uring_cqe *slots;
    unsigned mask;
    unsigned entry_slots;
    /* Completions can be waiting in the kernel with no flag to say so. */
    bool always_enter;
    bool defers; /* IORING_SETUP_DEFER_TASKRUN */
    int ring_fd;
    int event_fd;
    void (*complete)(lull_source *source, const struct io_uring_cqe *const *cqes, size_t count,
                     void *arg);
    unsigned unflushed_batches; /* used only with `defers`, when one thread does all polling */
};

struct batch {
    const struct io_uring_cqe *cqes[LULL_MAX_BATCH];
    uint64_t words[LULL_MAX_BATCH][MAX_SLOTS * SLOT_WORDS];
};

static bool kernel_has_completions(const struct uring *uring)
{
    return (__atomic_load_n(uring->kernel_flags, __ATOMIC_RELAXED) &
            (IORING_SQ_CQ_OVERFLOW | IORING_SQ_TASKRUN)) != 0;
}

static bool ring_pending(void *state)
{
    const struct uring *uring = state;
    unsigned tail = __atomic_load_n(uring->tail, __ATOMIC_RELAXED);
    return tail != __atomic_load_n(uring->head, __ATOMIC_RELAXED) || kernel_has_completions(uring);
}

/*
 * The acquire pairs with the write in arm_eventfd(). An unserialized poll that undoes an arming
 * must afterwards see the sleeping thread, in order to wake it.
 */
static void disable_eventfd(const struct uring *uring)
{
    unsigned *flags = uring->eventfd_flags;
    if (flags != NULL && !(__atomic_load_n(flags, __ATOMIC_RELAXED) & IORING_CQ_EVENTFD_DISABLED))
        __atomic_fetch_or(flags, IORING_CQ_EVENTFD_DISABLED, __ATOMIC_ACQUIRE);
}

static void copy_entries(const struct uring *uring, unsigned head, unsigned count,
                         struct batch *batch)
{
    for (unsigned i = 0; i < count; i++) {
        const struct io_uring_cqe *entry =
            uring->slots + (size_t)((head + i) & uring->mask) * uring->entry_slots;
        memcpy(batch->words[i], entry, sizeof *entry);
        if (uring->entry_slots == MAX_SLOTS)
            memcpy(batch->words[i] + SLOT_WORDS, entry + 1, sizeof *entry);
        batch->cqes[i] = (const struct io_uring_cqe *)batch->words[i];
    }
}

static unsigned take_entries(const struct uring *uring, struct batch *batch)
{
    for (;;) {
        /* Pairs with another poller's claim, so that the tail below is no older than this head. */
        unsigned head = __atomic_load_n(uring->head, __ATOMIC_ACQUIRE);
        /* Pairs with the kernel's store of the tail. Without it the entries could be stale. */
        unsigned ready = __atomic_load_n(uring->tail, __ATOMIC_ACQUIRE) - head;
        if (ready == 0)
            return 0;
        unsigned count = ready < uring->adapter.batch ? ready : uring->adapter.batch;
        copy_entries(uring, head, count, batch);
        /* Pairs with the kernel's load of the head, so that no slot is reused during the copy. */
        if (__atomic_compare_exchange_n(uring->head, &head, head + count, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
            return count;
    }
}

/*
 * Moves overflowed and deferred completions into the ring. This avoids io_uring_get_events(), which
 * may use a registered ring descriptor that is valid on only one thread.
 */
static int flush_kernel(const struct uring *uring)
{
    int status = io_uring_enter((unsigned)uring->ring_fd, 0, 0, IORING_ENTER_GETEVENTS, NULL);
    if (status >= 0 || status == -EINTR || status == -EAGAIN || status == -EBUSY)
        return 0;
    return lull_adapter_fail(&uring->adapter, "io_uring_enter", -status);
}

/* Runs the ring's deferred work before a sleep. Returns 0, -EAGAIN or an error, as `arm` does. */
static int finish_deferred_work(const struct uring *uring)
{
    int status = lull_uring_drain_deferred_work(uring->ring_fd);
    if (status >= 0 || status == -ETIME)
        return 0;
    if (status == -EINTR || status == -EAGAIN || status == -EBUSY)
        return -EAGAIN;
    return lull_adapter_fail(&uring->adapter, "io_uring_enter", -status);
}

/*
 * A poll enters the kernel when it finds the ring empty. Requests that complete as they are
 * submitted can keep it from ever being empty, and would then starve the deferred work.
 */
static bool is_flush_overdue(struct uring *uring)
{
    return uring->defers && ++uring->unflushed_batches >= BATCHES_PER_FLUSH &&
           (uring->always_enter || kernel_has_completions(uring));
}

static int poll_ring(lull_source *source, void *state)
{
    struct uring *uring = state;
    int status = lull_adapter_check_thread(&uring->adapter);
    if (status < 0)
        return status;
    struct batch batch;
    unsigned count = is_flush_overdue(uring) ? 0 : take_entries(uring, &batch);
    if (count == 0 && (uring->always_enter || kernel_has_completions(uring))) {
        if (uring->defers)
            uring->unflushed_batches = 0;
        status = flush_kernel(uring);
        if (status < 0)
            return status;
        count = take_entries(uring, &batch);
    }
    if (count == 0)
        return 0;
    disable_eventfd(uring);
    uring->complete(source, batch.cqes, count, uring->adapter.arg);
    return (int)count;
}

/* The ring's own descriptor needs no arming, but only a source with `arm` counts as signalling. */
static int arm_ring_fd(void *state)
{
    (void)state;
    return 0;
}

static int arm_eventfd(void *state)
{
    const struct uring *uring = state;
    int status = lull_adapter_check_thread(&uring->adapter);
    if (status < 0)
        return status;
    eventfd_t signals = 0;
    if (eventfd_read(uring->event_fd, &signals) < 0 && errno != EAGAIN)
        return lull_adapter_fail(&uring->adapter, "reading the eventfd", errno);
    /*
     * The kernel stores the tail and then loads these flags. This store must likewise come before
     * the load of the tail below, or each side could miss the other's write.
     */
    __atomic_fetch_and(uring->eventfd_flags, ~IORING_CQ_EVENTFD_DISABLED, __ATOMIC_SEQ_CST);
    if (uring->always_enter || kernel_has_completions(uring))
        status = uring->defers ? finish_deferred_work(uring) : flush_kernel(uring);
    if (status < 0)
        return status;
    unsigned tail = __atomic_load_n(uring->tail, __ATOMIC_SEQ_CST);
    return tail != __atomic_load_n(uring->head, __ATOMIC_RELAXED) ? -EAGAIN : 0;
}

static void detach_eventfd(struct lull_adapter *adapter)
{
    const struct uring *uring = (const struct uring *)adapter;
    (void)io_uring_register((unsigned)uring->ring_fd, IORING_UNREGISTER_EVENTFD, NULL, 0);
    __atomic_fetch_and(uring->eventfd_flags, ~IORING_CQ_EVENTFD_DISABLED, __ATOMIC_RELAXED);
    close(uring->event_fd);
}

/* Returns a negative errno but sets no error message, since most rings have a fallback. */
static int attach_eventfd(struct uring *uring, unsigned *flags, lull_source_options *source)
{
    uring->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (uring->event_fd < 0)
        return -errno;
    int status =
        io_uring_register((unsigned)uring->ring_fd, IORING_REGISTER_EVENTFD, &uring->event_fd, 1);
    if (status < 0) {
        close(uring->event_fd);
        return status;
    }
    uring->eventfd_flags = flags;
    uring->adapter.detach = detach_eventfd;
    source->arm = arm_eventfd;
    source->fd = uring->event_fd;
    source->flags = LULL_SOURCE_ARM_LAST;
    return 0;
}

static int refuse_deferred(const struct uring *uring, int status)
{
    const char *name = uring->adapter.name;
    if (status == -EBUSY)
        return lull_set_error(status,
                              "%s: the ring already has an eventfd, and with "
                              "IORING_SETUP_DEFER_TASKRUN the source needs its own",
                              name);
    if (status == -EEXIST)
        return lull_set_error(-EPERM, "%s: %s, so only the thread that submits to it may add it",
                              name, uring->adapter.confinement);
    return lull_adapter_fail(&uring->adapter, "giving the ring an eventfd", -status);
}

static int attach_descriptor(struct uring *uring, const struct io_uring *ring,
                             lull_source_options *source)
{
    /* Deferred work signals only the eventfd, and not the ring's descriptor. */
    if (ring->flags & IORING_SETUP_DEFER_TASKRUN) {
        int status = attach_eventfd(uring, ring->cq.kflags, source);
        return status < 0 ? refuse_deferred(uring, status) : 0;
    }
    /*
     * On a single-issuer ring only the issuer could unregister the eventfd, but any thread may run
     * the release, so such a ring goes without.
     */
    if ((ring->flags & IORING_SETUP_SINGLE_ISSUER) || ring->cq.kflags == NULL ||
        attach_eventfd(uring, ring->cq.kflags, source) < 0) {
        source->arm = arm_ring_fd;
        source->fd = ring->ring_fd;
    }
    return 0;
}

/* Returns whether a ring with these flags can hold completions in the kernel without saying so. */
static bool lacks_pending_flag(unsigned setup)
{
    if (setup & IORING_SETUP_IOPOLL)
        return !(setup & IORING_SETUP_SQPOLL);
    return (setup & (IORING_SETUP_COOP_TASKRUN | IORING_SETUP_DEFER_TASKRUN)) &&
           !(setup & IORING_SETUP_TASKRUN_FLAG);
}

static int attach_ring(struct uring *uring, const struct io_uring *ring,
                       lull_source_options *source)
{
    if (ring->flags & IORING_SETUP_CQE_MIXED)
        return lull_set_error(-ENOTSUP, "%s: the source cannot read an IORING_SETUP_CQE_MIXED ring",
                              uring->adapter.name);
    if (ring->cq.khead == NULL || ring->ring_fd < 0)
        return lull_set_error(-EBADF, "%s: the ring is not set up, or its descriptor is closed",
                              uring->adapter.name);
    uring->head = ring->cq.khead;
    uring->tail = ring->cq.ktail;
    uring->kernel_flags = ring->sq.kflags;
    uring->slots = ring->cq.cqes;
    uring->mask = ring->cq.ring_mask;
    uring->entry_slots = ring->flags & IORING_SETUP_CQE32 ? MAX_SLOTS : 1;
    uring->always_enter = lacks_pending_flag(ring->flags);
    uring->defers = (ring->flags & IORING_SETUP_DEFER_TASKRUN) != 0;
    uring->ring_fd = ring->ring_fd;
    source->pending = uring->always_enter ? NULL : ring_pending;

    int status = 0;
    if (ring->flags & IORING_SETUP_DEFER_TASKRUN)
        status = lull_adapter_confine(&uring->adapter, "the ring has IORING_SETUP_DEFER_TASKRUN");
    if (status < 0 || (ring->flags & IORING_SETUP_IOPOLL))
        return status;
    return attach_descriptor(uring, ring, source);
}

int lull_uring_add(lull_engine *engine, struct io_uring *ring, const lull_uring_options *options,
                   lull_source **out)
{
    lull_uring_options given;
    int status = lull_options_copy(&given, sizeof given, options, "lull_uring_options");
    if (status < 0)
        return status;
    if (ring == NULL || given.complete == NULL)
        return lull_set_error(-EINVAL, "lull_uring_add needs a ring and the option `complete`");

    struct lull_adapter_options common = {given.name, given.arg, given.release, given.flags,
                                          given.batch};
    void *state = NULL;
    status = lull_adapter_create("uring", &common, sizeof(struct uring), &state);
    if (status < 0)
        return status;
    struct uring *uring = state;
    uring->complete = given.complete;

    lull_source_options source = {.poll = poll_ring};
    status = attach_ring(uring, ring, &source);
    return lull_adapter_finish(&uring->adapter, status, engine, &source, out);
}
