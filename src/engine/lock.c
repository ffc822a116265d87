/* A source's lock, as its owner uses it. */
#include "engine/arm.h"
#include "engine/seat.h"
#include "engine/watch.h"

/* The thread's seat, if it is inside one of this source's callbacks. */
static struct lull_seat *seat_inside(const lull_source *source)
{
    struct lull_seat *seat = lull_current_seat;
    while (seat != NULL && atomic_load_explicit(&seat->using, memory_order_relaxed) != source) {
        seat = seat->outer;
    }
    return seat;
}

bool lull_source_trylock(lull_source *source)
{
    if (!lull_source_take(source)) {
        return false;
    }
    struct lull_seat *seat = source->unserialized ? seat_inside(source) : NULL;
    if (seat != NULL) {
        seat->borrowed = true;
    }
    return true;
}

static bool got_lock(void *source)
{
    return lull_source_trylock(source);
}

int lull_source_lock(lull_source *source, uint64_t deadline)
{
    int result = lull_poll_until(got_lock, source, deadline);
    if (result == -ETIMEDOUT) {
        return lull_set_error(result, "source \"%s\" was still locked at the deadline",
                              source->name);
    }
    return result;
}

void lull_source_disturb(lull_source *source)
{
    if (atomic_exchange(&source->watch, LULL_UNWATCHED) != LULL_UNWATCHED) {
        lull_watch_wake_watcher(source->engine);
    }
}

/* Posting may undo the arming of any source; polling, only of one that says so. */
static inline void give_back(lull_source *source, bool held, bool early)
{
    enum lull_source_watch watch = lull_source_give(source, held);
    if (LULL_UNLIKELY(watch != LULL_UNWATCHED) &&
        (watch == LULL_WANTED || !early || lull_source_has(source, LULL_SOURCE_ARM_LAST))) {
        lull_source_disturb(source);
    }
}

void lull_source_unlock(lull_source *source)
{
    struct lull_seat *seat = seat_inside(source);
    if (LULL_LIKELY(seat != NULL && seat->holds_lock)) {
        seat->holds_lock = false;
        give_back(source, true, true);
    } else if (seat != NULL && source->unserialized) {
        bool held = seat->borrowed;
        seat->borrowed = false;
        give_back(source, held, !held);
    } else {
        give_back(source, true, false);
    }
    if (LULL_UNLIKELY(seat != NULL && seat->looks_as_watcher)) {
        lull_arm_leave_early(seat);
    }
}
