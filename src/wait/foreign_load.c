/*
 * Decides how long foreign load is assumed to last.
 *
 * Waits do not yield on a CPU with foreign load, so they cannot observe that it has gone. It is
 * therefore assumed to last for a period. The first period is short, because the report may have
 * been a one-off. A period is longer than the previous one if there have been few quick yields
 * between the two reports. The longest period bounds how late the end of the load is noticed.
 *
 * Threads that do not yield look like foreign load to other processes, so two processes could keep
 * each other from yielding for ever. A period therefore ends when the clock passes a multiple of
 * its length, which happens at the same moment in all processes. That ends the period only if a
 * thread waits on the CPU soon after that moment. Otherwise every new series of waits would lose a
 * time slice in finding the load again.
 */
#include "wait/foreign_load.h"

#include "sys/cpu.h"
#include "sys/nanoseconds.h"

#define FIRST_PERIOD_NS (UINT64_C(1) << 23)
#define MAX_PERIOD_NS (UINT64_C(1) << 27)
#define RECENT_NS (10 * LULL_MS)
enum {
    PERIOD_GROWTH = 4,
    PROBATION_YIELDS = 256
};

bool lull_foreign_load_is_present(struct lull_foreign_load *load, uint64_t now)
{
    if (!LULL_GET(&load->is_assumed)) {
        return false;
    }
    uint64_t since = LULL_GET(&load->assumed_at);
    if (now <= since) {
        return true;
    }
    LULL_SET(&load->assumed_at, now);
    uint64_t into_period = now & (LULL_GET(&load->period_ns) - 1);
    if (into_period >= lull_min(now - since, RECENT_NS)) {
        return true;
    }
    LULL_SET(&load->is_assumed, false);
    return false;
}

void lull_foreign_load_report(struct lull_foreign_load *load, uint64_t start, uint64_t end)
{
    if (start < LULL_GET(&load->assumed_at)) {
        /* Another thread lost the same time slice, and has already reported it. */
        return;
    }
    uint64_t period = LULL_GET(&load->quick_yields_needed) != 0
                          ? (uint64_t)LULL_GET(&load->period_ns) * PERIOD_GROWTH
                          : 0;
    LULL_SET(&load->period_ns,
             (uint32_t)lull_min(lull_max(period, FIRST_PERIOD_NS), MAX_PERIOD_NS));
    LULL_SET(&load->assumed_at, end);
    LULL_SET(&load->quick_yields_needed, PROBATION_YIELDS);
    LULL_SET(&load->is_assumed, true);
}

void lull_foreign_load_report_quick_yield(struct lull_foreign_load *load)
{
    uint16_t quick_yields_needed = LULL_GET(&load->quick_yields_needed);
    if (quick_yields_needed != 0) {
        LULL_SET(&load->quick_yields_needed, (uint16_t)(quick_yields_needed - 1));
    }
}
