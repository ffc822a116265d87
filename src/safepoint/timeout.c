/* Reports the threads that missed a deadline. See timeout.h. */
#include "safepoint/timeout.h"

#include "safepoint/compose.h"
#include "safepoint/counters.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_NAMED = 5,
    /* The room that an error message has left beside the longest text in fail(). */
    LIST_BYTES = LULL_ERROR_BYTES - 64
};

/* The late threads that an error message names. */
struct list {
    char text[LIST_BYTES];
    unsigned count;
};

struct lull_late_thread lull_timeout_describe(lull_mutator *mutator)
{
    return (struct lull_late_thread){.is_asleep = LULL_GET(&mutator->is_asleep),
                                     .is_held = lull_is_held(LULL_GET(&mutator->holds)),
                                     .thread = LULL_GET(&mutator->thread),
                                     .data = lull_mutator_data(mutator),
                                     .address = LULL_GET(&mutator->interrupted_at)};
}

unsigned lull_timeout_record(lull_world *world, lull_mutator *only)
{
    unsigned count = 0;
    LULL_EACH_MUTATOR(mutator, world, only) {
        struct lull_late_thread *late = &mutator->late;
        *late = lull_timeout_describe(mutator);
        /*
         * Read the word last, and with a read-modify-write. If it is still ARMED, the other fields
         * are not those of another thread that has since attached as this mutator.
         */
        late->is_late = (atomic_fetch_or(&mutator->word, 0) & LULL_ARMED) != 0;
        if (late->is_late && count++ == 0) {
            LULL_SET(&world->last_thread, late->thread);
        }
    }
    return count;
}

static const char *reason_of(const struct lull_late_thread *late)
{
    if (late->is_held) {
        return " (held by another world's stop)";
    }
    return late->is_asleep ? " (asleep in a lull wait)" : "";
}

/* Calls `on_late`, and adds the thread to the list if it fits. */
static void report(struct list *list, lull_mutator *mutator, const struct lull_late_thread *late)
{
    const lull_world_options *options = &mutator->world->options;
    if (options->on_late != NULL) {
        lull_holds_begin(NULL);
        options->on_late(&(lull_mutator_view){.mutator = mutator,
                                              .data = late->data,
                                              .thread = late->thread,
                                              .state = LULL_MUTATOR_LATE,
                                              .address = late->address,
                                              .is_asleep = late->is_asleep},
                         options->arg);
        lull_holds_end();
    }
    char address[sizeof " at 0xffffffffffffffff"] = "";
    if (late->address != NULL) {
        (void)snprintf(address, sizeof address, " at %p", late->address);
    }
    char *end = list->text + strlen(list->text);
    size_t room = (size_t)(list->text + sizeof list->text - end);
    if (list->count < MAX_NAMED &&
        (size_t)snprintf(end, room, "%s%d%s%s", list->count == 0 ? "" : ", ", late->thread, address,
                         reason_of(late)) < room) {
        list->count++;
    } else {
        *end = '\0';
    }
}

static int fail(lull_world *world, const struct list *list, unsigned count)
{
    lull_world_count(world, LULL_WORLD_TIMEOUTS, 1);
    return lull_set_error(-ETIMEDOUT, "%u thread%s did not stop before the deadline: %s%s", count,
                          count == 1 ? "" : "s", list->text,
                          count > list->count ? " and others" : "");
}

int lull_timeout_report(lull_world *world, lull_mutator *only, unsigned count)
{
    struct list list = {0};
    LULL_EACH_MUTATOR(mutator, world, only) {
        if (mutator->late.is_late) {
            report(&list, mutator, &mutator->late);
        }
    }
    return fail(world, &list, count);
}

int lull_timeout_report_one(lull_mutator *mutator, const struct lull_late_thread *late)
{
    struct list list = {0};
    report(&list, mutator, late);
    return fail(mutator->world, &list, 1);
}
