#include "safepoint/late.h"

#include <stdio.h>

/* As many as always fit in a sentence. */
enum {
    MOST_NAMED = 5
};

unsigned lull_late_note(lull_world *world, lull_mutator *only)
{
    unsigned count = 0;
    LULL_EACH_MUTATOR(mutator, world, only) {
        struct lull_lateness *lateness = &mutator->lateness;
        lateness->thread = LULL_GET(&mutator->thread);
        lateness->data = lull_mutator_data(mutator);
        lateness->address = LULL_GET(&mutator->refused_at);
        /* Last, so that the rest is not that of a thread which has since taken its place. */
        lateness->is_late = (atomic_fetch_or(&mutator->word, 0) & LULL_ASKED) != 0;
        if (lateness->is_late && count++ == 0) {
            LULL_SET(&world->last_thread, lateness->thread);
        }
    }
    return count;
}

static void call_back(const lull_world *world, lull_mutator *mutator)
{
    const struct lull_lateness *lateness = &mutator->lateness;
    if (world->options.on_late != NULL) {
        world->options.on_late(&(lull_mutator_view){.mutator = mutator,
                                                    .data = lateness->data,
                                                    .thread = lateness->thread,
                                                    .state = LULL_MUTATOR_LATE,
                                                    .address = lateness->address},
                               world->options.arg);
    }
}

int lull_late_report(lull_world *world, lull_mutator *only, unsigned count)
{
    char names[LULL_ERROR_BYTES] = "";
    size_t length = 0;
    unsigned named = 0;
    LULL_EACH_MUTATOR(mutator, world, only) {
        const struct lull_lateness *lateness = &mutator->lateness;
        if (!lateness->is_late) {
            continue;
        }
        call_back(world, mutator);
        if (named < MOST_NAMED) {
            length += (size_t)snprintf(names + length, sizeof names - length, "%s%d",
                                       named++ == 0 ? "" : ", ", lateness->thread);
            if (lateness->address != NULL) {
                length += (size_t)snprintf(names + length, sizeof names - length, " at %p",
                                           lateness->address);
            }
        }
    }
    return lull_set_error(-ETIMEDOUT, "%u thread%s did not stop before the deadline: %s%s", count,
                          count == 1 ? "" : "s", names, count > named ? " and others" : "");
}
