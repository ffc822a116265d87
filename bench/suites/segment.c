/* Put and get on one host, against memcpy(). */
#include "suites/suites.h"

#define LEAST_TIMES_MEMCPY 0.9

enum {
    COPY_BYTES = 1 << 20
};

static void run(const char *call, bool gets)
{
    struct bench_case description = {
        .regime = &REGIME_FREE,
        .parties = 2,
        .active = 1,
        .keeps_subjects = true,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-copies"},
                     {"memcpy", "reference", .parties = 1, .arguments = "kind=plain-copies"}},
        .figures = {
            {"against memcpy", "bandwidth", "lull", "memcpy", .target = LEAST_TIMES_MEMCPY}}};
    case_name(&description, "segment/%s/1MiB", call);
    words_append(description.load, sizeof description.load, "size=%d window=1 get=%d", COPY_BYTES,
                 gets);
    case_run(&description);
}

void suite_segment(void)
{
    run("put", false);
    run("get", true);
}
