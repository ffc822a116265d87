/* What a lull_event holds, for the calls that wait on one. */
#ifndef LULL_WAIT_EVENT_H
#define LULL_WAIT_EVENT_H

#include "wait/idle.h"

/* Processes with different releases of lull may share an event, so its layout has a number. */
#define LULL_EVENT_LAYOUT 0x6c756c01U

struct __attribute__((may_alias)) lull_event_layout {
    /* Written only around a sleep, so notifiers and spinners all keep a copy of this line. */
    LULL_OWN_LINE uint32_t layout;
    struct lull_eventcount eventcount;
    /*
     * The one CPU that recent notifiers ran on, or SEVERAL_CPUS. Keeping the last CPU instead would
     * make parties that talk through one event pass this line back and forth, and find themselves.
     */
    LULL_OWN_LINE atomic_int notifier_cpu;
};

static inline bool lull_event_is_valid(const lull_event *event)
{
    return ((const struct lull_event_layout *)event)->layout == LULL_EVENT_LAYOUT;
}

static inline int lull_fail_bad_event(void)
{
    return lull_fail(-EINVAL, "the event was not initialised, or by a lull with another layout");
}

enum lull_peer lull_event_locate_notifier(void *arg, int cpu);

/* `code` tells apart the conditions that are awaited on one event. */
static inline struct lull_wait_options lull_event_wait_options(lull_event *event, uintptr_t code,
                                                               uint64_t deadline)
{
    return (struct lull_wait_options){.deadline = deadline,
                                      .site = (uintptr_t)event ^ code,
                                      .eventcount =
                                          &((struct lull_event_layout *)event)->eventcount,
                                      .locate = lull_event_locate_notifier,
                                      .locate_arg = event};
}

#endif
