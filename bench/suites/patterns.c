/* Runs each pattern of waiting, at several lengths and in each busy regime, to measure regret. */
#include "suites/patterns.h"

#include "harness/participant/pacing.h"
#include "harness/participant/pattern_loop.h"
#include "suites/regret.h"

#define MAX_FREE_REGRET 1.1
#define MAX_REGRET 1.3
#define MAX_STEADY_PERCENT 5.0

enum {
    CALIBRATION_STEPS = 1000000,
    CALIBRATIONS = 10,
    STEADY_MS = 5,
    STEADY_TRIAL_MS = 200
};

struct program {
    const char *name;
    enum pattern pattern;
    unsigned work_us;
    enum pacing_shape shape;
};

static const struct program WAITS[] = {
    {"ring-bare", PATTERN_RING, 0, PACING_FIXED},
    {"ring-1us", PATTERN_RING, 1, PACING_FIXED},
    {"ring-10us", PATTERN_RING, 10, PACING_FIXED},
    {"ring-35us", PATTERN_RING, 35, PACING_FIXED},
    {"ring-100us", PATTERN_RING, 100, PACING_FIXED},
    {"ring-300us", PATTERN_RING, 300, PACING_FIXED},
    {"ring-1ms", PATTERN_RING, 1000, PACING_FIXED},
    {"ring-10ms", PATTERN_RING, 10000, PACING_FIXED},
    {"spread-35us", PATTERN_RING, 35, PACING_SPREAD},
    {"spread-300us", PATTERN_RING, 300, PACING_SPREAD},
    {"bursts-10us", PATTERN_RING, 10, PACING_BURSTS},
    {"pipeline-10us", PATTERN_PIPELINE, 10, PACING_SPREAD},
    {"fan-out-10us", PATTERN_FAN_OUT, 10, PACING_SPREAD},
    {"fork-join-35us", PATTERN_FORK_JOIN, 35, PACING_SPREAD},
    {"alternate-1ms", PATTERN_ALTERNATE, 1000, PACING_FIXED},
};

/* In each round one thread works, and the others wait for it. */
static const struct program BARRIERS[] = {
    {"late-1us", .work_us = 1},
    {"late-10us", .work_us = 10},
    {"late-35us", .work_us = 35},
    {"late-300us", .work_us = 300},
    {"late-10ms", .work_us = 10000},
    {"spread-100us", .work_us = 100, .shape = PACING_SPREAD},
    {"bursts-10us", .work_us = 10, .shape = PACING_BURSTS},
};

/*
 * The scheduler puts two of the threads on one CPU for 100 ms or more at a time, so a trial is
 * long.
 */
static const struct regime UNPINNED_ONE_NEIGHBOUR = {"unpinned-one-neighbour", ANY_CPU,
                                                     NOISE_ONE_UNPINNED, .trial_ms = 600};

static uint64_t steps_for(unsigned us)
{
    static uint64_t fastest_ns;
    for (int i = fastest_ns == 0 ? CALIBRATIONS : 0; i > 0; i--) {
        uint64_t start = bench_now();
        bench_work(CALIBRATION_STEPS);
        uint64_t elapsed = bench_now() - start;
        fastest_ns = fastest_ns == 0 || elapsed < fastest_ns ? elapsed : fastest_ns;
    }
    return us * BENCH_US * CALIBRATION_STEPS / (fastest_ns + 1);
}

/* An odd number, unless that would be under two. */
static unsigned count_threads(const struct regime *regime)
{
    if (regime->placement == ONE_CPU)
        return 3;
    unsigned most = regime_group_size(regime);
    return most == 2 ? 2 : (most - 1) | 1;
}

static void add_lull(struct bench_case *spec, const char *name, const char *arguments)
{
    case_add_subject(spec, (struct subject){name, "lull", .arguments = arguments});
    double target = spec->regime == &REGIME_FREE ? MAX_FREE_REGRET : MAX_REGRET;
    case_add_figure(spec, (struct figure){name, "time", name, "fixed", .target = target});
}

static void run_program(const struct program *program, const struct regime *regime,
                        unsigned threads, bool is_barrier)
{
    struct bench_case spec = {.regime = regime, .participants = threads};
    case_set_name(&spec, "%s/%s/%s", is_barrier ? "barrier" : "wait", program->name, regime->name);
    bench_append(spec.load, sizeof spec.load, "work=%llu shape=%u pattern=%u straggler=%d",
                 (unsigned long long)steps_for(program->work_us), program->shape, program->pattern,
                 is_barrier);
    if (is_barrier) {
        add_lull(&spec, "barrier", "kind=barrier");
    } else {
        add_lull(&spec, "events", "kind=event-patterns");
        add_lull(&spec, "word waits", "kind=word-patterns");
    }
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++)
        case_add_subject(
            &spec, regret_baseline(is_barrier ? PRIMITIVE_BARRIER : PRIMITIVE_COUNTERS, policy));
    run_case(&spec);
}

static void run_programs(const struct program *programs, size_t count, bool is_barrier)
{
    for (size_t regime = 0; regime < BENCH_COUNT(REGIMES_STANDARD); regime++) {
        for (size_t i = 0; i < count && !REGIMES_STANDARD[regime]->is_idle; i++)
            run_program(&programs[i], REGIMES_STANDARD[regime],
                        count_threads(REGIMES_STANDARD[regime]), is_barrier);
    }
}

void patterns_run_waits(void)
{
    run_programs(WAITS, BENCH_COUNT(WAITS), false);
    /* A context switch in each wait matters only to the programs with the least work. */
    for (size_t i = 0; i < BENCH_COUNT(WAITS); i++) {
        if (WAITS[i].work_us <= 1)
            run_program(&WAITS[i], &UNPINNED_ONE_NEIGHBOUR, count_threads(&REGIME_ONE_NEIGHBOUR),
                        false);
    }
    struct bench_case spec = {
        .name = "wait/steady-5ms",
        .regime = &REGIME_FREE,
        .participants = 2,
        .trial_ns = STEADY_TRIAL_MS * BENCH_MS,
        .subjects = {{"events", "lull", .arguments = "kind=event-patterns"},
                     {"word waits", "lull", .arguments = "kind=word-patterns"}},
        .figures = {{"events' CPU use", "cpu", "events", .target = MAX_STEADY_PERCENT},
                    {"word waits' CPU use", "cpu", "word waits", .target = MAX_STEADY_PERCENT}}};
    bench_append(spec.load, sizeof spec.load, "work=%d pattern=%d", STEADY_MS * (int)BENCH_MS,
                 PATTERN_STEADY);
    run_case(&spec);
}

void patterns_run_barriers(void)
{
    run_programs(BARRIERS, BENCH_COUNT(BARRIERS), true);
}
