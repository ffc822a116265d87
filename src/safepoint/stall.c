/* Detects a request that waits for a thread which another runtime has suspended. See stall.h. */
#include "safepoint/stall.h"

#include "sys/scheduler.h"

/* Whether the request waits for the thread, and a signal or the last resume has woken it. */
static bool should_be_awake(lull_mutator *mutator)
{
    uint32_t word = LULL_GET(&mutator->word);
    return (word & LULL_ARMED) != 0 &&
           ((word & LULL_BLOCKED) != 0 || LULL_GET(&mutator->is_signal_pending));
}

bool lull_request_is_stalled(lull_world *world)
{
    if (LULL_GET(&world->helper_state) == LULL_HELPER_DISABLED) {
        return false;
    }
    LULL_EACH_MUTATOR(mutator, world, NULL) {
        if (should_be_awake(mutator) && lull_scheduler_is_asleep(LULL_GET(&mutator->thread))) {
            return true;
        }
    }
    uint64_t overdue_ns = lull_sub_time(lull_now(), LULL_GET(&world->requester_due_at));
    return overdue_ns >= LULL_STALL_CHECK_NS / 2 &&
           lull_scheduler_is_asleep(LULL_GET(&world->requester_thread));
}

bool lull_mutator_must_run(lull_mutator *self)
{
    return LULL_GET(&self->revoked_request) == LULL_GET(&self->world->requested_at) &&
           lull_request_is_stalled(self->world);
}
