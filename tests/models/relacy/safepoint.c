/*
 * Checks src/safepoint, except signal.c, which the first functions here replace. Mutators and
 * requesters write the same non-atomic words. So Relacy reports a race if a thread runs during a
 * stop, or if a stop or a resume fails to order the writes.
 */
#include "check.h"
#include "safepoint/signal.h"
#include "safepoint/transition.h"

#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

enum {
    STACK_BYTES = 64 * 1024
};

static lull_world *world;
static int *heap; /* a word for each thread */
static int requesters_left;
static bool is_native[MACHINE_THREADS];

static void handle_signal(void)
{
    MACHINE_ASSERT(!is_native[machine_thread()]);
    ucontext_t context;
    lull_mutator *self = lull_mutator_current(world);
    MACHINE_ASSERT(self != NULL);
    lull_mutator_interrupt(self, NULL, &context);
}

bool lull_signal_send(const lull_world *sender, pid_t thread)
{
    (void)sender;
    machine_step();
    machine_signal((unsigned)thread - 1, handle_signal);
    return true;
}

void lull_signal_deliver_pending(void)
{
    machine_take_signal();
}

int lull_signal_install(int number, lull_interrupt_fn interrupt)
{
    (void)number;
    (void)interrupt;
    return 0;
}

void lull_signal_uninstall(int number)
{
    (void)number;
}

void lull_signal_pin_handler(int number)
{
    (void)number;
}

void lull_signal_after_fork(void)
{
}

static void begin_with(int requesters, int signal)
{
    heap = calloc(MACHINE_THREADS, sizeof *heap);
    requesters_left = requesters;
    for (int thread = 0; thread < MACHINE_THREADS; thread++) {
        is_native[thread] = false;
    }
    const lull_world_options options = {.size = sizeof options, .signal = signal};
    MACHINE_ASSERT(lull_world_create(&options, &world) == 0);
}

static void begin(void)
{
    begin_with(1, 0);
}

static void begin_with_two_requesters(void)
{
    begin_with(2, 0);
}

static void begin_with_signal(void)
{
    begin_with(1, SIGURG);
}

static void end(void)
{
    MACHINE_ASSERT(atomic_load(&world->pending_acks) == 0);
    MACHINE_ASSERT(lull_world_destroy(world) == 0);
    free(heap);
}

static lull_mutator *attach(void)
{
    /* Any range that contains all of the fiber's stack will do. */
    const lull_mutator_options options = {
        .size = sizeof options,
        .data = &heap[machine_thread()],
        .stack_low = (char *)__builtin_frame_address(0) - STACK_BYTES,
        .stack_high = (char *)__builtin_frame_address(0) + STACK_BYTES};
    lull_mutator *self = NULL;
    MACHINE_ASSERT(lull_mutator_attach(world, &options, &self) == 0);
    return self;
}

static void work(void)
{
    heap[machine_thread()]++;
    machine_step();
}

static void go_native(lull_mutator *self, bool until_the_end)
{
    lull_native_enter(self);
    is_native[machine_thread()] = true;
    machine_step();
    while (until_the_end && requesters_left > 0) {
        machine_block(&requesters_left, false);
    }
    machine_take_signal();
    is_native[machine_thread()] = false;
    lull_native_leave(self);
}

static void mutate_for_a_while(lull_mutator *self)
{
    for (unsigned step = machine_random(6); step > 0; step--) {
        work();
        if (machine_random(2) == 0) {
            machine_yield();
        }
        if (machine_random(2) == 0) {
            lull_safepoint(self);
        } else {
            go_native(self, false);
        }
    }
    work();
}

static void mutate(void)
{
    lull_mutator *self = attach();
    mutate_for_a_while(self);
    if (machine_random(2) == 0) {
        go_native(self, true);
    }
    lull_mutator_detach(self);
}

static void mutate_without_polling(void)
{
    lull_mutator *self = attach();
    while (requesters_left > 0) {
        work();
        machine_yield();
        if (machine_random(8) == 0) {
            go_native(self, false);
        }
    }
    lull_mutator_detach(self);
}

static void visit(const lull_mutator_view *view, void *arg)
{
    (void)arg;
    ++*(int *)view->data;
}

static void stop(void)
{
    int result = lull_world_stop(world, machine_random(4) == 0 ? lull_now() + 100 : LULL_FOREVER);
    MACHINE_ASSERT(result == 0 || result == -ETIMEDOUT);
    if (result == 0) {
        for (int thread = 0; thread < MACHINE_THREADS; thread++) {
            heap[thread]++;
        }
        MACHINE_ASSERT(lull_world_visit(world, visit, NULL) >= 0);
        machine_yield();
        lull_world_resume(world);
    }
}

static void request(void)
{
    for (int round = 0; round < 3; round++) {
        for (unsigned step = machine_random(6); step > 0; step--) {
            machine_yield();
        }
        lull_mutator *newest = atomic_load_explicit(&world->mutators, memory_order_acquire);
        if (newest != NULL && machine_random(4) == 0) {
            int result = lull_mutator_handshake(newest, visit, NULL, LULL_FOREVER);
            MACHINE_ASSERT(result == 0 || result == -ESRCH);
        } else {
            stop();
        }
    }
    requesters_left--;
    machine_unblock(&requesters_left, MACHINE_THREADS);
}

static void mutate_and_request(void)
{
    lull_mutator *self = attach();
    work();
    request();
    work();
    lull_mutator_detach(self);
}

/* Each thread takes the lock only once, so that no later release can make up for a lost wake-up. */
static void lock_with_deadline(uint64_t deadline)
{
    int *own = &heap[machine_thread()];
    if (lull_request_lock_try(&world->request_lock, own) ||
        lull_request_lock_acquire(&world->request_lock, own, deadline) == 0) {
        heap[0]++;
        for (unsigned step = machine_random(6); step > 0; step--) {
            machine_yield();
        }
        lull_request_lock_release(&world->request_lock);
    }
}

static void lock_once(void)
{
    lock_with_deadline(LULL_FOREVER);
}

static void lock_or_time_out(void)
{
    lock_with_deadline(lull_now() + 100);
}

const struct check safepoint_checks[] = {
    {"safepoint/a waiter for the request lock times out",
     {begin, {lock_once, lock_or_time_out, lock_once}, end},
     20000,
     {{"lull_request_lock_release", "holder", MACHINE_RACE}}},
    {"safepoint/polls and native regions",
     {begin, {mutate, mutate, mutate, request}, end},
     4000,
     {{"claim_all", "lull_fence_heavy", MACHINE_RACE},
      {"claim_all", "is_native", MACHINE_RACE},
      {"lull_native_enter_at", "is_native", MACHINE_RACE},
      {"lull_native_leave", "word", MACHINE_RACE}}},
    {"safepoint/two requesters",
     {begin_with_two_requesters, {mutate, mutate, mutate_and_request, request}, end},
     3000,
     {{"lull_request_lock_release", "holder", MACHINE_RACE}}},
    {"safepoint/signals",
     {begin_with_signal, {mutate, mutate_without_polling, mutate_without_polling, request}, end},
     3000,
     {{"acknowledge", "word", MACHINE_RACE}}},
    {0}};
