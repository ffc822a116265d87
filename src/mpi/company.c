#include "mpi/company.h"

#include "wait/machine.h"

/* A gap that ended longer ago than this says nothing of the present. */
#define FRESH_NS (50 * LULL_MS)

static uint64_t get(const _Atomic uint64_t *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static void set(_Atomic uint64_t *value, uint64_t to)
{
    atomic_store_explicit(value, to, memory_order_relaxed);
}

bool lull_companion_arrive(struct lull_companion *self, struct lull_company *company, int cpu)
{
    if (self->company != company) {
        *self = (struct lull_companion){.company = company};
    }
    unsigned row = (unsigned)cpu % LULL_COMPANY_CPUS;
    lull_census_move(company->rows, &self->home, row);
    return atomic_load_explicit(&company->rows[row].residents, memory_order_relaxed) <= 1;
}

void lull_companion_depart(struct lull_companion *self)
{
    lull_companion_wipe(self);
    if (self->company != NULL) {
        lull_census_move(self->company->rows, &self->home, LULL_COMPANY_CPUS);
    }
}

static void hear_of_gap(struct lull_companion *self, const struct lull_trail *trail, int cpu,
                        uint64_t now)
{
    uint64_t end = get(&trail->gap_end);
    uint64_t start = get(&trail->gap_start);
    if (end != self->known_gap && start < end && end + FRESH_NS > now) {
        lull_machine_note_yield(cpu, start, end);
    }
    self->known_gap = end;
}

void lull_companion_mark(struct lull_companion *self, int cpu, uint64_t now, bool has_yielded)
{
    struct lull_trail *trail = &self->company->trails[(unsigned)cpu % LULL_COMPANY_CPUS];
    uint64_t seen = get(&trail->seen);
    /* Only while this thread has wanted the CPU is it sure not to have been idle. */
    if (trail == self->trail && seen >= self->seen && seen <= now) {
        if (now - seen >= LULL_SLOW_YIELD_NS) {
            set(&trail->gap_start, seen);
            set(&trail->gap_end, now);
        } else if (has_yielded) {
            lull_machine_note_yield(cpu, seen, now);
        }
    }
    if (get(&trail->gap_end) != self->known_gap) {
        hear_of_gap(self, trail, cpu, now);
    }
    set(&trail->seen, now);
    self->trail = trail;
    self->seen = now;
}
