/* Stamps the occupancy table, and interprets the gaps between heartbeats. */
#include "wait/occupancy.h"

#include "sys/nanoseconds.h"
#include "sys/scheduler.h"

/*
 * Gaps that add up to this much indicate foreign load. It is less than the scheduler's shortest
 * time slice, and far more than it takes several participants to yield to each other.
 */
#define FOREIGN_GAP_NS (500 * LULL_US)

/*
 * Shorter gaps are ignored. This is the time of several context switches. It must be small, because
 * threads that wake up split a foreign time slice into many short gaps.
 */
#define MIN_GAP_NS (15 * LULL_US)

/*
 * How long a CPU counts as shared after another participant was last seen on it. This is longer
 * than a time slice, during which no other thread can stamp. A yield that lets no other thread run
 * does not prove anything sooner: across scheduling groups, thousands in a row may return at once.
 */
#define SHARED_FOR_NS (10 * LULL_MS)

/* Work counts as long if it lasts several times LULL_QUANTUM_NS. */
#define LONG_WORK_NS (150 * LULL_US)

/*
 * Long work earns credit at four times its length, and the credit expires as time passes. So credit
 * builds up only while work takes more than a quarter of the CPU, which interrupts never do. One
 * period of work never earns enough to count as computing, because the thread may have been blocked
 * for most of it.
 */
#define COMPUTING_CREDIT_NS (8 * LULL_MS)
#define MAX_CREDIT_NS (24 * LULL_MS)
enum {
    CREDIT_FACTOR = 4
};

/* If `working` stays above 0 for longer than this, it counts a blocked or dead thread. */
#define WORKING_EXPIRY_NS (500 * LULL_MS)

/* The bit of the heartbeat that marks the start of work. */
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
        LULL_SET(&row->work_credit_until, lull_min(until, now + MAX_CREDIT_NS));
    }
}

bool lull_occupancy_is_computing(const struct lull_occupancy_row *row, uint64_t now)
{
    return LULL_GET(&row->work_credit_until) > now + COMPUTING_CREDIT_NS;
}

static bool has_working(struct lull_occupancy_row *row, uint64_t now)
{
    if (now >= LULL_GET(&row->working_since) + WORKING_EXPIRY_NS) {
        LULL_SET(&row->working_since, now);
        LULL_SET(&row->working, 0);
    }
    return LULL_GET(&row->working) != 0;
}

static void end_work(struct lull_participant *self)
{
    if (self->counted_since != 0 && self->counted_since == LULL_GET(&self->row->working_since)) {
        atomic_fetch_sub_explicit(&self->row->working, 1, memory_order_relaxed);
    }
    self->counted_since = 0;
}

/* Counts the time since the last heartbeat as work, or as an unexplained gap. */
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
    } else if (now - last >= MIN_GAP_NS && !was_working) {
        LULL_SET(&row->gaps_ns, LULL_GET(&row->gaps_ns) + (now - last));
    }
}

/* Only a thread that was runnable during the gaps knows that the CPU was not simply idle. */
static void detect_foreign_load(struct lull_participant *self, struct lull_occupancy_row *row,
                                uint64_t now)
{
    uint64_t lost_ns = LULL_GET(&row->gaps_ns) - self->known_gaps_ns;
    self->known_gaps_ns += lost_ns;
    /* A hypervisor causes gaps too, but without a context switch, so check for a preemption. */
    if (self->row == row && self->runnable_since != 0 && lost_ns >= FOREIGN_GAP_NS &&
        !(self->excuses_work && has_working(row, now)) && lull_participant_was_preempted(self)) {
        lull_foreign_load_report(&row->foreign_load, self->runnable_since, now);
    }
}

static void update_sharing(struct lull_participant *self, struct lull_occupancy_row *row,
                           uint64_t now)
{
    /* A thread that has moved to a CPU with no recent participant has left the others behind. */
    bool has_left = self->row != row && now >= LULL_GET(&row->heartbeat) + SHARED_FOR_NS;
    if (self->row == row && LULL_GET(&row->participant) != self->id) {
        self->shared_until = now + SHARED_FOR_NS;
    } else if (now >= self->shared_until || has_left) {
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
    detect_foreign_load(self, row, now);
    update_sharing(self, row, now);
    LULL_SET(&row->participant, self->id);
    LULL_SET(&row->heartbeat, now & ~WORKING);
    self->row = row;
    self->runnable_since = now;
}

void lull_participant_yielded(struct lull_participant *self, struct lull_occupancy_row *row,
                              uint64_t now)
{
    if (now - self->runnable_since < FOREIGN_GAP_NS) {
        lull_foreign_load_report_quick_yield(&row->foreign_load);
    }
    lull_participant_stamp(self, row, now);
}

void lull_participant_begin_work(struct lull_participant *self, uint64_t now)
{
    struct lull_occupancy_row *row = self->row;
    self->runnable_since = 0;
    if (row == NULL || self->counted_since != 0) {
        return;
    }
    /* Other threads may have stamped the row since the caller read the clock. */
    LULL_SET(&row->heartbeat, lull_max(now, LULL_GET(&row->heartbeat)) | WORKING);
    if (atomic_fetch_add_explicit(&row->working, 1, memory_order_relaxed) == 0) {
        LULL_SET(&row->working_since, now);
    }
    self->counted_since = LULL_GET(&row->working_since);
}
