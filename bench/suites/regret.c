#include "suites/regret.h"

#include "harness/host.h"

#define MOST_REGRET 1.3
#define MOST_IDLE_PERCENT 0.2
#define MOST_STREAM_TIME 1.3

enum {
    /* About 1.5 us at 3 GHz. */
    BARRIER_WORK_STEPS = 2200
};

const char *regret_name(enum waiting waiting)
{
    static const char *const NAMES[] = {"wait", "barrier", "job"};
    return NAMES[waiting];
}

static enum launch launch_of(enum waiting waiting)
{
    return waiting == WAITING_JOB ? LAUNCH_RANKS : LAUNCH_ONCE;
}

struct subject regret_lull(enum waiting waiting)
{
    static const char *const KINDS[] = {"kind=events", "kind=barrier", "kind=job-messages"};
    return (struct subject){"lull", "lull", .launch = launch_of(waiting),
                            .arguments = KINDS[waiting]};
}

#define POLICY(name, words)                                                                        \
    {                                                                                              \
        name, "kind=fixed-flags " words, "kind=fixed-barrier " words                               \
    }

struct subject regret_baseline(enum waiting waiting, enum policy policy)
{
    static const struct {
        const char *name;
        const char *flags;
        const char *barrier;
    } POLICIES[] = {
        POLICY("spin", "policy=spin"),
        POLICY("yield", "policy=yield"),
        POLICY("futex", "policy=futex"),
        POLICY("spin 2 us, futex", "policy=futex spin-ns=2000"),
        POLICY("spin 50 us, futex", "policy=futex spin-ns=50000"),
    };
    return (struct subject){POLICIES[policy].name, "fixed", .launch = launch_of(waiting),
                            .arguments = waiting == WAITING_BARRIER ? POLICIES[policy].barrier
                                                                    : POLICIES[policy].flags};
}

static unsigned count_parties(enum waiting waiting, const struct regime *regime)
{
    if (regime->placement == ANY_CPU)
        return REGIME_PARTIES_A_CROWDED_CPU * host_cpus();
    bool fills_cpus = waiting == WAITING_BARRIER && regime->placement == CPU_EACH;
    return fills_cpus && !regime->is_idle && host_cpus() > 2 ? host_cpus() : 2;
}

struct bench_case regret_case(enum waiting waiting, const struct regime *regime)
{
    struct bench_case description = {.regime = regime,
                                     .parties = count_parties(waiting, regime),
                                     .has_tail = true,
                                     .subjects = {regret_lull(waiting)}};
    if (regime->is_idle) {
        /* The others spin throughout or, after 100 ms, are this one. */
        case_add_subject(&description, regret_baseline(waiting, POLICY_FUTEX));
        case_add_figure(&description,
                        (struct figure){"CPU use", "cpu", "lull", .target = MOST_IDLE_PERCENT});
        case_add_figure(&description,
                        (struct figure){"wake-up", "time", "lull", "futex", .target = MOST_REGRET});
        return description;
    }
    if (waiting == WAITING_BARRIER)
        words_append(description.load, sizeof description.load, "work=%d", BARRIER_WORK_STEPS);
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++)
        case_add_subject(&description, regret_baseline(waiting, policy));
    case_add_figure(&description,
                    (struct figure){"regret", "time", "lull", "fixed", .target = MOST_REGRET});
    return description;
}

void regret_run_regimes(enum waiting waiting, void (*adjust)(struct bench_case *description))
{
    static const struct regime *const REGIMES[] = {&REGIME_FREE,          &REGIME_SHARED,
                                                   &REGIME_NOISY,         &REGIME_CROWDED,
                                                   &REGIME_CROWDED_NOISY, &REGIME_IDLE};
    for (size_t i = 0; i < BENCH_COUNT(REGIMES); i++) {
        struct bench_case description = regret_case(waiting, REGIMES[i]);
        case_name(&description, "%s/%s", regret_name(waiting), REGIMES[i]->name);
        if (adjust != NULL)
            adjust(&description);
        case_run(&description);
    }
}

/* The chart shows what each policy costs while idle. */
static void add_idle_policies(struct bench_case *description)
{
    for (enum policy policy = 0; description->regime->is_idle && policy < POLICY_COUNT; policy++) {
        if (policy != POLICY_FUTEX)
            case_add_subject(description, regret_baseline(WAITING_EVENTS, policy));
    }
}

static void run_stream(void)
{
    case_run(&(struct bench_case){
        .name = "wait/stream",
        .regime = &REGIME_FREE,
        .parties = 2,
        .has_tail = true,
        .subjects = {{"waiter", "lull", .arguments = "kind=stream server=waiter"},
                     {"waiter with an event", "lull", .arguments = "kind=stream server=event"},
                     {"spin", "fixed", .arguments = "kind=stream server=spin"}},
        .figures = {{"without an event", "time", "waiter", "spin", .target = MOST_STREAM_TIME},
                    {"with an event", "time", "waiter with an event", "spin",
                     .target = MOST_STREAM_TIME}}});
}

void suite_wait(void)
{
    regret_run_regimes(WAITING_EVENTS, add_idle_policies);
    run_stream();
}
