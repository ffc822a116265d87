/* A check is a small program that uses lull's real source, with the mutants that must fail it. */
#ifndef LULL_TESTS_CHECK_H
#define LULL_TESTS_CHECK_H

#include "kernel.h"
#include "machine.h"

enum {
    MAX_MUTANTS = 8
};

/*
 * In `function`, each atomic operation whose object's expression contains `text` becomes relaxed,
 * and each call of a fence whose name contains `text` is dropped. `verdict` is the expected
 * failure.
 */
struct mutant {
    const char *function;
    const char *text;
    enum machine_verdict verdict;
};

struct check {
    const char *name; /* NULL ends a list */
    struct machine_program program;
    unsigned runs;
    struct mutant mutants[MAX_MUTANTS];
};

extern const struct check barrier_checks[];
extern const struct check engine_checks[];
extern const struct check event_checks[];
extern const struct check litmus_checks[];
extern const struct check mutex_checks[];
extern const struct check pool_checks[];
extern const struct check queue_checks[];
extern const struct check removal_checks[];
extern const struct check ring_checks[];
extern const struct check safepoint_checks[];
extern const struct check word_checks[];

#endif
