/* The `segment` suite: put and get on one host against memcpy(), and signals against messages. */
#include "suites/suites.h"

#define MIN_TIMES_MEMCPY 0.9
#define MAX_TIMES_MESSAGES 1.0

enum {
    COPY_BYTES = 1 << 20
};

static void run(const char *call, bool is_get)
{
    struct bench_case spec = {
        .regime = &REGIME_FREE,
        .participants = 2,
        .active = 1,
        .keeps_subjects = true,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-copies"},
                     {"memcpy", "reference", .participants = 1, .arguments = "kind=plain-copies"}},
        .figures = {{"against memcpy", "bandwidth", "lull", "memcpy", .target = MIN_TIMES_MEMCPY}}};
    case_set_name(&spec, "segment/%s/1MiB", call);
    bench_append(spec.load, sizeof spec.load, "size=%d window=1 get=%d", COPY_BYTES, is_get);
    run_case(&spec);
}

void suite_segment(void)
{
    run("put", false);
    run("get", true);
    run_case(&(struct bench_case){
        .name = "segment/signal",
        .regime = &REGIME_FREE,
        .participants = 2,
        .subjects = {{"one line", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-signals"},
                     {"two lines", "lull", .launch = LAUNCH_RANKS,
                      .arguments = "kind=job-signals signal-at=128"},
                     {"messages", "reference", .launch = LAUNCH_RANKS,
                      .arguments = "kind=job-messages"}},
        .figures = {{"signal beside the data", "time", "one line", "messages",
                     .target = MAX_TIMES_MESSAGES},
                    {"signal in another line", "time", "two lines", .against = "messages"}}});
}
