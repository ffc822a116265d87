/* How a stopped or attaching thread waits for the resume: it may spin, and then it sleeps. */
#include "safepoint/block.h"

#include "safepoint/stall.h"
#include "safepoint/synchronize.h"
#include "safepoint/wait_queue.h"
#include "wait/mode.h"
#include "wait/quota.h"
#include "wait/sleep.h"

#include <sched.h>
#include <sys/resource.h>

/* A thread's priority seldom changes, and reading it takes two system calls. */
#define PRIORITY_CACHE_NS (100 * LULL_MS)

/* Once a request is complete, an interrupted thread sleeps this many times as long as it has. */
enum {
    CHECK_GROWTH = 3
};

static void read_priority(lull_mutator *self, uint64_t now)
{
    if (self->priority_read_at != 0 && now - self->priority_read_at < PRIORITY_CACHE_NS) {
        return;
    }
    int saved_errno = errno;
    self->priority_read_at = now;
    LULL_SET(&self->has_low_priority,
             getpriority(PRIO_PROCESS, 0) > 0 ||
                 (sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) == SCHED_IDLE);
    errno = saved_errno;
}

static enum lull_peer locate_requester(void *world, int cpu)
{
    return lull_peer_on(LULL_GET(&((lull_world *)world)->requester_cpu), cpu);
}

/* Counts the thread as stopped on its CPU. Returns whether other threads there have yet to stop. */
static bool others_need_cpu(lull_world *world, int cpu)
{
    struct lull_cpu_arrivals *row = &world->arrivals[(unsigned)cpu % LULL_ARRIVAL_ROWS];
    /* A thread alone on its CPU writes nothing, so the requester keeps its copy of the row. */
    if (!lull_arrivals_is_shared(row) || !LULL_GET(&world->is_stopping)) {
        return false;
    }
    uint64_t phase = LULL_GET(&world->requested_at);
    lull_arrivals_count(row, phase);
    return lull_arrivals_locate(row, phase) == LULL_PEER_HERE &&
           LULL_GET(&world->pending_acks) != 0;
}

/* Spins or yields until the waiting policy says to sleep. Returns whether the wait is over. */
static bool spin(lull_mutator *self, bool (*is_over)(lull_mutator *self), struct lull_wait *waiter)
{
    lull_world *world = self->world;
    int cpu = LULL_GET(&self->cpu);
    /*
     * Sleep at once if the requester or a running mutator needs this CPU. Yielding would be enough
     * to complete the stop, but many yielding threads would then slow the requester.
     */
    bool may_free_cpu = lull_wait_get_mode() == LULL_WAIT_AUTO;
    if (may_free_cpu && (cpu == LULL_GET(&world->requester_cpu) || others_need_cpu(world, cpu))) {
        return false;
    }
    atomic_fetch_or(&self->word, LULL_SPINNING);
    while (!is_over(self)) {
        lull_wait_queues_wake_marked(world);
        if (lull_wait_step(waiter) == LULL_STEP_SLEEP) {
            atomic_fetch_and(&self->word, ~LULL_SPINNING);
            return false;
        }
    }
    return true;
}

/* Sleeps once in a wait queue, until `latest` at most. Returns whether the wait is over. */
static bool sleep_once(lull_mutator *self, bool (*is_over)(lull_mutator *self),
                       struct lull_wait *waiter, uint64_t latest)
{
    lull_world *world = self->world;
    lull_wait_queues_wake_marked(world);
    if (waiter->stage == LULL_STAGE_SLEEPING && LULL_GET(&world->is_stopped)) {
        /*
         * The stop has already outlasted a spin, so reading the CPU quota now is least likely to
         * add latency.
         */
        lull_quota_refresh(waiter->now);
    }
    uint64_t until = lull_helper_volunteer(self, waiter->now);
    unsigned queue = lull_wait_queue_choose(self);
    LULL_SET(&world->queues[queue].cpu, sched_getcpu());
    struct lull_eventcount *eventcount = &world->queues[queue].eventcount;
    uint32_t ticket = lull_eventcount_enter(eventcount);
    bool done = is_over(self);
    if (!done) {
        /*
         * Do not measure this wake-up's cost. It comes through a chain waker and together with many
         * others, so it is not typical.
         */
        lull_wait_sleep(waiter, &eventcount->word, ticket, false, lull_min(until, latest));
    }
    lull_eventcount_leave(eventcount);
    done = done || is_over(self);
    if (!done && waiter->now >= until) {
        lull_helper_run(self);
    }
    return done;
}

static void sleep_until_over(lull_mutator *self, bool (*is_over)(lull_mutator *self),
                             struct lull_wait *waiter, bool is_interrupted)
{
    uint64_t start = waiter->now;
    uint64_t check_at = is_interrupted ? start + LULL_STALL_CHECK_NS : LULL_FOREVER;
    while (!sleep_once(self, is_over, waiter, check_at)) {
        if (waiter->now < check_at) {
            continue;
        }
        if (lull_request_is_stalled(self->world) && lull_synchronize_revoke(self) &&
            is_over(self)) {
            return;
        }
        bool is_complete = LULL_GET(&self->world->helper_state) == LULL_HELPER_DISABLED;
        check_at = waiter->now +
                   (is_complete ? CHECK_GROWTH * (waiter->now - start) : LULL_STALL_CHECK_NS);
    }
}

void lull_mutator_block(lull_mutator *self, const struct lull_place *place,
                        bool (*is_over)(lull_mutator *self), bool may_spin)
{
    struct lull_wait waiter;
    lull_wait_begin(&waiter, (struct lull_wait_options){.deadline = LULL_FOREVER,
                                                        .site = (uintptr_t)self->world,
                                                        .locate = locate_requester,
                                                        .locate_arg = self->world,
                                                        .is_urgent = true});
    read_priority(self, lull_wait_read_clock(&waiter));
    LULL_SET(&self->cpu, sched_getcpu());
    if (may_spin && spin(self, is_over, &waiter)) {
        lull_wait_end(&waiter);
    } else {
        sleep_until_over(self, is_over, &waiter, place->kind == LULL_PLACE_INTERRUPT);
        if (waiter.stage == LULL_STAGE_SLEEPING) {
            lull_wait_end(&waiter);
        }
        LULL_SET(&self->cpu, sched_getcpu());
    }
    lull_wait_queues_wake_marked(self->world);
}
