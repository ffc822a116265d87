/* Checks src/sync/word.c through the public calls. */
#include "check.h"
#include "sys/cpu.h"
#include "sys/nanoseconds.h"
#include "tokens.h"

#include <lull/wait.h>

#include <errno.h>
#include <stdlib.h>

enum {
    /* Addresses that agree in this many bits of their hash share a bucket in any smaller table. */
    HASH_BITS = 10,
    /* There are more words than hashes, so two of them agree. */
    CANDIDATES = (1 << HASH_BITS) + 1
};

struct message {
    atomic_uint *is_sent;
    int text;
};

static struct {
    atomic_uint candidates[CANDIDATES];
    struct message messages[2]; /* their words share a bucket */
} * shared;

static struct completion {
    atomic_uint is_done;
    int result;
} * completion;

static const uint32_t *word_of(const volatile void *object)
{
    return (const uint32_t *)(uintptr_t)object; /* NOLINT(performance-no-int-to-ptr) */
}

/* The simulated heap has the same addresses in every run, so one search is enough. */
static void choose_words(void)
{
    static atomic_uint *chosen[2];
    static atomic_uint *owners[1 << HASH_BITS];
    for (size_t index = 0; chosen[0] == NULL; index++) {
        MACHINE_ASSERT(index < CANDIDATES);
        chosen[1] = &shared->candidates[index];
        atomic_uint **owner = &owners[lull_hash_address(word_of(chosen[1]), HASH_BITS)];
        chosen[0] = *owner;
        *owner = chosen[1];
    }
    shared->messages[0].is_sent = chosen[0];
    shared->messages[1].is_sent = chosen[1];
}

static void begin(void)
{
    shared = calloc(1, sizeof *shared);
    choose_words();
}

static void end(void)
{
    free(shared);
}

static void send_message(struct message *message)
{
    message->text = 1;
    atomic_store_explicit(message->is_sent, 1, memory_order_release);
    lull_word_wake(word_of(message->is_sent));
}

static void read_message(struct message *message, uint64_t deadline)
{
    int result = lull_word_wait(word_of(message->is_sent), 0, deadline);
    MACHINE_ASSERT(result == 0 ? message->text == 1
                               : result == -ETIMEDOUT && lull_now() >= deadline);
}

static void send_first(void)
{
    send_message(&shared->messages[0]);
}

static void read_first(void)
{
    read_message(&shared->messages[0], LULL_FOREVER);
}

static void read_first_in_time(void)
{
    read_message(&shared->messages[0], lull_now() + LULL_MS);
}

static void send_second(void)
{
    send_message(&shared->messages[1]);
}

static void read_second(void)
{
    read_message(&shared->messages[1], LULL_FOREVER);
}

/* The first message's word serves as a count of tokens. */
static atomic_int *tokens(void)
{
    return (atomic_int *)shared->messages[0].is_sent;
}

static void give_token(void)
{
    tokens_add(tokens());
    lull_word_wake_one(word_of(tokens()));
}

static bool take_token(uint64_t deadline)
{
    while (!tokens_take(tokens())) {
        if (lull_word_wait(word_of(tokens()), 0, deadline) != 0) {
            return false;
        }
    }
    return true;
}

static void give_two(void)
{
    give_token();
    give_token();
}

static void consume(void)
{
    MACHINE_ASSERT(take_token(LULL_FOREVER));
}

/* A waiter that times out must not take a wake-up away from the others. */
static void borrow(void)
{
    if (take_token(lull_now() + LULL_MS)) {
        give_token();
    }
}

static void create_completion(void)
{
    completion = calloc(1, sizeof *completion);
}

static void complete(void)
{
    completion->result = 1;
    atomic_store_explicit(&completion->is_done, 1, memory_order_release);
    lull_word_wake(word_of(&completion->is_done));
}

static void await_and_free(void)
{
    MACHINE_ASSERT(lull_word_wait(word_of(&completion->is_done), 0, LULL_FOREVER) == 0);
    MACHINE_ASSERT(completion->result == 1);
    free(completion);
}

static void do_nothing(void)
{
}

const struct check word_checks[] = {
    {"word/wake",
     {begin, {send_first, read_first, read_first, read_first_in_time}, end},
     20000,
     {{"lull_word_wake_many", "lull_fence", MACHINE_HANG},
      {"add_sleeper", "lull_fence", MACHINE_HANG},
      {"has_changed", "word", MACHINE_RACE}}},
    {"word/wake_one",
     {begin, {give_two, consume, consume, borrow}, end},
     20000,
     {{"lull_word_wake_many", "lull_fence", MACHINE_HANG},
      {"add_sleeper", "lull_fence", MACHINE_HANG}}},
    {"word/one_bucket",
     {begin, {send_first, send_second, read_first, read_second}, end},
     20000,
     {{"lull_word_wake_many", "lull_fence", MACHINE_HANG},
      {"add_sleeper", "lull_fence", MACHINE_HANG}}},
    {"word/freed",
     {create_completion, {complete, await_and_free}, do_nothing},
     20000,
     {{"lull_word_wake_many", "lull_fence", MACHINE_HANG},
      {"add_sleeper", "lull_fence", MACHINE_HANG},
      {"has_changed", "word", MACHINE_RACE}}},
    {0}};
