/* What the event log costs a ping-pong, when it is off and when it is on. */
#include "suites/regret.h"

#define MOST_TIMES_WHEN_OFF 1.01
#define MOST_TIMES_WHEN_ON 1.05

static void run_case(enum waiting waiting, const struct regime *regime, const char *name,
                     size_t size)
{
    struct bench_case description = {.regime = regime, .parties = 2};
    case_name(&description, "trace/%s", name);
    if (size != 0) {
        words_append(description.load, sizeof description.load, "size=%zu", size);
    }

    struct subject off = regret_lull(waiting);
    off.name = "tracing off";
    off.environment = "LULL_TRACE=";
    struct subject on = off;
    on.name = "tracing on";
    on.arguments = waiting == WAITING_JOB ? "kind=traced-job-messages" : "kind=traced-events";
    struct subject hookless = off;
    hookless.name = "without hooks";
    hookless.group = "peer";
    hookless.program = "hookless";
    hookless.settings = "liblull built with LULL_TRACE_HOOKS=0";

    case_add_subject(&description, hookless);
    case_add_subject(&description, off);
    case_add_subject(&description, on);
    case_add_figure(&description, (struct figure){"off", "time", off.name, hookless.name,
                                                  .target = MOST_TIMES_WHEN_OFF});
    case_add_figure(&description,
                    (struct figure){"on", "time", on.name, off.name, .target = MOST_TIMES_WHEN_ON});
    case_run(&description);
}

void suite_trace(void)
{
    run_case(WAITING_JOB, &REGIME_FREE, "job/8B", 8);
    run_case(WAITING_JOB, &REGIME_FREE, "job/2KiB", 2 << 10);
    run_case(WAITING_JOB, &REGIME_FREE, "job/512KiB", 512 << 10);
    run_case(WAITING_JOB, &REGIME_SHARED, "job/shared", 8);
    run_case(WAITING_EVENTS, &REGIME_FREE, "events", 0);
}
