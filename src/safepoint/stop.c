/* The public calls that stop and resume a world, or one of its mutators. */
#include "safepoint/stop.h"

#include "safepoint/compose.h"
#include "safepoint/counters.h"
#include "safepoint/request.h"
#include "safepoint/transition.h"
#include "safepoint/visit.h"
#include "safepoint/wait_queue.h"
#include "sys/code.h"

int lull_world_stop_at(const struct lull_call_frame *frame, lull_world *world, uint64_t deadline)
{
    if (world == NULL) {
        return lull_fail(-EINVAL, "a stop needs a world");
    }
    lull_critical_begin();
    int result = lull_request_begin(frame, world, NULL, deadline);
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
    lull_request_end(world, NULL, set);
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

static int fail_detached(void)
{
    return lull_fail(-ESRCH, "the mutator has detached");
}

int lull_mutator_handshake_at(const struct lull_call_frame *frame, lull_mutator *mutator,
                              lull_visit_fn visit, void *arg, uint64_t deadline)
{
    if (mutator == NULL || visit == NULL) {
        return lull_fail(-EINVAL, "a handshake needs a mutator and a function to call");
    }
    lull_world *world = mutator->world;
    lull_critical_begin();
    int result = lull_request_begin(frame, world, mutator, deadline);
    if (result == 0) {
        lull_holds_begin(NULL);
        bool was_visited = lull_mutator_visit(mutator, frame, visit, arg);
        lull_holds_end();
        if (was_visited) {
            lull_world_count(world, LULL_WORLD_HANDSHAKES, 1);
        } else {
            result = fail_detached();
        }
        lull_request_end(world, mutator, 0);
    }
    lull_critical_end();
    return result;
}

/* The thread must be unable to run on unnoticed: it is STOPPED, or is the caller and is native. */
static int mark_suspended(lull_mutator *mutator)
{
    if ((atomic_fetch_or(&mutator->word, LULL_SUSPENDED) & LULL_SUSPENDED) != 0) {
        return lull_fail(-EALREADY, "the mutator is already suspended");
    }
    return 0;
}

static int suspend_self(const struct lull_call_frame *frame, lull_mutator *self)
{
    if (LULL_GET(&self->native_depth) == 0 && lull_request_is_own(self->world)) {
        return lull_fail(-EDEADLK, "a requester cannot suspend itself during its own stop");
    }
    if (LULL_GET(&self->native_depth) == 0 && lull_would_deadlock(LULL_FOREVER)) {
        return lull_fail_in_callback();
    }
    lull_native_enter_at(frame, self);
    int result = mark_suspended(self);
    lull_native_leave(self);
    return result;
}

static int suspend_if_stopped(lull_mutator *mutator)
{
    return (atomic_load(&mutator->word) & LULL_STOPPED) != 0 ? mark_suspended(mutator)
                                                             : fail_detached();
}

int lull_mutator_suspend_at(const struct lull_call_frame *frame, lull_mutator *mutator,
                            uint64_t deadline)
{
    if (mutator == NULL) {
        return lull_fail(-EINVAL, "lull_mutator_suspend needs a mutator");
    }
    lull_world *world = mutator->world;
    int result = lull_world_check_process(world);
    if (result < 0) {
        return result;
    }
    if (mutator == lull_mutator_current(world)) {
        return suspend_self(frame, mutator);
    }
    if (lull_request_is_own(world) && LULL_GET(&world->is_stopped)) {
        return suspend_if_stopped(mutator);
    }
    lull_critical_begin();
    result = lull_request_begin(frame, world, mutator, deadline);
    if (result == 0) {
        result = suspend_if_stopped(mutator);
        lull_request_end(world, mutator, 0);
    }
    lull_critical_end();
    return result;
}

int lull_mutator_resume(lull_mutator *mutator)
{
    if (mutator == NULL) {
        return lull_fail(-EINVAL, "lull_mutator_resume needs a mutator");
    }
    lull_world *world = mutator->world;
    int result = lull_world_check_process(world);
    if (result < 0) {
        return result;
    }
    lull_critical_begin();
    /* The time until this thread runs again is no part of the world's last resume. */
    LULL_SET(&world->resume_counted_until, 0);
    if (lull_mutator_change_word(mutator, LULL_SUSPENDED, LULL_SUSPENDED, LULL_SUSPENDED, 0)) {
        lull_wait_queues_wake_one(world, lull_wait_queues_mark(world));
    } else {
        result = lull_fail(-EINVAL, "the mutator is not suspended");
    }
    lull_critical_end();
    return result;
}
