/*
 * Nobody yields beside foreign load, so nothing shows when it has gone. It is therefore assumed for
 * a period: a short one at first, since the report may have been chance, and longer ones if few
 * quick yields have come since the last report. The longest bounds how late its end is noticed.
 *
 * Threads that do not yield are foreign load to other processes, so processes could keep each other
 * from yielding for ever. A period therefore ends when the clock passes a multiple of its length,
 * which is the same moment for all. That counts only if threads were waiting on the CPU about then,
 * or each burst of waits would lose a time slice.
 */
#include "wait/foreign_load.h"

#include "clock/clock.h"
#include "sys/cpu.h"
#include "sys/futex.h"

#define FIRST_PERIOD_NS (UINT64_C(1) << 23)
#define MOST_PERIOD_NS (UINT64_C(1) << 27)
#define LATELY_NS (10 * LULL_MS)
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
    if (into_period >= lull_min(now - since, LATELY_NS)) {
        return true;
    }
    LULL_SET(&load->is_assumed, false);
    return false;
}

void lull_foreign_load_report(struct lull_foreign_load *load, uint64_t start, uint64_t end)
{
    if (start < LULL_GET(&load->assumed_at)) {
        /* Another thread lost the same time slice, and has said so. */
        return;
    }
    uint64_t period =
        LULL_GET(&load->probation) != 0 ? (uint64_t)LULL_GET(&load->period_ns) * PERIOD_GROWTH : 0;
    LULL_SET(&load->period_ns,
             (uint32_t)lull_min(lull_max(period, FIRST_PERIOD_NS), MOST_PERIOD_NS));
    LULL_SET(&load->assumed_at, end);
    LULL_SET(&load->probation, PROBATION_YIELDS);
    LULL_SET(&load->is_assumed, true);
}

void lull_foreign_load_report_quick_yield(struct lull_foreign_load *load)
{
    uint16_t probation = LULL_GET(&load->probation);
    if (probation != 0) {
        LULL_SET(&load->probation, (uint16_t)(probation - 1));
    }
}
