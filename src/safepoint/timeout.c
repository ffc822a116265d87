/* Reports the threads that missed a deadline. See timeout.h. */
#include "safepoint/timeout.h"

#include <stdio.h>

/* The most threads that always fit in an error message. */
enum {
    MAX_NAMED = 5
};

unsigned lull_timeout_record(lull_world *world, lull_mutator *only)
{
    unsigned count = 0;
    LULL_EACH_MUTATOR(mutator, world, only) {
        struct lull_late_thread *late = &mutator->late;
        late->thread = LULL_GET(&mutator->thread);
        late->data = lull_mutator_data(mutator);
        late->address = LULL_GET(&mutator->interrupted_at);
        /*
         * Read the word last, and with a read-modify-write. If it is still ARMED, the fields above
         * are not those of another thread that has since attached as this mutator.
         */
        late->is_late = (atomic_fetch_or(&mutator->word, 0) & LULL_ARMED) != 0;
        if (late->is_late && count++ == 0) {
            LULL_SET(&world->last_thread, late->thread);
        }
    }
    return count;
}

int lull_timeout_report(lull_world *world, lull_mutator *only, unsigned count)
{
    char names[LULL_ERROR_BYTES] = "";
    size_t length = 0;
    unsigned named = 0;
    LULL_EACH_MUTATOR(mutator, world, only) {
        const struct lull_late_thread *late = &mutator->late;
        if (!late->is_late) {
            continue;
        }
        if (world->options.on_late != NULL) {
            world->options.on_late(&(lull_mutator_view){.mutator = mutator,
                                                        .data = late->data,
                                                        .thread = late->thread,
                                                        .state = LULL_MUTATOR_LATE,
                                                        .address = late->address},
                                   world->options.arg);
        }
        if (named < MAX_NAMED) {
            length += (size_t)snprintf(names + length, sizeof names - length, "%s%d",
                                       named++ == 0 ? "" : ", ", late->thread);
            if (late->address != NULL) {
                length += (size_t)snprintf(names + length, sizeof names - length, " at %p",
                                           late->address);
            }
        }
    }
    return lull_set_error(-ETIMEDOUT, "%u thread%s did not stop before the deadline: %s%s", count,
                          count == 1 ? "" : "s", names, count > named ? " and others" : "");
}
