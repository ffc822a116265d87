#include "suites/suites.h"

#include <lull/clock.h>

#include <string.h>

#define MOST_TIMES_THE_INSTRUCTION 1.2
#define MOST_TIMES_CLOCK_GETTIME 0.9

void suite_clock(void)
{
    /* Where lull does not trust the counter, reading it may trap, and the targets do not apply. */
    bool has_counter = strcmp(lull_clock_name(), "monotonic") != 0;
    struct bench_case description = {
        .name = "clock/read",
        .regime = &REGIME_FREE,
        .parties = 1,
        .subjects = {{"lull_ticks", "lull", .arguments = "kind=clock clock=ticks"},
                     {"lull_ticks_ordered", "lull", .arguments = "kind=clock clock=ordered"},
                     {"lull_now", "lull", .arguments = "kind=clock clock=now"},
                     {"clock_gettime", "reference", .arguments = "kind=clock clock=clock_gettime"}},
        .figures = {{"lull_ticks", "time", "lull_ticks", "the bare instruction",
                     .target = MOST_TIMES_THE_INSTRUCTION},
                    {"lull_ticks_ordered", "time", "lull_ticks_ordered", "clock_gettime",
                     .target = has_counter ? MOST_TIMES_CLOCK_GETTIME : 0},
                    {"lull_now", "time", "lull_now", .against = "clock_gettime"}}};
    if (has_counter)
        case_add_subject(&description,
                         (struct subject){"the bare instruction", "reference",
                                          .arguments = "kind=clock clock=instruction"});
    case_run(&description);
}
