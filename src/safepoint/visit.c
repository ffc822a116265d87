/* Shows stopped mutators to the user's callbacks. See visit.h. */
#include "safepoint/visit.h"

#include "safepoint/mutator.h"
#include "safepoint/stall.h"

/* `view` points into `registers` and the stop point, so neither may move while it is in use. */
struct view_storage {
    lull_mutator_view view;
    struct lull_registers registers;
};

static void init_view(struct view_storage *storage, lull_mutator *mutator,
                      const struct lull_stop_point *point)
{
    struct lull_registers *registers = &storage->registers;
    if (point->context != NULL) {
        lull_registers_from_context(registers, point->context);
    } else {
        lull_registers_from_frame(registers, &point->frame);
    }
    storage->view =
        (lull_mutator_view){.mutator = mutator,
                            .data = lull_mutator_data(mutator),
                            .thread = LULL_GET(&mutator->thread),
                            .state = point->state,
                            .address = registers->address,
                            .stack_pointer = registers->stack_pointer,
                            .registers = registers->general,
                            .register_count = registers->general_count,
                            .vector_words = registers->vector_words,
                            .vector_word_count = registers->vector_word_count,
                            .context = point->context,
                            .red_zone = registers->red_zone,
                            .is_asleep = LULL_GET(&mutator->is_asleep),
                            .is_suspended = (LULL_GET(&mutator->word) & LULL_SUSPENDED) != 0};
    uintptr_t pointer = (uintptr_t)registers->stack_pointer;
    uintptr_t low = (uintptr_t)point->stack_low;
    if (pointer >= low && pointer < (uintptr_t)point->stack_high) {
        size_t below = (size_t)lull_min(registers->red_zone, pointer - low);
        storage->view.stack_low = (const char *)registers->stack_pointer - below;
        storage->view.stack_high = point->stack_high;
    }
}

const void *lull_place_address(const struct lull_place *place)
{
    if (place->context == NULL) {
        return place->frame->address;
    }
    struct lull_registers registers;
    lull_registers_from_context(&registers, place->context);
    return registers.address;
}

bool lull_mutator_is_interruptible(lull_mutator *self, const struct lull_place *place)
{
    struct lull_stop_point point;
    lull_stop_point_set(&point, self, LULL_MUTATOR_INTERRUPTED, place->frame, place->context);
    struct view_storage storage;
    init_view(&storage, self, &point);
    /*
     * A thread outside its stack range is switching coroutines, or is in a handler on another
     * stack.
     */
    const lull_world_options *options = &self->world->options;
    return (storage.view.stack_high != NULL || (options->flags & LULL_WORLD_ANY_STACK) != 0) &&
           (options->is_safe == NULL || options->is_safe(&storage.view, options->arg)) &&
           !lull_mutator_must_run(self);
}

bool lull_mutator_visit(lull_mutator *mutator, const struct lull_call_frame *frame,
                        lull_visit_fn visit, void *arg)
{
    bool is_stopped = (atomic_load(&mutator->word) & LULL_STOPPED) != 0;
    if (!is_stopped && mutator != LULL_GET(&mutator->world->requester)) {
        return false;
    }
    bool is_implicit = is_stopped && LULL_GET(&mutator->implicit_place) != NULL;
    const struct lull_stop_point *point = is_implicit ? &mutator->implicit_point : &mutator->point;
    struct lull_stop_point here;
    if (mutator == lull_mutator_current(mutator->world) && LULL_GET(&mutator->native_depth) == 0) {
        /* The requester runs on during its stop, so show it as it is at this call. */
        lull_stop_point_set(&here, mutator, LULL_MUTATOR_REQUESTING, frame, NULL);
        point = &here;
    }
    struct view_storage storage;
    init_view(&storage, mutator, point);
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
