/*
 * Fails the allocations and system calls that lull makes during an ATTEMPT, on any of its threads,
 * and counts what the process holds.
 */
#ifndef LULL_TESTS_FAULTS_INJECT_H
#define LULL_TESTS_FAULTS_INJECT_H

#include "faults/uses.h"
#include "support/support.h"

enum fault {
    FAULT_NONE,
    FAULT_ONE,         /* the n-th call fails */
    FAULT_LASTING,     /* and so does each further one, until the ATTEMPT returns */
    FAULT_DESCRIPTORS, /* RLIMIT_NOFILE leaves n - 1 free, until an ATTEMPT has been refused */
    FAULT_KINDS
};

/* Lies in shared memory. */
struct trial {
    enum fault fault;
    unsigned number;    /* n */
    atomic_bool struck; /* there was an n-th call, or the limit made a difference */
    atomic_bool refused;
    atomic_bool is_apart; /* ranks disagree on whether they have joined */
    const char *victim;   /* the call that failed first */
    struct holdings {
        long blocks;
        long mapped_bytes;
        long threads;
        long descriptors;
    } left;
};

extern struct trial *trial;

/*
 * For each n from 1 until nothing is struck, runs use() in a fresh process, and checks that no more
 * is left there than without a fault. Returns how many trials were refused. `beside`, if it is not
 * NULL, runs meanwhile in another process, with no faults.
 */
unsigned inject_each(enum fault fault, void (*use)(void), void (*beside)(void));

/* Does that with each kind of fault, and checks that at least `least` trials were refused. */
void inject_all(void (*use)(void), void (*beside)(void), unsigned least);

/* For the stand-ins. */
bool inject_must_fail(const char *name, int error);
extern atomic_long held_blocks;
extern atomic_long held_bytes;
extern atomic_long held_threads;

#endif
