#include "safepoint/gate.h"

#include "clock/clock.h"
#include "safepoint/gather.h"
#include "wait/mode.h"
#include "wait/quota.h"

#include <sched.h>
#include <sys/resource.h>

/* A thread's priority seldom changes, and reading it takes two system calls. */
#define PRIORITY_KEEPS_NS (100 * LULL_MS)

enum {
    MODEST_GATE = 0
};

static uint64_t mark_of(unsigned gate)
{
    return UINT64_C(1) << gate;
}

static unsigned highest(uint64_t gates)
{
    return LULL_GATES - 1 - (unsigned)__builtin_clzll(gates);
}

/* The later a thread sleeps, the higher its gate. */
static unsigned choose_gate(lull_mutator *self)
{
    lull_world *world = self->world;
    if (LULL_GET(&self->is_modest)) {
        return MODEST_GATE;
    }
    unsigned earlier = atomic_fetch_add_explicit(&world->sleeps, 1, memory_order_relaxed);
    unsigned threads_a_gate = LULL_GET(&world->attached) / (LULL_GATES - 1) + 1;
    return (unsigned)lull_min(MODEST_GATE + 1 + earlier / threads_a_gate, LULL_GATES - 1);
}

uint64_t lull_gates_owe(lull_world *world)
{
    uint64_t gates = 0;
    for (unsigned gate = 0; gate < LULL_GATES; gate++) {
        if (lull_eventcount_has_sleepers(&world->gates[gate].sleepers)) {
            gates |= mark_of(gate);
        }
    }
    if (gates != 0) {
        /* Pairs with the herald's load, by way of its word or of the gate's. */
        atomic_fetch_or(&world->owed_gates, gates);
    }
    return gates;
}

/* The highest of those gates whose sleeper was on another CPU, or failing that, of them all. */
static unsigned choose_herald(lull_world *world, uint64_t gates)
{
    int cpu = sched_getcpu();
    for (uint64_t rest = gates & ~mark_of(MODEST_GATE); rest != 0; rest ^= mark_of(highest(rest))) {
        if (LULL_GET(&world->gates[highest(rest)].cpu) != cpu) {
            return highest(rest);
        }
    }
    return highest(gates);
}

void lull_gates_send_herald(lull_world *world, uint64_t gates)
{
    while (gates != 0) {
        unsigned gate = choose_herald(world, gates);
        if (lull_eventcount_wake_one(&world->gates[gate].sleepers)) {
            return;
        }
        /* A wake that finds nobody in the kernel has kept that gate's threads from sleeping. */
        gates ^= mark_of(gate);
    }
}

static void pay_wakeups(lull_world *world)
{
    uint64_t owed = 0;
    while ((owed = atomic_load(&world->owed_gates)) != 0) {
        unsigned gate = highest(owed);
        /* Whoever clears a mark wakes that gate afterwards, so no later mark is lost. */
        if ((atomic_fetch_and(&world->owed_gates, ~mark_of(gate)) & mark_of(gate)) != 0 &&
            lull_eventcount_has_sleepers(&world->gates[gate].sleepers)) {
            lull_eventcount_wake_all(&world->gates[gate].sleepers);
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

/* Counts the thread as stopped on its CPU, and returns whether others there are still to stop. */
static bool leaves_a_crowd(lull_world *world, int cpu)
{
    struct lull_cpu_arrivals *row = &world->arrivals[(unsigned)cpu % LULL_ARRIVAL_ROWS];
    /* A thread alone on its CPU writes nothing, so the requester keeps its copy of the row. */
    if (!lull_arrivals_is_shared(row) || !LULL_GET(&world->is_stopping)) {
        return false;
    }
    uint64_t phase = LULL_GET(&world->asked_at);
    lull_arrivals_count(row, phase);
    return lull_arrivals_locate(row, phase) == LULL_PEER_HERE && LULL_GET(&world->missing) != 0;
}

/* Waits for as long as the policy would not sleep. Returns whether the wait is over. */
static bool stay_awake(lull_mutator *self, bool (*is_over)(lull_mutator *self),
                       struct lull_wait *waiter)
{
    lull_world *world = self->world;
    int cpu = LULL_GET(&self->cpu);
    /* A yield would do for the stop, but a crowd of yielders would then slow the requester. */
    bool gives_way = lull_wait_get_mode() == LULL_WAIT_AUTO;
    if (gives_way && (cpu == LULL_GET(&world->requester_cpu) || leaves_a_crowd(world, cpu))) {
        return false;
    }
    atomic_fetch_or(&self->word, LULL_AWAKE);
    while (!is_over(self)) {
        pay_wakeups(world);
        if (lull_wait_step(waiter) == LULL_STEP_SLEEP) {
            atomic_fetch_and(&self->word, ~LULL_AWAKE);
            return false;
        }
    }
    return true;
}

/* Sleeps once. Returns whether the wait is over. */
static bool sleep_at_gate(lull_mutator *self, bool (*is_over)(lull_mutator *self),
                          struct lull_wait *waiter)
{
    lull_world *world = self->world;
    pay_wakeups(world);
    if (waiter->stage == LULL_STAGE_SLEEPING && LULL_GET(&world->is_stopped)) {
        /* The stop has outlasted a spin, so this is when the reading is least likely to be felt. */
        lull_quota_refresh(waiter->now);
    }
    uint64_t until = lull_gather_enlist(self, waiter->now);
    unsigned gate = choose_gate(self);
    LULL_SET(&world->gates[gate].cpu, sched_getcpu());
    struct lull_eventcount *sleepers = &world->gates[gate].sleepers;
    uint32_t ticket = lull_eventcount_enter(sleepers);
    bool done = is_over(self);
    if (!done) {
        /* With no note of the wake-up's cost: behind a herald and a crowd, it says nothing. */
        lull_wait_sleep(waiter, &sleepers->word, ticket, false, until);
    }
    lull_eventcount_leave(sleepers);
    done = done || is_over(self);
    if (!done && waiter->now >= until) {
        lull_gather_help(world);
    }
    return done;
}

void lull_gate_wait(lull_mutator *self, bool (*is_over)(lull_mutator *self), bool may_spin)
{
    struct lull_wait waiter;
    lull_wait_begin(&waiter, (struct lull_wait_options){.deadline = LULL_FOREVER,
                                                        .site = (uintptr_t)self->world,
                                                        .locate = locate_requester,
                                                        .locate_arg = self->world,
                                                        .is_urgent = true});
    read_priority(self, lull_wait_read_clock(&waiter));
    LULL_SET(&self->cpu, sched_getcpu());
    if (may_spin && stay_awake(self, is_over, &waiter)) {
        lull_wait_end(&waiter);
    } else {
        while (!sleep_at_gate(self, is_over, &waiter)) {
        }
        if (waiter.stage == LULL_STAGE_SLEEPING) {
            lull_wait_end(&waiter);
        }
        LULL_SET(&self->cpu, sched_getcpu());
    }
    pay_wakeups(self->world);
}
