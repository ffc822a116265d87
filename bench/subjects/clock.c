/* Reads the clock that the option `clock` names, over and over. */
#include "harness/participant/leader.h"
#include "subjects/subjects.h"
#include "sys/cpu.h"

#include <lull/clock.h>

/* Defines a batch of reads, each inlined or called as it would be in a user's loop. */
#define DEFINE_BATCH(name, read)                                                                   \
    static void name(void *arg, bool last)                                                         \
    {                                                                                              \
        (void)last;                                                                                \
        uint64_t sum = 0;                                                                          \
        for (unsigned i = 0; i < LEADER_BATCH_SIZE; i++)                                           \
            sum += (read);                                                                         \
        *(volatile uint64_t *)arg = sum;                                                           \
    }

DEFINE_BATCH(read_ticks, lull_ticks())
DEFINE_BATCH(read_ordered, lull_ticks_ordered())
DEFINE_BATCH(read_now, lull_now())
DEFINE_BATCH(read_instruction, lull_cpu_counter())
DEFINE_BATCH(read_clock_gettime, bench_now())

void serve_clock(void)
{
    static const struct {
        const char *name;
        leader_round_fn batch;
    } CLOCKS[] = {{"ticks", read_ticks},
                  {"ordered", read_ordered},
                  {"now", read_now},
                  {"instruction", read_instruction},
                  {"clock_gettime", read_clock_gettime}};
    uint64_t sink = 0;
    for (size_t i = 0; i < BENCH_COUNT(CLOCKS); i++) {
        if (participant_option_is("clock", CLOCKS[i].name)) {
            leader_serve_batches(0, CLOCKS[i].batch, &sink);
            return;
        }
    }
    participant_die("no such clock");
}
