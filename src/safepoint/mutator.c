/* Attaching and detaching. safepoint/world.h says why either is safe during a stop. */
#include "safepoint/mutator.h"

#include "safepoint/gate.h"
#include "safepoint/gather.h"
#include "safepoint/signal.h"
#include "sys/code.h"
#include "sys/exit.h"
#include "sys/fork.h"
#include "sys/memory.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

LULL_THREAD_LOCAL struct lull_own lull_own;

static void detach_all(void *unused)
{
    (void)unused;
    while (LULL_GET(&lull_own.mutators) != NULL) {
        lull_mutator_detach(LULL_GET(&lull_own.mutators));
    }
}

/* The child has no requester to release its one thread, which is therefore attached no longer. */
static void after_fork(void)
{
    for (lull_mutator *own = LULL_GET(&lull_own.mutators); own != NULL;
         own = LULL_GET(&own->sibling)) {
        atomic_fetch_and(&own->word, 0);
    }
    LULL_SET(&lull_own.mutators, NULL);
    lull_signal_after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

static int check_stack(const void *low, const void *high)
{
    if ((uintptr_t)low >= (uintptr_t)high) {
        return lull_fail(-EINVAL, "a stack range's low end must be below its high end");
    }
    return 0;
}

static int find_stack(lull_mutator_options *options)
{
    if (options->stack_low != NULL || options->stack_high != NULL) {
        return check_stack(options->stack_low, options->stack_high);
    }
    pthread_attr_t attributes;
    int error = pthread_getattr_np(pthread_self(), &attributes);
    if (error != 0) {
        errno = error;
        return lull_fail_errno("find the thread's stack, which the options do not give");
    }
    void *low = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    options->stack_low = low;
    options->stack_high = (char *)low + size;
    return 0;
}

static lull_mutator *take_vacancy(lull_world *world)
{
    LULL_EACH_MUTATOR(mutator, world, NULL) {
        /* Pairs with the store that ends the last owner's detach. */
        if (!LULL_GET(&mutator->is_taken) && !atomic_exchange(&mutator->is_taken, true)) {
            return mutator;
        }
    }
    lull_mutator *fresh = lull_allocate_lines(sizeof *fresh);
    if (fresh != NULL) {
        atomic_init(&fresh->word, LULL_VACANT);
        atomic_init(&fresh->is_taken, true);
        fresh->world = world;
        fresh->next = atomic_load(&world->mutators);
        while (!atomic_compare_exchange_weak(&world->mutators, &fresh->next, fresh)) {
        }
    }
    return fresh;
}

static void furnish(lull_mutator *self, const lull_mutator_options *options)
{
    LULL_SET(&self->thread, gettid());
    LULL_SET(&self->cpu, sched_getcpu());
    LULL_SET(&self->carried, 0);
    LULL_SET(&self->is_signal_pending, false);
    LULL_SET(&self->no_interrupt_depth, 0);
    LULL_SET(&self->was_put_off, false);
    LULL_SET(&self->data, options->data);
    LULL_SET(&self->stack_low, options->stack_low);
    LULL_SET(&self->stack_high, options->stack_high);
    self->first_stack_low = options->stack_low;
    self->first_stack_high = options->stack_high;
    self->priority_read_at = 0;
    LULL_SET(&self->sibling, LULL_GET(&lull_own.mutators));
    /* The thread's signal handler may walk the list at any moment. */
    atomic_signal_fence(memory_order_seq_cst);
    LULL_SET(&lull_own.mutators, self);
}

static bool has_joined(lull_mutator *self)
{
    uint32_t word = atomic_load(&self->word);
    if ((word & LULL_JOINING) != 0 && !atomic_load(&self->world->is_stopping)) {
        /* If this fails, a stop has begun and has asked the thread, which so has joined too. */
        atomic_compare_exchange_strong(&self->word, &word, 0);
        return true;
    }
    return (word & LULL_JOINING) == 0;
}

static void join(lull_mutator *self)
{
    lull_world *world = self->world;
    if (LULL_GET(&world->turn.holder) == &lull_own && LULL_GET(&world->is_stopped)) {
        LULL_SET(&world->requester, self);
        self->place = (struct lull_place){.state = LULL_MUTATOR_REQUESTING};
        atomic_exchange(&self->word, 0);
        return;
    }
    atomic_fetch_or(&self->word, LULL_JOINING);
    if (!has_joined(self)) {
        lull_gate_wait(self, has_joined, false);
    }
    /* A resume that patched code has not marked a thread that was not yet there. */
    if (LULL_GET(&world->has_stale_code)) {
        lull_code_refetch();
    }
}

int lull_mutator_attach(lull_world *world, const lull_mutator_options *options, lull_mutator **out)
{
    if (world == NULL || out == NULL) {
        return lull_fail(-EINVAL, "attaching needs a world, and a place for the mutator");
    }
    lull_mutator_options own;
    int result = lull_options_copy(&own, sizeof own, options, "lull_mutator_options");
    if (result < 0 || (result = lull_world_check_process(world)) < 0 ||
        (result = find_stack(&own)) < 0) {
        return result;
    }
    if (lull_mutator_current(world) != NULL) {
        return lull_fail(-EEXIST, "the thread is already attached to this world");
    }
    static struct lull_exit_hook exit_hook = {.run = detach_all};
    result = lull_exit_hook_set(&exit_hook);
    if (result < 0) {
        return result;
    }
    lull_mutator *self = take_vacancy(world);
    if (self == NULL) {
        return lull_fail_memory();
    }
    atomic_fetch_add(&world->attached, 1);
    lull_busy_begin();
    furnish(self, &own);
    join(self);
    lull_busy_end();
    *out = self;
    return 0;
}

static void vacate(lull_mutator *self)
{
    uint32_t word = 0;
    do {
        word = lull_mutator_settle(self);
    } while ((word & LULL_SENDING) != 0 ||
             !atomic_compare_exchange_strong(&self->word, &word, LULL_VACANT));
    if ((word & LULL_ASKED) != 0) {
        lull_gather_answer(self);
    }
}

void lull_mutator_detach(lull_mutator *self)
{
    if (self == NULL || self->world->generation != lull_fork_count) {
        return;
    }
    lull_world *world = self->world;
    lull_trace_name_thread();
    lull_busy_begin();
    /* A visitor may be reading the stack of a thread in a native region, so that must wait. */
    while (LULL_GET(&self->native_depth) != 0) {
        lull_native_leave(self);
    }
    vacate(self);
    lull_mutator *requester = self;
    atomic_compare_exchange_strong(&world->requester, &requester, NULL);
    if (LULL_GET(&self->is_signal_pending)) {
        lull_signal_keep(world->options.signal);
    }
    _Atomic(lull_mutator *) *link = &lull_own.mutators;
    while (LULL_GET(link) != self) {
        link = &LULL_GET(link)->sibling;
    }
    LULL_SET(link, LULL_GET(&self->sibling));
    lull_busy_end();
    atomic_store(&self->is_taken, false);
    /* The last use of the world: it pairs with the load in lull_world_destroy(). */
    atomic_fetch_sub(&world->attached, 1);
}

lull_mutator *lull_mutator_current(const lull_world *world)
{
    lull_mutator *own = LULL_GET(&lull_own.mutators);
    while (own != NULL && own->world != world) {
        own = LULL_GET(&own->sibling);
    }
    return own;
}

void *lull_mutator_data(const lull_mutator *mutator)
{
    /* Pairs with the store below, so that the reader finds what the pointer leads to. */
    return atomic_load_explicit(&mutator->data, memory_order_acquire);
}

void lull_mutator_set_data(lull_mutator *self, void *data)
{
    atomic_store_explicit(&self->data, data, memory_order_release);
}

int lull_mutator_set_stack(lull_mutator *self, const void *low, const void *high)
{
    if (low == NULL && high == NULL) {
        low = self->first_stack_low;
        high = self->first_stack_high;
    }
    int result = check_stack(low, high);
    if (result == 0) {
        lull_busy_begin();
        LULL_SET(&self->stack_low, low);
        LULL_SET(&self->stack_high, high);
        lull_busy_end();
    }
    return result;
}
