#include "harness/trial.h"

/* A fixed number of steps can take this long where every message loses a time slice. */
#define STEPS_PATIENCE_NS (120 * BENCH_SECOND)

void turn_record(json_t *metrics, const char *metric, double value)
{
    json_object_set_new(metrics, metric, json_real(value));
}

double turn_wall_ns(const struct session *session)
{
    return (double)(session_tally(session, "left").most - session->start);
}

void turn_record_cpu(const struct session *session, json_t *metrics)
{
    turn_record(metrics, "cpu",
                100 * (double)session_tally(session, "cpu").sum / turn_wall_ns(session));
}

static bool lacks(struct session *session, const char *key)
{
    if (session_tally(session, key).most == 0)
        session->failure = "its reply lacks a number that the turn needs";
    return session->failure != NULL;
}

static bool sample_tail(const struct bench_case *owner, struct session *session, uint64_t ns,
                        json_t *metrics)
{
    if (!session_play(session, owner, "tail", ns))
        return false;
    struct tally medians = session_tally(session, "p50");
    if (medians.count != 0) {
        turn_record(metrics, "p50", (double)medians.sum / medians.count);
        turn_record(metrics, "p99", (double)session_tally(session, "p99").most);
    }
    return true;
}

/* Each pair weighs the same, so that one that races ahead cannot hide those that it starves. */
static double mean_reciprocal(const struct session *session, const char *key)
{
    double sum = 0;
    unsigned count = 0;
    for (unsigned i = 0; i < session->asked; i++) {
        uint64_t value = words_number(session->parties[i].reply, key, 0);
        if (value != 0) {
            sum += 1 / (double)value;
            count++;
        }
    }
    return sum / count;
}

bool turn_busy(const struct bench_case *owner, struct session *session, uint64_t ns,
               json_t *metrics)
{
    if (!session_play(session, owner, "mean", ns) || lacks(session, "operations") ||
        lacks(session, "finish"))
        return false;
    /* One span for all the leaders, so that one that was kept off the CPUs counts as slow. */
    double span =
        (double)(session_tally(session, "finish").most - session_tally(session, "begin").least);
    struct tally operations = session_tally(session, "operations");
    turn_record(metrics, "time", span * mean_reciprocal(session, "operations"));
    turn_record_cpu(session, metrics);
    double rate = (double)operations.sum / span * BENCH_SECOND;
    bool has_window = words_find(owner->load, "window") != NULL;
    if (has_window || operations.count > 1)
        turn_record(metrics, "rate", rate);
    if (has_window)
        turn_record(metrics, "bandwidth", rate * (double)words_number(owner->load, "size", 0));
    return !owner->has_tail || sample_tail(owner, session, ns / 4, metrics);
}

bool turn_idle(const struct bench_case *owner, struct session *session, uint64_t ns,
               json_t *metrics)
{
    if (!session_play(session, owner, "idle", ns) || lacks(session, "sent") ||
        lacks(session, "woke"))
        return false;
    turn_record(metrics, "time",
                (double)session_tally(session, "woke").most -
                    (double)session_tally(session, "sent").least);
    turn_record_cpu(session, metrics);
    return true;
}

bool turn_measure(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    if (owner->regime->is_idle)
        return turn_idle(owner, session, owner->turn_ns, metrics);
    return turn_busy(owner, session, owner->turn_ns, metrics);
}

bool turn_steps(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    static const struct session *first;
    static unsigned first_number;
    static uint64_t first_state;
    if (!session_play(session, owner, "run", STEPS_PATIENCE_NS))
        return false;
    turn_record(metrics, "time", turn_wall_ns(session));
    if (session_tally(session, "cpu").count != 0)
        turn_record_cpu(session, metrics);
    uint64_t state = session_tally(session, "state").most;
    if (first == NULL || first == session || first_number != owner->number) {
        first = session;
        first_number = owner->number;
        first_state = state;
        return true;
    }
    first = NULL;
    if (state != first_state)
        session->failure = "its state differs from the other subject's";
    return state == first_state;
}
