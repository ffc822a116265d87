/* The usual turns, which a case's own `turn` can build on. Each returns false if the subject fails.
 */
#ifndef LULL_BENCH_TURN_H
#define LULL_BENCH_TURN_H

#include "harness/session.h"

/* turn_idle() in an idle regime, and otherwise turn_busy(), for the case's turn_ns. */
bool turn_measure(const struct bench_case *owner, struct session *session, json_t *metrics);

/*
 * Rounds for `ns`. Gives time and cpu; p50 and p99 with has_tail; rate with several leaders or a
 * window; and bandwidth with a window.
 */
bool turn_busy(const struct bench_case *owner, struct session *session, uint64_t ns,
               json_t *metrics);

/* One event, after `ns`. Gives the delay of the wake-up as time, and the waiters' cpu. */
bool turn_idle(const struct bench_case *owner, struct session *session, uint64_t ns,
               json_t *metrics);

/*
 * The load's fixed steps, for a case with two subjects. Gives their whole time, and cpu. Both have
 * made the same steps after each turn, so the `state` that they report must be the same.
 */
bool turn_steps(const struct bench_case *owner, struct session *session, json_t *metrics);

void turn_record(json_t *metrics, const char *metric, double value);

/* From the last command's start until its last party was done. */
double turn_wall_ns(const struct session *session);

/* The CPU time of that command's parties, as a percentage of one CPU. */
void turn_record_cpu(const struct session *session, json_t *metrics);

#endif
