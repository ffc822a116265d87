/* Runs the standard kinds of trial, and turns the participants' replies into metrics. */
#include "harness/trial.h"

#include <string.h>

/* A fixed number of steps can take this long when every message costs a time slice. */
#define STEPS_TIMEOUT_NS (120 * BENCH_SECOND)

void trial_record(json_t *metrics, const char *metric, double value)
{
    json_object_set_new(metrics, metric, json_real(value));
}

double trial_wall_ns(const struct session *session)
{
    return (double)(session_aggregate(session, "left").max - session->start);
}

void trial_record_cpu(const struct session *session, json_t *metrics)
{
    trial_record(metrics, "cpu",
                 100 * (double)session_aggregate(session, "cpu").sum / trial_wall_ns(session));
}

static bool fail_if_missing(struct session *session, const char *key)
{
    if (session_aggregate(session, key).max == 0)
        session->failure = "its reply lacks a value that the trial needs";
    return session->failure != NULL;
}

static bool sample_tail(const struct bench_case *spec, struct session *session, uint64_t ns,
                        json_t *metrics)
{
    if (!session_run(session, spec, "tail", ns))
        return false;
    struct aggregate medians = session_aggregate(session, "p50");
    if (medians.count != 0) {
        trial_record(metrics, "p50", (double)medians.sum / medians.count);
        trial_record(metrics, "p99", (double)session_aggregate(session, "p99").max);
    }
    return true;
}

/*
 * Returns the mean of 1 / `key` over the replies. This gives every pair the same weight in the time
 * per operation, so that a pair that races ahead cannot hide the pairs that it starves.
 */
static double mean_reciprocal(const struct session *session, const char *key)
{
    double sum = 0;
    unsigned count = 0;
    for (unsigned i = 0; i < session->active_count; i++) {
        uint64_t value = protocol_number(session->participants[i].reply, key, 0);
        if (value != 0) {
            sum += 1 / (double)value;
            count++;
        }
    }
    return sum / count;
}

bool trial_run_busy(const struct bench_case *spec, struct session *session, uint64_t ns,
                    json_t *metrics)
{
    if (!session_run(session, spec, "mean", ns) || fail_if_missing(session, "operations") ||
        fail_if_missing(session, "finish"))
        return false;
    /*
     * All leaders are timed over the same span, so one that was kept off the CPUs counts as slow.
     */
    double span = (double)(session_aggregate(session, "finish").max -
                           session_aggregate(session, "begin").min);
    struct aggregate operations = session_aggregate(session, "operations");
    trial_record(metrics, "time", span * mean_reciprocal(session, "operations"));
    trial_record_cpu(session, metrics);
    double rate = (double)operations.sum / span * BENCH_SECOND;
    bool has_window = protocol_find(spec->load, "window") != NULL;
    if (has_window || operations.count > 1)
        trial_record(metrics, "rate", rate);
    if (has_window)
        trial_record(metrics, "bandwidth", rate * (double)protocol_number(spec->load, "size", 0));
    return !spec->has_tail || sample_tail(spec, session, ns / 4, metrics);
}

bool trial_run_idle(const struct bench_case *spec, struct session *session, uint64_t ns,
                    json_t *metrics)
{
    if (!session_run(session, spec, "idle", ns) || fail_if_missing(session, "sent") ||
        fail_if_missing(session, "woke"))
        return false;
    trial_record(metrics, "time",
                 (double)session_aggregate(session, "woke").max -
                     (double)session_aggregate(session, "sent").min);
    trial_record_cpu(session, metrics);
    return true;
}

bool trial_run_default(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (spec->regime->is_idle)
        return trial_run_idle(spec, session, spec->trial_ns, metrics);
    return trial_run_busy(spec, session, spec->trial_ns, metrics);
}

bool trial_check_state(const struct bench_case *spec, struct session *session)
{
    /* The state that the first subject reported in the current trial. */
    static struct {
        char name[CASE_NAME_BYTES];
        unsigned trial_number;
        uint64_t state;
    } first;
    struct aggregate states = session_aggregate(session, "state");
    if (strcmp(first.name, spec->name) != 0 || first.trial_number != spec->trial_number) {
        memcpy(first.name, spec->name, sizeof first.name);
        first.trial_number = spec->trial_number;
        first.state = states.max;
    }
    if (states.max != first.state || (states.count != 0 && states.min != first.state))
        session->failure = "its state differs from the other subject's";
    return session->failure == NULL;
}

bool trial_run_steps(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!session_run(session, spec, "run", STEPS_TIMEOUT_NS))
        return false;
    trial_record(metrics, "time", trial_wall_ns(session));
    if (session_aggregate(session, "cpu").count != 0)
        trial_record_cpu(session, metrics);
    return trial_check_state(spec, session);
}
