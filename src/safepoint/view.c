#include "safepoint/view.h"

#include "clock/clock.h"
#include "safepoint/mutator.h"

void lull_view_make(struct lull_view *view, lull_mutator *mutator, const struct lull_place *place)
{
    struct lull_registers *registers = &view->registers;
    if (place->context != NULL) {
        lull_registers_from_context(registers, place->context);
    } else {
        lull_registers_from_frame(registers, &place->frame);
    }
    view->shown = (lull_mutator_view){.mutator = mutator,
                                      .data = lull_mutator_data(mutator),
                                      .thread = LULL_GET(&mutator->thread),
                                      .state = place->state,
                                      .address = registers->address,
                                      .stack_pointer = registers->stack_pointer,
                                      .registers = registers->general,
                                      .register_count = registers->general_count,
                                      .vector_words = registers->vector_words,
                                      .vector_word_count = registers->vector_word_count,
                                      .context = place->context};
    uintptr_t pointer = (uintptr_t)registers->stack_pointer;
    uintptr_t low = (uintptr_t)place->stack_low;
    if (pointer >= low && pointer < (uintptr_t)place->stack_high) {
        size_t below = (size_t)lull_min(registers->red_zone, pointer - low);
        view->shown.stack_low = (const char *)registers->stack_pointer - below;
        view->shown.stack_high = place->stack_high;
    }
}

void lull_view_show(lull_mutator *mutator, const struct lull_call_frame *frame, lull_visit_fn visit,
                    void *arg)
{
    const struct lull_place *place = &mutator->place;
    struct lull_place here;
    if (mutator == lull_mutator_current(mutator->world) && LULL_GET(&mutator->native_depth) == 0) {
        lull_place_set(&here, mutator, LULL_MUTATOR_REQUESTING, frame, NULL);
        place = &here;
    }
    struct lull_view view;
    lull_view_make(&view, mutator, place);
    visit(&view.shown, arg);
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
        if ((atomic_load(&mutator->word) & LULL_HELD) != 0 ||
            mutator == LULL_GET(&world->requester)) {
            lull_view_show(mutator, frame, visit, arg);
            count++;
        }
    }
    return count;
}
