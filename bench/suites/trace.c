/* What the event log costs a ping-pong, when it is off and when it is on. */
#include "suites/regret.h"

#define MOST_TIMES_WHEN_OFF 1.01
#define MOST_TIMES_WHEN_ON 1.05

static const struct game {
    const char *name;
    enum waiting waiting;
    const struct regime *regime;
    size_t size;
} GAMES[] = {
    {"job/8B", WAITING_JOB, &REGIME_FREE, 8},
    {"job/2KiB", WAITING_JOB, &REGIME_FREE, 2 << 10},
    {"job/512KiB", WAITING_JOB, &REGIME_FREE, 512 << 10},
    {"job/shared", WAITING_JOB, &REGIME_SHARED, 8},
    {"events", WAITING_EVENTS, &REGIME_FREE, 0},
};

/* Two at a time: of three, the middle one would never have two turns in a row, with warm caches. */
static void run_pair(const struct game *game, const char *state, struct subject subject,
                     struct subject rival, double target)
{
    struct bench_case description = {
        .regime = game->regime,
        .parties = 2,
        .subjects = {subject, rival},
        .figures = {{state, "time", subject.name, rival.name, .target = target}}};
    case_name(&description, "trace/%s/%s", state, game->name);
    if (game->size != 0) {
        words_append(description.load, sizeof description.load, "size=%zu", game->size);
    }
    case_run(&description);
}

void suite_trace(void)
{
    for (const struct game *game = GAMES; game != GAMES + BENCH_COUNT(GAMES); game++) {
        struct subject off = regret_lull(game->waiting);
        off.name = "tracing off";
        off.environment = "LULL_TRACE=";

        struct subject hookless = off;
        hookless.name = "without hooks";
        hookless.group = "peer";
        hookless.program = "hookless";
        hookless.settings = "liblull built with LULL_TRACE_HOOKS=0";
        run_pair(game, "off", off, hookless, MOST_TIMES_WHEN_OFF);

        struct subject on = off;
        on.name = "tracing on";
        on.arguments =
            game->waiting == WAITING_JOB ? "kind=traced-job-messages" : "kind=traced-events";
        run_pair(game, "on", on, off, MOST_TIMES_WHEN_ON);
    }
}
