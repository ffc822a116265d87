/* Shows stopped mutators to the user's callbacks. See visit.h. */
#include "safepoint/visit.h"

#include "safepoint/mutator.h"

void lull_view_init(struct lull_view_storage *storage, lull_mutator *mutator,
                    const struct lull_stop_point *point)
{
    struct lull_registers *registers = &storage->registers;
    if (point->context != NULL) {
        lull_registers_from_context(registers, point->context);
    } else {
        lull_registers_from_frame(registers, &point->frame);
    }
    storage->view = (lull_mutator_view){.mutator = mutator,
                                        .data = lull_mutator_data(mutator),
                                        .thread = LULL_GET(&mutator->thread),
                                        .state = point->state,
                                        .address = registers->address,
                                        .stack_pointer = registers->stack_pointer,
                                        .registers = registers->general,
                                        .register_count = registers->general_count,
                                        .vector_words = registers->vector_words,
                                        .vector_word_count = registers->vector_word_count,
                                        .context = point->context};
    uintptr_t pointer = (uintptr_t)registers->stack_pointer;
    uintptr_t low = (uintptr_t)point->stack_low;
    if (pointer >= low && pointer < (uintptr_t)point->stack_high) {
        size_t below = (size_t)lull_min(registers->red_zone, pointer - low);
        storage->view.stack_low = (const char *)registers->stack_pointer - below;
        storage->view.stack_high = point->stack_high;
    }
}

bool lull_mutator_visit(lull_mutator *mutator, const struct lull_call_frame *frame,
                        lull_visit_fn visit, void *arg)
{
    if ((atomic_load(&mutator->word) & LULL_STOPPED) == 0 &&
        mutator != LULL_GET(&mutator->world->requester)) {
        return false;
    }
    const struct lull_stop_point *point = &mutator->point;
    struct lull_stop_point here;
    if (mutator == lull_mutator_current(mutator->world) && LULL_GET(&mutator->native_depth) == 0) {
        /* The requester runs on during its stop, so show it as it is at this call. */
        lull_stop_point_set(&here, mutator, LULL_MUTATOR_REQUESTING, frame, NULL);
        point = &here;
    }
    struct lull_view_storage storage;
    lull_view_init(&storage, mutator, point);
    visit(&storage.view, arg);
    return true;
}

int lull_world_visit_at(const struct lull_call_frame *frame, lull_world *world, lull_visit_fn visit,
                        void *arg)
{
    if (world == NULL || visit == NULL) {
        return lull_fail(-EINVAL, "a visit needs a world and a function to call");
    }
    if (!LULL_GET(&world->is_stopped)) {
        return lull_fail(-EINVAL, "a world can be visited only while it is stopped");
    }
    int count = 0;
    LULL_EACH_MUTATOR(mutator, world, NULL) {
        count += lull_mutator_visit(mutator, frame, visit, arg);
    }
    return count;
}
