#include "safepoint/gate.h"

#include "safepoint/gather.h"

#include <sched.h>
#include <sys/resource.h>

/* A thread's priority seldom changes, and reading it takes two system calls. */
#define PRIORITY_KEEPS_NS (100 * LULL_MS)

static unsigned gate_of(int cpu)
{
    return (unsigned)cpu % LULL_CPU_GATES;
}

uint32_t lull_gates_owe(lull_world *world)
{
    uint32_t gates = 0;
    for (unsigned gate = 0; gate < LULL_GATES; gate++) {
        if (lull_sleepers_any(&world->gates[gate].sleepers)) {
            gates |= 1U << gate;
        }
    }
    if (gates != 0) {
        /* Pairs with the herald's load, by way of its word or of the gate's. */
        atomic_fetch_or(&world->owed_gates, gates);
    }
    return gates;
}

void lull_gates_send_herald(lull_world *world, uint32_t gates)
{
    if (gates == 0) {
        return;
    }
    /* The other CPUs' gates come first, then this one's, and then the modest threads'. */
    unsigned own = gate_of(sched_getcpu());
    for (unsigned step = 1; step <= LULL_GATES; step++) {
        unsigned gate = step == LULL_GATES ? LULL_MODEST_GATE : (own + step) % LULL_CPU_GATES;
        /* A wake that finds nobody in the kernel has kept that gate's threads from sleeping. */
        if ((gates & (1U << gate)) != 0 && lull_sleepers_wake_one(&world->gates[gate].sleepers)) {
            return;
        }
    }
}

static void pay_wakeups(lull_world *world)
{
    uint32_t owed = 0;
    while ((owed = atomic_load(&world->owed_gates)) != 0) {
        unsigned gate = (unsigned)__builtin_ctz(owed);
        /* Whoever clears a mark wakes that gate afterwards, so no later mark is lost. */
        if ((atomic_fetch_and(&world->owed_gates, ~(1U << gate)) & (1U << gate)) != 0) {
            lull_sleepers_wake_all(&world->gates[gate].sleepers);
        }
    }
}

static void read_priority(lull_mutator *self, uint64_t now)
{
    if (self->priority_read_at != 0 && now - self->priority_read_at < PRIORITY_KEEPS_NS) {
        return;
    }
    int saved_errno = errno;
    self->priority_read_at = now;
    LULL_SET(&self->is_modest, getpriority(PRIO_PROCESS, 0) > 0 ||
                                   (sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) == SCHED_IDLE);
    errno = saved_errno;
}

static enum lull_peer locate_requester(void *world, int cpu)
{
    return lull_peer_on(LULL_GET(&((lull_world *)world)->requester_cpu), cpu);
}

/* Whether the requester, or a thread that it waits for, needs this CPU. */
static bool is_in_the_way(lull_world *world, int cpu)
{
    return cpu == LULL_GET(&world->requester_cpu) ||
           ((LULL_GET(&world->contested_cpus[lull_cpu_set_word(cpu)]) & lull_cpu_set_bit(cpu)) !=
                0 &&
            LULL_GET(&world->missing) > 0);
}

/* Waits for as long as the policy would not sleep. Returns whether the wait is over. */
static bool stay_awake(lull_mutator *self, bool (*is_over)(lull_mutator *self),
                       struct lull_waiter *waiter)
{
    lull_world *world = self->world;
    int cpu = LULL_GET(&self->cpu);
    /* A yield would do for the stop, but a crowd of yielders would then slow the requester. */
    bool gives_way = lull_machine_mode() == LULL_WAIT_AUTO;
    if (gives_way && is_in_the_way(world, cpu)) {
        return false;
    }
    atomic_fetch_or(&self->word, LULL_AWAKE);
    while (!is_over(self)) {
        pay_wakeups(world);
        if ((gives_way && is_in_the_way(world, cpu)) ||
            lull_waiter_step(waiter) == LULL_STEP_PARK) {
            atomic_fetch_and(&self->word, ~LULL_AWAKE);
            return false;
        }
    }
    return true;
}

/* Sleeps once. Returns whether the wait is over. */
static bool sleep_at_gate(lull_mutator *self, bool (*is_over)(lull_mutator *self),
                          struct lull_waiter *waiter)
{
    lull_world *world = self->world;
    pay_wakeups(world);
    uint64_t until = lull_gather_enlist(self, waiter->now);
    unsigned gate = LULL_GET(&self->is_modest) ? LULL_MODEST_GATE : gate_of(sched_getcpu());
    struct lull_sleepers *sleepers = &world->gates[gate].sleepers;
    uint32_t ticket = lull_sleepers_enter(sleepers);
    bool done = is_over(self);
    if (!done) {
        /* With no note of the wake-up's cost: behind a herald and a crowd, it says nothing. */
        lull_waiter_sleep(waiter, &sleepers->word, ticket, false, until);
    }
    lull_sleepers_leave(sleepers);
    done = done || is_over(self);
    if (!done && waiter->now >= until) {
        lull_gather_help(world);
    }
    return done;
}

void lull_gate_wait(lull_mutator *self, bool (*is_over)(lull_mutator *self), bool may_spin)
{
    struct lull_waiter waiter;
    lull_waiter_init(&waiter, LULL_FOREVER, locate_requester, self->world);
    waiter.now = lull_now();
    read_priority(self, waiter.now);
    LULL_SET(&self->cpu, sched_getcpu());
    if (may_spin && stay_awake(self, is_over, &waiter)) {
        lull_waiter_succeed(&waiter);
    } else {
        while (!sleep_at_gate(self, is_over, &waiter)) {
        }
        if (waiter.stage == LULL_STAGE_PARKED) {
            lull_waiter_succeed(&waiter);
        }
        LULL_SET(&self->cpu, sched_getcpu());
    }
    pay_wakeups(self->world);
}
