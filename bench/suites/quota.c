/*
 * Uneven work under a CPU quota of half the CPUs in use. Inside a real quota that is timed against
 * the fixed policies. Elsewhere lull is shown a made-up one, and only its spinning is counted.
 */
#include "suites/quota.h"

#include "harness/fake_cgroup.h"
#include "harness/host.h"
#include "harness/trial.h"
#include "suites/regret.h"

#include <math.h>
#include <string.h>

#define MOST_PERCENT_SPINNING 10.0
/* Three of the kernel's usual periods: time for the quota to get tight, and for lull to notice. */
#define SETTLING_NS (300 * BENCH_MS)

enum {
    /* About 100 us at 3 GHz: the work alone fills the quota, and many waits are short. */
    WORK_STEPS = 150000
};

static void admit(const struct session *session)
{
    /* Under mpirun the ranks are no children of the harness; each party is a rank's main thread. */
    if (session->subject.launch == LAUNCH_MPIRUN)
        cgroup_admit((pid_t[]){session->parties[0].thread, session->parties[1].thread}, 2);
    else
        cgroup_admit(session->children, session->child_count);
}

static bool play(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    bool is_real = host_quota() > 0;
    bool is_lull = strcmp(session->subject.group, "lull") == 0;
    if (!is_real && owner->number == 0)
        admit(session);
    /* Between the turns of a subject that runs alone, the quota stays tight. */
    if (is_lull && (is_real || owner->number == 0) &&
        !session_play(session, owner, "mean", SETTLING_NS))
        return false;
    if (!turn_measure(owner, session, metrics))
        return false;
    double quota_ns = (is_real ? host_quota() : CGROUP_QUOTA_CPUS) * turn_wall_ns(session);
    if (is_lull)
        turn_record(metrics, "spinning",
                    100 * (double)session_tally(session, "spun").sum / quota_ns);
    return true;
}

static void use_real_quota(struct bench_case *description)
{
    unsigned pairs = (unsigned)ceil(host_quota());
    if (2 * pairs > host_cpus() && pairs > 1)
        pairs = host_cpus() / 2;
    description->parties = 2 * pairs;
    /* Throttling comes once a period, so a turn needs several. */
    description->turn_ns = 3 * description->regime->turn_ms * BENCH_MS;
}

static void use_made_up_quota(struct bench_case *description)
{
    description->parties = 2 * CGROUP_QUOTA_CPUS;
    description->subjects[0].settings = "under a made-up cgroup that throttles nothing";
    description->subjects[1] = (struct subject){0};
    description->figures[0] = (struct figure){0};
    description->set_up = cgroup_make_up;
    description->tear_down = cgroup_remove;
}

void quota_run(struct bench_case *description)
{
    description->load[0] = '\0';
    words_append(description->load, sizeof description->load, "work=%d uneven=1", WORK_STEPS);
    description->has_tail = false;
    description->turn = play;
    if (host_quota() > 0)
        use_real_quota(description);
    else
        use_made_up_quota(description);
    case_add_figure(description, (struct figure){"quota spent spinning", "spinning",
                                                 description->subjects[0].name,
                                                 .target = MOST_PERCENT_SPINNING});
    case_run(description);
}

void suite_quota(void)
{
    for (enum waiting waiting = 0; waiting < WAITING_COUNT; waiting++) {
        struct bench_case description = regret_case(waiting, &REGIME_QUOTA);
        case_name(&description, "quota/%s", regret_name(waiting));
        quota_run(&description);
    }
}
