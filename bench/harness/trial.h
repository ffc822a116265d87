/*
 * The standard kinds of trial, which a case's own `trial` function can build on. Each runs one
 * subject once, adds what it measured to `metrics`, and returns false if the subject fails.
 */
#ifndef LULL_BENCH_HARNESS_TRIAL_H
#define LULL_BENCH_HARNESS_TRIAL_H

#include "harness/session.h"

/* Calls trial_run_idle() in an idle regime and trial_run_busy() in any other, for `trial_ns`. */
bool trial_run_default(const struct bench_case *spec, struct session *session, json_t *metrics);

/*
 * Runs rounds back to back for `ns`, and records "time" and "cpu". It adds "p50" and "p99" if the
 * case has `has_tail`, "rate" if there are several leaders or the load has a window, and
 * "bandwidth" if the load has a window.
 */
bool trial_run_busy(const struct bench_case *spec, struct session *session, uint64_t ns,
                    json_t *metrics);

/*
 * Lets the participants wait for `ns`, after which the leader wakes them once. Records the wake-up
 * latency as "time" and the waiters' CPU use as "cpu".
 */
bool trial_run_idle(const struct bench_case *spec, struct session *session, uint64_t ns,
                    json_t *metrics);

/*
 * Runs the number of steps that the load gives, and records their total "time" and "cpu". After
 * each trial all subjects have made the same steps, so it ends with trial_check_state().
 */
bool trial_run_steps(const struct bench_case *spec, struct session *session, json_t *metrics);

/* Fails the subject unless each `state` in its replies is that of the trial's first subject. */
bool trial_check_state(const struct bench_case *spec, struct session *session);

void trial_record(json_t *metrics, const char *metric, double value);

/* Returns the time from the start of the last command until its last participant finished. */
double trial_wall_ns(const struct session *session);

/* Records the participants' CPU time during the last command as "cpu", in percent of one CPU. */
void trial_record_cpu(const struct session *session, json_t *metrics);

#endif
