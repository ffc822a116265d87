/* The private layout of a lull_event, for the calls that wait on one. */
#ifndef LULL_SYNC_EVENT_H
#define LULL_SYNC_EVENT_H

#include "sync/notifier.h"
#include "wait/idle.h"

/*
 * Processes with different releases of lull may share an event, so its layout has a version. An
 * event that was only zeroed is private, and has none.
 */
#define LULL_EVENT_LAYOUT 0x6c756c01U

struct __attribute__((may_alias)) lull_event_layout {
    /* These are written only around a sleep, so notifiers and spinners all keep a copy. */
    uint32_t layout;
    struct lull_eventcount eventcount;
    /* This puts the next field on another cache line, wherever the event lies. */
    char padding[LULL_LINE_BYTES];
    struct lull_notifier notifier;
};

static inline bool lull_event_is_aligned(const lull_event *event)
{
    /* Without volatile, the compiler would assume the type's alignment and drop the check. */
    volatile uintptr_t address = (uintptr_t)event;
    return event != NULL && address % _Alignof(lull_event) == 0;
}

static inline bool lull_event_is_valid(const lull_event *event)
{
    const struct lull_event_layout *self = (const struct lull_event_layout *)event;
    return lull_event_is_aligned(event) && (self->layout == 0 || self->layout == LULL_EVENT_LAYOUT);
}

static inline int lull_fail_bad_event(void)
{
    return lull_fail(-EINVAL, "the event is NULL or misaligned, or was neither zeroed nor "
                              "initialised, or was initialised by a lull with another layout");
}

/* `code` is a code address, which gives each condition on one event its own wait history. */
static inline struct lull_wait_options lull_event_wait_options(lull_event *event, uintptr_t code,
                                                               uint64_t deadline)
{
    struct lull_event_layout *self = (struct lull_event_layout *)event;
    return (struct lull_wait_options){.deadline = deadline,
                                      .site = (uintptr_t)event ^ code,
                                      .eventcount = &self->eventcount,
                                      .locate = lull_notifier_locate,
                                      .locate_arg = &self->notifier};
}

#endif
