/*
 * Checks src/sync/event.c and waiter.c, and src/wait/idle.c and eventcount.c, through the public
 * calls.
 */
#include "check.h"
#include "sys/nanoseconds.h"
#include "tokens.h"

#include <lull/wait.h>

#include <stdlib.h>

struct message {
    atomic_bool sent;
    int text;
};

static struct {
    lull_event event;
    struct message messages[2];
    atomic_int tokens;
} * shared;

static void begin(void)
{
    shared = calloc(1, sizeof *shared);
    MACHINE_ASSERT(lull_event_init(&shared->event, 0) == 0);
}

static void end(void)
{
    free(shared);
}

static bool is_sent(void *arg)
{
    struct message *message = arg;
    return atomic_load_explicit(&message->sent, memory_order_acquire);
}

static void send_message(struct message *message)
{
    message->text = 1;
    atomic_store_explicit(&message->sent, true, memory_order_release);
    lull_event_notify(&shared->event);
}

static void read_message(struct message *message)
{
    MACHINE_ASSERT(lull_event_wait(&shared->event, is_sent, message, LULL_FOREVER) == 0);
    MACHINE_ASSERT(message->text == 1);
}

static void send_first(void)
{
    send_message(&shared->messages[0]);
}

static void send_second(void)
{
    send_message(&shared->messages[1]);
}

static void read_both(void)
{
    read_message(&shared->messages[0]);
    read_message(&shared->messages[1]);
}

static void read_second(void)
{
    read_message(&shared->messages[1]);
}

static void give_token(void)
{
    tokens_add(&shared->tokens);
    lull_event_notify_one(&shared->event);
}

static void give_two(void)
{
    give_token();
    give_token();
}

static void consume(void)
{
    MACHINE_ASSERT(lull_event_wait(&shared->event, tokens_take, &shared->tokens, LULL_FOREVER) ==
                   0);
}

/* A waiter that times out must not take a wake-up away from the others. */
static void borrow(void)
{
    if (lull_event_wait(&shared->event, tokens_take, &shared->tokens, lull_now() + LULL_MS) == 0) {
        give_token();
    }
}

/* A loop on the public waiter, which consumes two tokens and waits for the first message. */
static void serve(void)
{
    lull_waiter waiter;
    int served = 0;
    lull_waiter_begin(&waiter, &shared->event, LULL_FOREVER);
    while (served < 2 || !is_sent(&shared->messages[0])) {
        if (tokens_take(&shared->tokens)) {
            served++;
            lull_waiter_progress(&waiter);
        } else {
            MACHINE_ASSERT(lull_waiter_idle(&waiter) == 0);
        }
    }
    lull_waiter_end(&waiter);
    MACHINE_ASSERT(shared->messages[0].text == 1);
}

const struct check event_checks[] = {
    {"event/notify",
     {begin, {send_first, send_second, read_both, read_second}, end},
     100000,
     {{"prepare_notify", "lull_fence", MACHINE_HANG},
      {"lull_eventcount_enter", "lull_fence", MACHINE_HANG}}},
    {"event/notify_one",
     {begin, {give_two, consume, consume, borrow}, end},
     100000,
     {{"prepare_notify", "lull_fence", MACHINE_HANG},
      {"lull_eventcount_enter", "lull_fence", MACHINE_HANG}}},
    {"event/waiter",
     {begin, {give_two, send_first, serve}, end},
     100000,
     {{"prepare_notify", "lull_fence", MACHINE_HANG},
      {"lull_eventcount_enter", "lull_fence", MACHINE_HANG}}},
    {0}};
