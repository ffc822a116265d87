/*
 * Detects hangs. Elapsed time alone never counts as one, so a slow machine raises no alarm. Once a
 * round is late, the other parts pause. If all threads of the ranks are then asleep at many checks,
 * a wake-up was lost. If the ranks keep using CPU time without finishing the round, it is a
 * livelock.
 */
#ifndef LULL_TESTS_TORTURE_WATCHDOG_H
#define LULL_TESTS_TORTURE_WATCHDOG_H

#include "torture/part.h"

#define CHECK_NS (100 * TEST_MS)

struct watchdog {
    const pid_t *ranks; /* 0 for a rank that has ended */
    unsigned hang_timeout_s;
    unsigned marks[PARTS];
    unsigned checks[PARTS]; /* since the part last started or ended a round */
    /* These are reset whenever any part starts or ends a round. */
    unsigned asleep_checks;
    uint64_t cpu_ns;
    uint64_t last_cpu_ns;
};

enum watchdog_state {
    WATCHDOG_OK,
    WATCHDOG_LATE,
    WATCHDOG_HUNG /* the state of the parts and threads has been printed */
};

/* Call it at most once every CHECK_NS. */
enum watchdog_state watchdog_check(struct watchdog *watchdog);

#endif
