/* The `trace` suite: what the event log adds to a ping-pong, when it is off and when it is on. */
#include "suites/regret.h"

#define MAX_TIMES_WHEN_OFF 1.01
#define MAX_TIMES_WHEN_ON 1.05

static const struct workload {
    const char *name;
    enum primitive primitive;
    const struct regime *regime;
    size_t size;
} WORKLOADS[] = {
    {"job/8B", PRIMITIVE_JOB, &REGIME_FREE, 8},
    {"job/2KiB", PRIMITIVE_JOB, &REGIME_FREE, 2 << 10},
    {"job/512KiB", PRIMITIVE_JOB, &REGIME_FREE, 512 << 10},
    {"job/shared", PRIMITIVE_JOB, &REGIME_SHARED, 8},
    {"events", PRIMITIVE_EVENTS, &REGIME_FREE, 0},
};

/*
 * Each case has only two subjects. Trials alternate between forward and reverse order, so the
 * middle one of three would never run twice in a row with warm caches, as the others do.
 */
static void run_pair(const struct workload *workload, const char *state, struct subject subject,
                     struct subject rival, double target)
{
    struct bench_case spec = {
        .regime = workload->regime,
        .participants = 2,
        .subjects = {subject, rival},
        .figures = {{state, "time", subject.name, rival.name, .target = target}}};
    case_set_name(&spec, "trace/%s/%s", state, workload->name);
    if (workload->size != 0) {
        bench_append(spec.load, sizeof spec.load, "size=%zu", workload->size);
    }
    run_case(&spec);
}

void suite_trace(void)
{
    for (const struct workload *workload = WORKLOADS;
         workload != WORKLOADS + BENCH_COUNT(WORKLOADS); workload++) {
        struct subject off = regret_lull(workload->primitive);
        off.name = "tracing off";
        off.environment = "LULL_TRACE=";

        struct subject hookless = off;
        hookless.name = "without hooks";
        hookless.group = "peer";
        hookless.program = "hookless";
        hookless.settings = "liblull built with LULL_TRACE_HOOKS=0";
        run_pair(workload, "off", off, hookless, MAX_TIMES_WHEN_OFF);

        struct subject on = off;
        on.name = "tracing on";
        on.arguments = workload->primitive == PRIMITIVE_JOB ? "kind=traced-job-messages"
                                                            : "kind=traced-events";
        run_pair(workload, "on", on, off, MAX_TIMES_WHEN_ON);
    }
}
