/* Events. wait/sleepers.h says why no wake-up is lost, and names the models that check it. */
#include "wait/machine.h"
#include "wait/sleepers.h"

#include <sched.h>
#include <string.h>

/* Processes with different releases of lull may share an event, so its layout has a number. */
#define EVENT_LAYOUT 0x6c756c01U

/* A thread's every so-manyth notify forgets the CPUs that earlier notifiers ran on. */
enum {
    FORGET_EVERY = 64
};

struct __attribute__((may_alias)) event {
    /* Written only around a sleep, so notifiers and spinners all keep a copy of this line. */
    LULL_OWN_LINE uint32_t layout;
    struct lull_sleepers sleepers;
    /*
     * The one CPU that recent notifiers ran on, or SEVERAL_CPUS. Keeping the last CPU instead would
     * make parties that talk through one event pass this line back and forth, and find themselves.
     */
    LULL_OWN_LINE atomic_int notifier_cpu;
};

enum {
    NO_CPU = -1,
    SEVERAL_CPUS = -2
};

_Static_assert(sizeof(struct event) == sizeof(lull_event), "the public type holds the private one");
LULL_ASSERT_APART(struct event, sleepers, notifier_cpu);

static LULL_THREAD_LOCAL unsigned notifies_among_several;

int lull_event_init(lull_event *event, unsigned flags)
{
    /* The compiler would otherwise take the type's alignment on trust. */
    volatile uintptr_t address = (uintptr_t)event;
    if (event == NULL || address % _Alignof(lull_event) != 0) {
        return lull_fail(-EINVAL, "an event must lie at a multiple of 64 bytes; see aligned_alloc");
    }
    if ((flags & ~LULL_SHARED) != 0) {
        return lull_set_error(-EINVAL, "an event has no flag %#x", flags & ~LULL_SHARED);
    }
    int result = lull_settings_load_once();
    if (result < 0) {
        return result;
    }
    memset(event, 0, sizeof *event);
    struct event *self = (struct event *)event;
    self->layout = EVENT_LAYOUT;
    self->sleepers.shared = (flags & LULL_SHARED) != 0;
    atomic_init(&self->notifier_cpu, NO_CPU);
    return 0;
}

/* Notes the notifier's CPU, and says whether there is anyone to wake. */
static bool announce(struct event *self)
{
    int cpu = sched_getcpu();
    int known = atomic_load_explicit(&self->notifier_cpu, memory_order_relaxed);
    if (known == NO_CPU ||
        (known == SEVERAL_CPUS && ++notifies_among_several % FORGET_EVERY == 0)) {
        atomic_store_explicit(&self->notifier_cpu, cpu, memory_order_relaxed);
    } else if (known != cpu && known != SEVERAL_CPUS) {
        atomic_store_explicit(&self->notifier_cpu, SEVERAL_CPUS, memory_order_relaxed);
    }
    /* Orders the caller's store of the condition before the load of the sleepers. */
    lull_fence();
    return lull_sleepers_any(&self->sleepers);
}

void lull_event_notify(lull_event *event)
{
    struct event *self = (struct event *)event;
    if (announce(self)) {
        lull_sleepers_wake_all(&self->sleepers);
    }
}

void lull_event_notify_one(lull_event *event)
{
    struct event *self = (struct event *)event;
    if (announce(self)) {
        lull_sleepers_wake_one(&self->sleepers);
    }
}

static enum lull_peer locate_notifier(void *arg, int cpu)
{
    struct event *self = arg;
    return lull_peer_on(atomic_load_explicit(&self->notifier_cpu, memory_order_relaxed), cpu);
}

int lull_event_wait(lull_event *event, lull_ready_fn ready, void *arg, uint64_t deadline)
{
    struct event *self = (struct event *)event;
    if (self->layout != EVENT_LAYOUT) {
        return lull_fail(-EINVAL,
                         "the event was not initialised, or by a lull with another layout");
    }
    if (ready == NULL) {
        return lull_fail_no_condition();
    }
    if (lull_would_deadlock(deadline)) {
        return lull_fail_in_callback();
    }
    struct lull_waiter waiter;
    lull_waiter_init(&waiter, deadline, locate_notifier, self);
    return lull_sleepers_wait(&self->sleepers, &waiter, ready, arg);
}
