/*
 * The `quota` suite: uneven work under a CPU quota of half the CPUs in use.
 *
 * Inside a real quota, lull is timed against the fixed policies. Anywhere else lull is given a fake
 * cgroup that throttles nothing, so times mean nothing and only lull's spinning is reported. In
 * both cases the time spent spinning comes from lull's own counters.
 */
#include "suites/quota.h"

#include "harness/fake_cgroup.h"
#include "harness/host.h"
#include "harness/trial.h"
#include "suites/regret.h"

#include <math.h>
#include <string.h>

#define MAX_PERCENT_SPINNING 10.0
/*
 * Three of the kernel's default periods, which is enough for the quota to run short and for lull to
 * notice.
 */
#define SETTLING_NS (300 * BENCH_MS)

enum {
    /* About 100 us at 3 GHz. The work alone uses up the quota, and many of the waits are short. */
    WORK_STEPS = 150000
};

static void add_to_fake_cgroup(const struct session *session)
{
    /*
     * mpirun's ranks are not children of the harness, but each participant is a rank's main thread.
     */
    if (session->subject.launch == LAUNCH_MPIRUN)
        fake_cgroup_add_processes(
            (pid_t[]){session->participants[0].thread, session->participants[1].thread}, 2);
    else
        fake_cgroup_add_processes(session->children, session->child_count);
}

static bool run_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    bool is_real = host_quota() > 0;
    bool is_lull = strcmp(session->subject.group, "lull") == 0;
    if (!is_real && spec->trial_number == 0)
        add_to_fake_cgroup(session);
    /*
     * Under the fake cgroup lull is the only subject, so the quota stays tight between its trials
     * and it needs to settle only once.
     */
    if (is_lull && (is_real || spec->trial_number == 0) &&
        !session_run(session, spec, "mean", SETTLING_NS))
        return false;
    if (!trial_run_default(spec, session, metrics))
        return false;
    double quota_ns = (is_real ? host_quota() : FAKE_CGROUP_QUOTA_CPUS) * trial_wall_ns(session);
    if (is_lull)
        trial_record(metrics, "spinning",
                     100 * (double)session_aggregate(session, "spun").sum / quota_ns);
    return true;
}

static void use_real_quota(struct bench_case *spec)
{
    unsigned pairs = (unsigned)ceil(host_quota());
    if (2 * pairs > host_cpus() && pairs > 1)
        pairs = host_cpus() / 2;
    spec->participants = 2 * pairs;
    /* Throttling happens once per period, so a trial must span several periods. */
    spec->trial_ns = 3 * spec->regime->trial_ms * BENCH_MS;
    spec->remark = "spinning is read from lull's own counters.";
}

static void use_fake_quota(struct bench_case *spec)
{
    spec->participants = 2 * FAKE_CGROUP_QUOTA_CPUS;
    spec->remark =
        "spinning is read from lull's own counters, under a fake cgroup that throttles nothing.";
    /* An unnamed entry ends each list, so this removes the baselines and the regret. */
    spec->subjects[1] = (struct subject){0};
    spec->figures[0] = (struct figure){0};
    spec->set_up = fake_cgroup_create;
    spec->tear_down = fake_cgroup_remove;
}

void quota_run(struct bench_case *spec)
{
    spec->load[0] = '\0';
    bench_append(spec->load, sizeof spec->load, "work=%d uneven=1", WORK_STEPS);
    spec->has_tail = false;
    spec->trial = run_trial;
    if (host_quota() > 0)
        use_real_quota(spec);
    else
        use_fake_quota(spec);
    case_add_figure(spec, (struct figure){"quota spent spinning", "spinning",
                                          spec->subjects[0].name, .target = MAX_PERCENT_SPINNING});
    run_case(spec);
}

void suite_quota(void)
{
    for (enum primitive primitive = 0; primitive < PRIMITIVE_COUNT; primitive++) {
        struct bench_case spec = regret_case(primitive, &REGIME_QUOTA);
        case_set_name(&spec, "quota/%s", regret_name(primitive));
        quota_run(&spec);
    }
}
