/* Stops, resumes and handshakes, from the requester's side. state.h describes the protocol. */
#include "safepoint/stop.h"

#include "safepoint/counters.h"
#include "safepoint/synchronize.h"
#include "safepoint/timeout.h"
#include "safepoint/transition.h"
#include "safepoint/visit.h"
#include "safepoint/wait_queue.h"
#include "sys/code.h"

#include <sched.h>

static int wait_for_request_lock(const struct lull_call_frame *frame, lull_world *world,
                                 lull_mutator *self, uint64_t deadline)
{
    if (lull_request_lock_try(&world->request_lock, &lull_mutator_thread)) {
        return 0;
    }
    /*
     * The lock's holder may be waiting for this thread to stop, so wait in a native region. With a
     * deadline of 0 the call must not block, so it stays outside.
     */
    bool goes_native = self != NULL && deadline != 0;
    if (goes_native) {
        lull_native_enter_at(frame, self);
    }
    int result = lull_request_lock_acquire(&world->request_lock, &lull_mutator_thread, deadline);
    if (goes_native) {
        lull_native_leave(self);
    }
    if (result < 0) {
        lull_world_count(world, LULL_WORLD_TIMEOUTS, 1);
        return lull_fail(-ETIMEDOUT,
                         "the deadline passed while another requester was stopping the world");
    }
    return 0;
}

/* Checks that the thread may make a request, takes the request lock and makes it the requester. */
static int begin_request(const struct lull_call_frame *frame, lull_world *world, uint64_t deadline)
{
    int result = lull_world_check_process(world);
    if (result < 0) {
        return result;
    }
    if (lull_would_deadlock(deadline)) {
        return lull_fail_in_callback();
    }
    if (LULL_GET(&world->request_lock.holder) == &lull_mutator_thread) {
        return lull_fail(-EDEADLK, "the thread is already in a stop or a handshake of this world");
    }
    lull_mutator *self = lull_mutator_current(world);
    result = wait_for_request_lock(frame, world, self, deadline);
    if (result < 0) {
        return result;
    }
    if (self != NULL && LULL_GET(&self->native_depth) == 0) {
        lull_stop_point_set(&self->point, self, LULL_MUTATOR_REQUESTING, frame, NULL);
    }
    LULL_SET(&world->requester, self);
    return 0;
}

/* Releases a mutator and sets the bits `set` in its word. Returns the previous word. */
static uint32_t release(lull_mutator *mutator, uint32_t set)
{
    uint32_t word = atomic_load(&mutator->word);
    while ((word & (LULL_ARMED | LULL_STOPPED)) != 0 &&
           !atomic_compare_exchange_weak(&mutator->word, &word,
                                         (word & ~(LULL_ARMED | LULL_STOPPED)) | set)) {
    }
    return word;
}

/*
 * Releases the threads that were spinning, after `queues` were marked. Each of them checks the
 * marks after it next changes its word, whether it leaves or sleeps, so it can be the chain waker.
 * Returns the queues that still need a chain waker.
 */
static uint64_t release_spinning(lull_world *world, lull_mutator *only, uint32_t set,
                                 uint64_t queues)
{
    int cpu = sched_getcpu();
    bool has_chain_waker = false;
    bool has_sleeper = false;
    LULL_EACH_MUTATOR(mutator, world, only) {
        bool is_suitable = LULL_GET(&mutator->cpu) != cpu && !LULL_GET(&mutator->has_low_priority);
        uint32_t word = release(mutator, set) & (LULL_STOPPED | LULL_SPINNING);
        has_chain_waker |= is_suitable && word == (LULL_STOPPED | LULL_SPINNING);
        has_sleeper |= word == LULL_STOPPED;
    }
    if (has_sleeper) {
        /* A thread has stopped spinning, and may be asleep in a queue that was seen as empty. */
        return lull_wait_queues_mark(world);
    }
    return has_chain_waker ? 0 : queues;
}

/* Releases every mutator of the request. Returns the queues that still need a chain waker. */
static uint64_t release_all(lull_world *world, lull_mutator *only, uint32_t set)
{
    int withdrawn = 0;
    bool has_spinning = false;
    /* Seq_cst, since it ends the waits of attaching threads, whose queues are read below. */
    atomic_store(&world->is_stopping, false);
    LULL_EACH_MUTATOR(mutator, world, only) {
        /*
         * Release spinning threads last. One that ran on before the queues were marked could keep
         * the chain waker off its CPU.
         */
        if ((LULL_GET(&mutator->word) & (LULL_STOPPED | LULL_SPINNING)) ==
            (LULL_STOPPED | LULL_SPINNING)) {
            has_spinning = true;
        } else {
            withdrawn += (release(mutator, set) & LULL_ARMED) != 0;
        }
    }
    if (withdrawn != 0) {
        atomic_fetch_sub(&world->pending_acks, withdrawn);
    }
    uint64_t queues = lull_wait_queues_mark(world);
    return has_spinning ? release_spinning(world, only, set, queues) : queues;
}

/*
 * Ends a stop or a handshake and releases the request lock. If `late_count` is not 0,
 * lull_timeout_record() has recorded that many threads, and the result is -ETIMEDOUT.
 */
static int finish(lull_world *world, lull_mutator *only, uint32_t set, unsigned late_count)
{
    struct lull_trace_stop trace_event = world->trace_event;
    trace_event.resuming = lull_now();
    bool is_resume = only == NULL && late_count == 0;
    if (is_resume) {
        lull_world_count_time(world, LULL_WORLD_STOPPED_NS, LULL_WORLD_LONGEST_STOPPED_NS,
                              trace_event.resuming - trace_event.stopped);
    }
    LULL_SET(&world->resumed_at, trace_event.resuming);
    LULL_SET(&world->resume_counted_until, is_resume ? trace_event.resuming : 0);
    uint64_t queues = release_all(world, only, set);
    int result = 0;
    if (late_count == 0) {
        lull_world_count_resume(world);
        /* Unlock before waking the chain waker, which may preempt this thread. */
        lull_request_lock_release(&world->request_lock);
        lull_wait_queues_wake_one(world, queues);
    } else {
        lull_wait_queues_wake_one(world, queues);
        lull_world_count(world, LULL_WORLD_TIMEOUTS, 1);
        result = lull_timeout_report(world, only, late_count);
        lull_request_lock_release(&world->request_lock);
    }
    if (lull_tracing()) {
        trace_event.end = lull_now();
        lull_trace_stop(&trace_event);
    }
    return result;
}

/*
 * Stops `only`, or every mutator if it is NULL. After a timeout it releases the mutators and the
 * request lock.
 */
static int stop_mutators(lull_world *world, lull_mutator *only, uint64_t deadline)
{
    uint64_t signals = LULL_GET(&world->counters[LULL_WORLD_SIGNALS]);
    uint64_t start = lull_now();
    LULL_SET(&world->requested_at, start);
    unsigned late_count =
        lull_synchronize(world, only, deadline) ? 0 : lull_timeout_record(world, only);
    world->trace_event = (struct lull_trace_stop){
        .start = start,
        .stopped = lull_now(),
        .threads = LULL_GET(&world->attached),
        .signals = (unsigned)(LULL_GET(&world->counters[LULL_WORLD_SIGNALS]) - signals),
        .last_thread = LULL_GET(&world->last_thread),
        .timed_out = late_count != 0,
        .handshake = only != NULL};
    return late_count == 0 ? 0 : finish(world, only, 0, late_count);
}

int lull_world_stop_at(const struct lull_call_frame *frame, lull_world *world, uint64_t deadline)
{
    if (world == NULL) {
        return lull_fail(-EINVAL, "a stop needs a world");
    }
    lull_critical_begin();
    int result = begin_request(frame, world, deadline);
    if (result == 0) {
        /*
         * Seq_cst, so that this store comes before the loads of the words. An attaching thread does
         * the reverse.
         */
        atomic_store(&world->is_stopping, true);
        result = stop_mutators(world, NULL, deadline);
    }
    if (result == 0) {
        LULL_SET(&world->is_stopped, true);
        lull_world_count(world, LULL_WORLD_STOPS, 1);
        lull_world_count_time(world, LULL_WORLD_STOP_NS, LULL_WORLD_LONGEST_STOP_NS,
                              world->trace_event.stopped - world->trace_event.start);
    }
    lull_critical_end();
    return result;
}

static void resume(lull_world *world, uint32_t set)
{
    lull_critical_begin();
    LULL_SET(&world->is_stopped, false);
    finish(world, NULL, set, 0);
    lull_critical_end();
}

void lull_world_resume(lull_world *world)
{
    if (world != NULL && LULL_GET(&world->is_stopped)) {
        resume(world, 0);
    }
}

void lull_world_resume_patched(lull_world *world, const void *code, size_t size)
{
    if (world == NULL || !LULL_GET(&world->is_stopped)) {
        return;
    }
    if (lull_code_publish(code, size)) {
        resume(world, 0);
        return;
    }
    lull_code_refetch();
    LULL_SET(&world->has_stale_code, true);
    resume(world, LULL_STALE_CODE);
}

static int run_handshake(const struct lull_call_frame *frame, lull_mutator *mutator,
                         lull_visit_fn visit, void *arg, uint64_t deadline)
{
    lull_world *world = mutator->world;
    int result = stop_mutators(world, mutator, deadline);
    if (result < 0) {
        return result;
    }
    if (lull_mutator_visit(mutator, frame, visit, arg)) {
        lull_world_count(world, LULL_WORLD_HANDSHAKES, 1);
    } else {
        result = lull_fail(-ESRCH, "the mutator has detached");
    }
    finish(world, mutator, 0, 0);
    return result;
}

int lull_mutator_handshake_at(const struct lull_call_frame *frame, lull_mutator *mutator,
                              lull_visit_fn visit, void *arg, uint64_t deadline)
{
    if (mutator == NULL || visit == NULL) {
        return lull_fail(-EINVAL, "a handshake needs a mutator and a function to call");
    }
    lull_critical_begin();
    int result = begin_request(frame, mutator->world, deadline);
    if (result == 0) {
        result = run_handshake(frame, mutator, visit, arg, deadline);
    }
    lull_critical_end();
    return result;
}
