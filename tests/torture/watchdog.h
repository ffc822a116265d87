/*
 * Tells a hang from a slow machine, by never going by the time that has passed. Once a round is
 * late the other parts rest. It is a lost wake-up if the ranks' threads then all sleep, look after
 * look, and a livelock if the ranks burn CPU time without end.
 */
#ifndef LULL_TESTS_TORTURE_WATCHDOG_H
#define LULL_TESTS_TORTURE_WATCHDOG_H

#include "torture/part.h"

#define LOOK_NS (100 * TEST_MS)

struct watchdog {
    const pid_t *ranks; /* 0 for one that has ended */
    unsigned patience_s;
    unsigned marks[PARTS];
    unsigned looks[PARTS]; /* since the part's last mark */
    /* Since a late part last moved. */
    unsigned sleepy_looks;
    uint64_t cpu_ns;
    uint64_t last_cpu_ns;
};

enum verdict {
    VERDICT_FINE,
    VERDICT_LATE,
    VERDICT_HUNG /* and the parts and threads have been printed */
};

/* Call it once in LOOK_NS at most. */
enum verdict watchdog_look(struct watchdog *dog);

#endif
