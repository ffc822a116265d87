/*
 * The child of a fork has only the thread that forked, and the others may have vanished at any
 * step of the protocol. So nothing that they write is trusted: a surviving world is rebuilt from
 * its list of mutators, which is valid at all times, and from the forking thread's own state.
 */
#include "safepoint/fork.h"

#include "safepoint/request.h"
#include "safepoint/signal.h"
#include "sys/thread.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

/*
 * One store changes the chain of `next` pointers, so a child finds it whole even if the lock was
 * held. The child rebuilds the `link` pointers from it.
 */
static _Atomic(lull_world *) surviving_worlds;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void lull_world_list_add(lull_world *world)
{
    pthread_mutex_lock(&lock);
    lull_world *next = LULL_GET(&surviving_worlds);
    LULL_SET(&world->next, next);
    world->link = &surviving_worlds;
    if (next != NULL) {
        next->link = &world->next;
    }
    /* Release, so that a child never finds a world that is only partly initialised. */
    atomic_store_explicit(&surviving_worlds, world, memory_order_release);
    pthread_mutex_unlock(&lock);
}

void lull_world_list_remove(lull_world *world)
{
    pthread_mutex_lock(&lock);
    lull_world *next = LULL_GET(&world->next);
    LULL_SET(world->link, next);
    if (next != NULL) {
        next->link = world->link;
    }
    pthread_mutex_unlock(&lock);
}

static void reset_mutators(lull_world *world, lull_mutator *self)
{
    LULL_EACH_MUTATOR(mutator, world, NULL) {
        mutator->home = 0;
        LULL_SET(&mutator->holds, 0);
        /* A child inherits no pending signals. */
        LULL_SET(&mutator->is_signal_pending, false);
        if (mutator == self) {
            LULL_SET(&mutator->thread, lull_thread_id());
            atomic_fetch_and(&mutator->word, LULL_STALE_CODE);
        } else {
            LULL_SET(&mutator->word, LULL_DETACHED);
            LULL_SET(&mutator->is_native, false);
            LULL_SET(&mutator->native_depth, 0);
            LULL_SET(&mutator->is_in_use, false);
        }
    }
    LULL_SET(&world->attached, self != NULL);
}

static void reset_world(lull_world *world)
{
    world->process = getpid();
    reset_mutators(world, lull_mutator_current(world));
    LULL_SET(&world->pending_acks, 0);
    LULL_SET(&world->held, 0);
    LULL_SET(&world->helper_state, LULL_HELPER_DISABLED);
    LULL_SET(&world->queues_to_wake, 0);
    memset(&world->requester_eventcount, 0, sizeof world->requester_eventcount);
    memset(world->arrivals, 0, sizeof world->arrivals);
    memset(world->queues, 0, sizeof world->queues);
    /* The forking thread's own stop goes on, and any other thread's is over. */
    bool is_requester = lull_request_is_own(world);
    memset(&world->request_lock, 0, sizeof world->request_lock);
    if (is_requester) {
        lull_mutex_lock(&world->request_lock, 0);
    } else {
        LULL_SET(&world->lock_holder, 0);
        LULL_SET(&world->is_stopping, false);
        LULL_SET(&world->is_stopped, false);
        LULL_SET(&world->requester, NULL);
    }
}

/* No requester could ever release the thread in a world that does not survive. */
static void detach_from_other_worlds(void)
{
    LULL_EACH_OWN_MUTATOR(mutator) {
        if ((mutator->world->options.flags & LULL_WORLD_SURVIVES_FORK) == 0) {
            atomic_fetch_and(&mutator->word, 0);
            lull_mutator_unlink(mutator);
        }
    }
}

static void after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    lull_signal_after_fork();
    detach_from_other_worlds();
    for (_Atomic(lull_world *) *link = &surviving_worlds; LULL_GET(link) != NULL;
         link = &LULL_GET(link)->next) {
        LULL_GET(link)->link = link;
        reset_world(LULL_GET(link));
    }
}

/*
 * A child runs its handlers in the order of their registration, and the program's own may use a
 * world. The priority puts this before the program's constructors even in a static link.
 */
__attribute__((constructor(101))) static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}
