#include "wait/occupancy.h"

#include "clock/clock.h"
#include "sys/futex.h"
#include "sys/scheduler.h"

/* Under the scheduler's shortest time slice, and far over a round of threads that yield back. */
#define FOREIGN_GAP_NS (500 * LULL_US)

/*
 * Two runnable threads on one CPU both get to run within this time, even in a crowd. Yields that
 * let nobody run prove nothing sooner: between scheduling groups, thousands in a row may do so.
 */
#define SHARED_FOR_NS (50 * LULL_MS)

/*
 * Work earns credit at four times its length, and credit runs out as time passes. So it builds up
 * only while work takes over a quarter of the CPU, which interrupts never do. One stretch earns
 * little, since the thread may have been blocked for most of it.
 */
#define COMPUTING_CREDIT_NS (4 * LULL_MS)
#define MOST_CREDIT_AT_ONCE_NS (8 * LULL_MS)
#define MOST_CREDIT_NS (24 * LULL_MS)
enum {
    CREDIT_FACTOR = 4
};

static const uint64_t least_work_ns[LULL_WORK_KINDS] = {
    [LULL_WORK_SHORT] = 15 * LULL_US, [LULL_WORK_LONG] = 200 * LULL_US};

#define WORKING UINT64_C(1)

static struct lull_occupancy own_table;
static LULL_OWN_LINE _Atomic(struct lull_occupancy *) table_in_use = &own_table;

void lull_occupancy_share(struct lull_occupancy *table)
{
    LULL_SET(&table_in_use, table);
}

struct lull_occupancy_row *lull_occupancy_row(int cpu)
{
    return &LULL_GET(&table_in_use)->rows[(unsigned)cpu % LULL_OCCUPANCY_CPUS];
}

bool lull_participant_was_preempted(struct lull_participant *self)
{
    uint64_t before = self->preemptions;
    self->preemptions = lull_scheduler_preemptions();
    return self->preemptions != before;
}

static void credit_work(struct lull_occupancy_row *row, uint64_t length, uint64_t now)
{
    for (unsigned kind = 0; kind < LULL_WORK_KINDS && length >= least_work_ns[kind]; kind++) {
        uint64_t until = lull_max(LULL_GET(&row->work_credit_until[kind]), now);
        until += lull_min(CREDIT_FACTOR * length, MOST_CREDIT_AT_ONCE_NS);
        LULL_SET(&row->work_credit_until[kind], lull_min(until, now + MOST_CREDIT_NS));
    }
}

bool lull_occupancy_is_computing(const struct lull_occupancy_row *row, enum lull_work kind,
                                 uint64_t now)
{
    return LULL_GET(&row->work_credit_until[kind]) > now + COMPUTING_CREDIT_NS;
}

/* Accounts for the time since the last heartbeat. Returns whether foreign load had it. */
static bool account_for_gap(struct lull_participant *self, struct lull_occupancy_row *row,
                            uint64_t now)
{
    uint64_t last = LULL_GET(&row->heartbeat);
    if (last == 0 || last > now) {
        return false;
    }
    if ((last & WORKING) != 0) {
        credit_work(row, now - last, now);
        return false;
    }
    /* The CPU may have been idle unless this thread wanted it. A hypervisor leaves gaps too. */
    uint64_t start = lull_max(last, self->runnable_since);
    bool is_foreign = self->row == row && self->runnable_since != 0 &&
                      now >= start + FOREIGN_GAP_NS && lull_participant_was_preempted(self);
    if (is_foreign) {
        lull_foreign_load_report(&row->foreign_load, start, now);
    }
    return is_foreign;
}

static void review_sharing(struct lull_participant *self, struct lull_occupancy_row *row,
                           uint64_t now)
{
    if (self->row == row && LULL_GET(&row->participant) != self->id) {
        self->shared_until = now + SHARED_FOR_NS;
    } else if (now >= self->shared_until) {
        self->shared_until = 0;
    }
}

static void beat(struct lull_participant *self, struct lull_occupancy_row *row, uint64_t now)
{
    if (LULL_UNLIKELY(self->id == 0)) {
        /* No two threads on one CPU read the same time, whichever processes they belong to. */
        self->id = (uint32_t)(now ^ (uintptr_t)self << 8) | 1;
    }
    review_sharing(self, row, now);
    LULL_SET(&row->participant, self->id);
    LULL_SET(&row->heartbeat, now & ~WORKING);
    self->row = row;
    self->runnable_since = now;
}

void lull_participant_stamp(struct lull_participant *self, struct lull_occupancy_row *row,
                            uint64_t now)
{
    account_for_gap(self, row, now);
    beat(self, row, now);
}

void lull_participant_yielded(struct lull_participant *self, struct lull_occupancy_row *row,
                              uint64_t now)
{
    if (!account_for_gap(self, row, now)) {
        lull_foreign_load_report_quick_yield(&row->foreign_load);
    }
    beat(self, row, now);
}

void lull_participant_work(struct lull_participant *self, uint64_t now)
{
    if (self->row != NULL) {
        LULL_SET(&self->row->heartbeat, now | WORKING);
    }
    self->runnable_since = 0;
}

void lull_participant_sleep(struct lull_participant *self)
{
    if (self->row != NULL && self->runnable_since != 0) {
        LULL_SET(&self->row->heartbeat, 0);
    }
    self->runnable_since = 0;
}
