/*
 * Makes the allocations and system calls fail that lull makes during an ATTEMPT, on any of its
 * threads. It also counts the resources that the process holds, to find leaks.
 */
#ifndef LULL_TESTS_FAULTS_INJECT_H
#define LULL_TESTS_FAULTS_INJECT_H

#include "faults/lifecycles.h"
#include "support/support.h"

enum fault {
    FAULT_NONE,
    FAULT_ONE,        /* the n-th call fails */
    FAULT_PERSISTENT, /* the n-th call and all later ones fail, until the ATTEMPT returns */
    /* RLIMIT_NOFILE leaves n - 1 descriptors free, until an ATTEMPT has been refused. */
    FAULT_DESCRIPTORS,
    FAULT_KINDS
};

/* One run of a test with one fault. It is in shared memory. */
struct trial {
    enum fault fault;
    unsigned number;          /* n */
    atomic_bool was_injected; /* there was an n-th call, or the limit made a difference */
    atomic_bool refused;
    atomic_bool ranks_disagree; /* one rank has joined the job and the other has not */
    const char *failed_call;    /* the call that failed first */
    struct resources {
        long blocks;
        long mapped_bytes;
        long threads;
        long descriptors;
    } remaining;
};

extern struct trial *trial;

/*
 * Runs use() in a new process for n = 1, 2, and so on, until there is no n-th call to fail. Each
 * time it checks that no more resources remain than without a fault. If `peer` is not NULL, it runs
 * at the same time in another process, without faults. Returns the number of trials in which an
 * ATTEMPT was refused.
 */
unsigned inject_each(enum fault fault, void (*use)(void), void (*peer)(void));

/*
 * Calls inject_each() with each kind of fault. With FAULT_ONE and FAULT_PERSISTENT, at least
 * `min_refusals` trials must be refused.
 */
void inject_all(void (*use)(void), void (*peer)(void), unsigned min_refusals);

/* These are for wrappers.c. */
bool inject_must_fail(const char *name, int error);
extern atomic_long held_blocks;
extern atomic_long held_bytes;
extern atomic_long held_threads;

#endif
