#include "wait/occupancy.h"

#include "clock/clock.h"
#include "sys/futex.h"
#include "sys/scheduler.h"

/* Under the scheduler's shortest time slice, and far over a round of threads that yield back. */
#define FOREIGN_NS (500 * LULL_US)

/* Several context switches. Threads that wake up cut a foreign time slice into many such gaps. */
#define LEAST_GAP_NS (15 * LULL_US)

/*
 * Longer than a time slice, in which no other thread gets to stamp. Yields that let nobody run
 * prove nothing sooner: between scheduling groups, thousands in a row may do so.
 */
#define SHARED_FOR_NS (10 * LULL_MS)

/* Several turns of threads that share a CPU fairly. */
#define LONG_WORK_NS (150 * LULL_US)

/*
 * Long work earns credit at four times its length, and credit runs out as time passes. So it builds
 * up only while work takes over a quarter of the CPU, which interrupts never do. One stretch is
 * never enough, since the thread may have been blocked for most of it.
 */
#define COMPUTING_CREDIT_NS (8 * LULL_MS)
#define MOST_CREDIT_NS (24 * LULL_MS)
enum {
    CREDIT_FACTOR = 4
};

/* A count of workers that stays above 0 for longer includes one that is blocked or dead. */
#define WORKERS_FOR_NS (500 * LULL_MS)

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
    if (length >= LONG_WORK_NS) {
        uint64_t until = lull_max(LULL_GET(&row->work_credit_until), now) +
                         lull_min(CREDIT_FACTOR * length, COMPUTING_CREDIT_NS);
        LULL_SET(&row->work_credit_until, lull_min(until, now + MOST_CREDIT_NS));
    }
}

bool lull_occupancy_is_computing(const struct lull_occupancy_row *row, uint64_t now)
{
    return LULL_GET(&row->work_credit_until) > now + COMPUTING_CREDIT_NS;
}

static bool has_workers(struct lull_occupancy_row *row, uint64_t now)
{
    if (now >= LULL_GET(&row->workers_since) + WORKERS_FOR_NS) {
        LULL_SET(&row->workers_since, now);
        LULL_SET(&row->workers, 0);
    }
    return LULL_GET(&row->workers) != 0;
}

static void end_work(struct lull_participant *self)
{
    if (self->counted_since != 0 && self->counted_since == LULL_GET(&self->row->workers_since)) {
        atomic_fetch_sub_explicit(&self->row->workers, 1, memory_order_relaxed);
    }
    self->counted_since = 0;
}

/* Accounts for the time since the last heartbeat. */
static void account_for_gap(const struct lull_participant *self, struct lull_occupancy_row *row,
                            uint64_t now)
{
    uint64_t last = LULL_GET(&row->heartbeat);
    if (last > now) {
        return;
    }
    bool was_working = self->row == row && self->counted_since != 0;
    if ((last & WORKING) != 0) {
        credit_work(row, now - last, now);
    } else if (now - last >= LEAST_GAP_NS && !was_working) {
        LULL_SET(&row->gaps_ns, LULL_GET(&row->gaps_ns) + (now - last));
    }
}

/* Only a thread that wanted the CPU during the gaps knows that the CPU was not idle then. */
static void judge_gaps(struct lull_participant *self, struct lull_occupancy_row *row, uint64_t now)
{
    uint64_t lost_ns = LULL_GET(&row->gaps_ns) - self->known_gaps_ns;
    self->known_gaps_ns += lost_ns;
    /* A hypervisor leaves gaps too, but switches no threads. */
    if (self->row == row && self->runnable_since != 0 && lost_ns >= FOREIGN_NS &&
        !(self->needs_proof && has_workers(row, now)) && lull_participant_was_preempted(self)) {
        lull_foreign_load_report(&row->foreign_load, self->runnable_since, now);
    }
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

void lull_participant_stamp(struct lull_participant *self, struct lull_occupancy_row *row,
                            uint64_t now)
{
    if (LULL_UNLIKELY(self->id == 0)) {
        /* No two threads on one CPU read the same time, whichever processes they belong to. */
        self->id = (uint32_t)(now ^ (uintptr_t)self << 8) | 1;
    }
    account_for_gap(self, row, now);
    end_work(self);
    judge_gaps(self, row, now);
    review_sharing(self, row, now);
    LULL_SET(&row->participant, self->id);
    LULL_SET(&row->heartbeat, now & ~WORKING);
    self->row = row;
    self->runnable_since = now;
}

void lull_participant_yielded(struct lull_participant *self, struct lull_occupancy_row *row,
                              uint64_t now)
{
    if (now - self->runnable_since < FOREIGN_NS) {
        lull_foreign_load_report_quick_yield(&row->foreign_load);
    }
    lull_participant_stamp(self, row, now);
}

void lull_participant_work(struct lull_participant *self, uint64_t now)
{
    struct lull_occupancy_row *row = self->row;
    self->runnable_since = 0;
    if (row == NULL || self->counted_since != 0) {
        return;
    }
    /* Others may have had the CPU since the caller read the clock. */
    LULL_SET(&row->heartbeat, lull_max(now, LULL_GET(&row->heartbeat)) | WORKING);
    if (atomic_fetch_add_explicit(&row->workers, 1, memory_order_relaxed) == 0) {
        LULL_SET(&row->workers_since, now);
    }
    self->counted_since = LULL_GET(&row->workers_since);
}
