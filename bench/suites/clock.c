/* The `clock` suite: the cost of reading each of lull's clocks. */
#include "suites/suites.h"

#include <lull/clock.h>

#include <string.h>

#define MAX_TIMES_INSTRUCTION 1.2
#define MAX_TIMES_CLOCK_GETTIME 0.9

void suite_clock(void)
{
    /*
     * Where lull does not use the CPU's counter, reading it may trap, and the targets do not apply.
     */
    bool has_counter = strcmp(lull_clock_name(), "monotonic") != 0;
    struct bench_case spec = {
        .name = "clock/read",
        .regime = &REGIME_FREE,
        .participants = 1,
        .subjects = {{"lull_ticks", "lull", .arguments = "kind=clock clock=ticks"},
                     {"lull_ticks_ordered", "lull", .arguments = "kind=clock clock=ordered"},
                     {"lull_now", "lull", .arguments = "kind=clock clock=now"},
                     {"clock_gettime", "reference", .arguments = "kind=clock clock=clock_gettime"}},
        .figures = {{"lull_ticks", "time", "lull_ticks", "the bare instruction",
                     .target = MAX_TIMES_INSTRUCTION},
                    {"lull_ticks_ordered", "time", "lull_ticks_ordered", "clock_gettime",
                     .target = has_counter ? MAX_TIMES_CLOCK_GETTIME : 0},
                    {"lull_now", "time", "lull_now", .against = "clock_gettime"}}};
    if (has_counter)
        case_add_subject(&spec, (struct subject){"the bare instruction", "reference",
                                                 .arguments = "kind=clock clock=instruction"});
    run_case(&spec);
}
