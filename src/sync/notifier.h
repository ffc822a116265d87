/*
 * Remembers on which CPU the threads that notify an object run, so that a waiter can tell whether
 * it shares a CPU with them. It affects only the speed of waits. Async-signal-safe.
 */
#ifndef LULL_SYNC_NOTIFIER_H
#define LULL_SYNC_NOTIFIER_H

#include "wait/wait.h"

#include <sched.h>

enum {
    LULL_NOTIFIER_NO_CPU = 0,
    LULL_NOTIFIER_SEVERAL_CPUS = -1,
    /* Once in this many notifies, a thread replaces "several CPUs" with its own CPU. */
    LULL_NOTIFIES_PER_RESET = 64
};

/*
 * The CPU that all recent notifiers ran on plus one, or one of the values above, so that zero is
 * the first state. Storing the last notifier's CPU instead would make threads that notify each
 * other through one object bounce this cache line, and each would find its own CPU here.
 */
struct lull_notifier {
    atomic_int cpu;
};

extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL unsigned lull_notifies_among_several;

/* Call it on each notification. */
static inline void lull_notifier_record(struct lull_notifier *notifier)
{
    int cpu = sched_getcpu() + 1;
    int known = LULL_GET(&notifier->cpu);
    if (known == LULL_NOTIFIER_NO_CPU ||
        (known == LULL_NOTIFIER_SEVERAL_CPUS &&
         ++lull_notifies_among_several % LULL_NOTIFIES_PER_RESET == 0)) {
        LULL_SET(&notifier->cpu, cpu);
    } else if (known != cpu && known != LULL_NOTIFIER_SEVERAL_CPUS) {
        LULL_SET(&notifier->cpu, LULL_NOTIFIER_SEVERAL_CPUS);
    }
}

/* A lull_locate_fn whose argument is a struct lull_notifier. */
enum lull_peer lull_notifier_locate(void *notifier, int cpu);

#endif
