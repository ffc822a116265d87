/* Stops, resumes and handshakes. safepoint/world.h has the protocol. */
#include "safepoint/stop.h"

#include "safepoint/gate.h"
#include "safepoint/gather.h"
#include "safepoint/late.h"
#include "safepoint/mutator.h"
#include "safepoint/view.h"
#include "sys/code.h"

#include <sched.h>

static int wait_for_turn(const struct lull_call_frame *frame, lull_world *world, lull_mutator *self,
                         uint64_t deadline)
{
    if (lull_turn_try(&world->turn, &lull_own)) {
        return 0;
    }
    /* Whoever has the turn may be waiting for this thread. A single try does not stop for it. */
    bool steps_out = self != NULL && deadline != 0;
    if (steps_out) {
        lull_native_enter_at(frame, self);
    }
    int result = lull_turn_wait(&world->turn, &lull_own, deadline);
    if (steps_out) {
        lull_native_leave(self);
    }
    if (result < 0) {
        lull_world_count(world, LULL_WORLD_TIMEOUTS, 1);
        return lull_fail(-ETIMEDOUT, "the deadline passed while another requester had its turn");
    }
    return 0;
}

static int take_turn(const struct lull_call_frame *frame, lull_world *world, uint64_t deadline)
{
    int result = lull_world_check_process(world);
    if (result < 0) {
        return result;
    }
    if (lull_would_deadlock(deadline)) {
        return lull_fail_in_callback();
    }
    if (LULL_GET(&world->turn.holder) == &lull_own) {
        return lull_fail(-EDEADLK, "the thread is already in a stop or a handshake of this world");
    }
    lull_mutator *self = lull_mutator_current(world);
    result = wait_for_turn(frame, world, self, deadline);
    if (result < 0) {
        return result;
    }
    if (self != NULL && LULL_GET(&self->native_depth) == 0) {
        lull_place_set(&self->place, self, LULL_MUTATOR_REQUESTING, frame, NULL);
    }
    LULL_SET(&world->requester, self);
    return 0;
}

/* Lets a mutator go, with the bits `set`, and returns its word as it was. */
static uint32_t release(lull_mutator *mutator, uint32_t set)
{
    uint32_t word = atomic_load(&mutator->word);
    while ((word & (LULL_ASKED | LULL_HELD)) != 0 &&
           !atomic_compare_exchange_weak(&mutator->word, &word,
                                         (word & ~(LULL_ASKED | LULL_HELD)) | set)) {
    }
    return word;
}

/*
 * Releases those that were awake, after `gates` were marked. Each looks at the marks once it has
 * next changed its word, whether to leave or to sleep. Returns the gates that still need a herald.
 */
static uint64_t release_awake(lull_world *world, lull_mutator *only, uint32_t set, uint64_t gates)
{
    int cpu = sched_getcpu();
    bool has_herald = false;
    bool has_dozed = false;
    LULL_EACH_MUTATOR(mutator, world, only) {
        bool suits = LULL_GET(&mutator->cpu) != cpu && !LULL_GET(&mutator->is_modest);
        uint32_t word = release(mutator, set) & (LULL_HELD | LULL_AWAKE);
        has_herald |= suits && word == (LULL_HELD | LULL_AWAKE);
        has_dozed |= word == LULL_HELD;
    }
    if (has_dozed) {
        /* It may be asleep at a gate that was read as empty. */
        return lull_gates_owe(world);
    }
    return has_herald ? 0 : gates;
}

/* Lets them all go. Returns the gates that still need a herald. */
static uint64_t release_all(lull_world *world, lull_mutator *only, uint32_t set)
{
    int withdrawn = 0;
    bool has_awake = false;
    /* Seq_cst: it ends the waits of threads that are attaching, whose gates are read below. */
    atomic_store(&world->is_stopping, false);
    LULL_EACH_MUTATOR(mutator, world, only) {
        /* One that ran on before the marks were made could keep the herald from its CPU. */
        if ((LULL_GET(&mutator->word) & (LULL_HELD | LULL_AWAKE)) == (LULL_HELD | LULL_AWAKE)) {
            has_awake = true;
        } else {
            withdrawn += (release(mutator, set) & LULL_ASKED) != 0;
        }
    }
    if (withdrawn != 0) {
        atomic_fetch_sub(&world->missing, withdrawn);
    }
    uint64_t gates = lull_gates_owe(world);
    return has_awake ? release_awake(world, only, set, gates) : gates;
}

/* Ends a stop or a handshake, and the turn. `late` threads have been noted as missing. */
static int finish(lull_world *world, lull_mutator *only, uint32_t set, unsigned late)
{
    struct lull_trace_stop record = world->record;
    record.resuming = lull_now();
    bool is_resume = only == NULL && late == 0;
    if (is_resume) {
        uint64_t stopped_ns = record.resuming - record.stopped;
        lull_world_count(world, LULL_WORLD_STOPPED_NS, stopped_ns);
        lull_world_count_longest(world, LULL_WORLD_LONGEST_STOPPED_NS, stopped_ns);
    }
    LULL_SET(&world->resumed_at, record.resuming);
    LULL_SET(&world->resume_counted_until, is_resume ? record.resuming : 0);
    uint64_t gates = release_all(world, only, set);
    int result = 0;
    if (late == 0) {
        lull_world_count_resume(world);
        /* Before the herald, who may take this thread's CPU. */
        lull_turn_end(&world->turn);
        lull_gates_send_herald(world, gates);
    } else {
        lull_gates_send_herald(world, gates);
        lull_world_count(world, LULL_WORLD_TIMEOUTS, 1);
        result = lull_late_report(world, only, late);
        lull_turn_end(&world->turn);
    }
    if (lull_tracing()) {
        record.end = lull_now();
        lull_trace_stop(&record);
    }
    return result;
}

/* Stops `only`, or all. If that fails, it releases them again and ends the turn. */
static int hold(lull_world *world, lull_mutator *only, uint64_t deadline)
{
    uint64_t signals = LULL_GET(&world->counters[LULL_WORLD_SIGNALS]);
    uint64_t start = lull_now();
    LULL_SET(&world->asked_at, start);
    unsigned late = lull_gather(world, only, deadline) ? 0 : lull_late_note(world, only);
    world->record = (struct lull_trace_stop){
        .start = start,
        .stopped = lull_now(),
        .threads = LULL_GET(&world->attached),
        .signals = (unsigned)(LULL_GET(&world->counters[LULL_WORLD_SIGNALS]) - signals),
        .last_thread = LULL_GET(&world->last_thread),
        .timed_out = late != 0,
        .handshake = only != NULL};
    return late == 0 ? 0 : finish(world, only, 0, late);
}

int lull_world_stop_at(const struct lull_call_frame *frame, lull_world *world, uint64_t deadline)
{
    if (world == NULL) {
        return lull_fail(-EINVAL, "a stop needs a world");
    }
    lull_busy_begin();
    int result = take_turn(frame, world, deadline);
    if (result == 0) {
        /* Seq_cst: before the words are read, against an attach that does the reverse. */
        atomic_store(&world->is_stopping, true);
        result = hold(world, NULL, deadline);
    }
    if (result == 0) {
        LULL_SET(&world->is_stopped, true);
        uint64_t stop_ns = world->record.stopped - world->record.start;
        lull_world_count(world, LULL_WORLD_STOPS, 1);
        lull_world_count(world, LULL_WORLD_STOP_NS, stop_ns);
        lull_world_count_longest(world, LULL_WORLD_LONGEST_STOP_NS, stop_ns);
    }
    lull_busy_end();
    return result;
}

static void resume(lull_world *world, uint32_t set)
{
    lull_busy_begin();
    LULL_SET(&world->is_stopped, false);
    finish(world, NULL, set, 0);
    lull_busy_end();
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

static int shake_hands(const struct lull_call_frame *frame, lull_mutator *mutator,
                       lull_visit_fn visit, void *arg, uint64_t deadline)
{
    lull_world *world = mutator->world;
    int result = hold(world, mutator, deadline);
    if (result < 0) {
        return result;
    }
    if ((atomic_load(&mutator->word) & LULL_HELD) != 0 || mutator == LULL_GET(&world->requester)) {
        lull_view_show(mutator, frame, visit, arg);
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
    lull_busy_begin();
    int result = take_turn(frame, mutator->world, deadline);
    if (result == 0) {
        result = shake_hands(frame, mutator, visit, arg, deadline);
    }
    lull_busy_end();
    return result;
}
