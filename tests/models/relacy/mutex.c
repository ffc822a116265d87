/* Checks src/sync/mutex.c and src/sync/cond.c through the public calls. */
#include "sync/mutex.h"
#include "check.h"
#include "sys/nanoseconds.h"

#include <lull/clock.h>

#include <errno.h>
#include <stdlib.h>

/* More than a wait takes to reserve the mutex, and less than a reservation's grace period. */
#define LONG_HOLD_NS (600 * LULL_US)
#define GRACE_NS (2 * LULL_MS)

static struct monitor {
    lull_mutex mutex;
    lull_cond has_token;
    int users;
    int tokens;
    bool is_served;
    _Atomic uint64_t unlocked_at;
} * shared;

static void create(void)
{
    shared = calloc(1, sizeof *shared);
}

/* The long timeout of a sleep on the mutex is only for suspended threads, and there are none. */
static void begin(void)
{
    kernel_ignore_timeouts_over(5 * GRACE_NS);
    create();
}

static _Atomic uint32_t *state(void)
{
    return &((struct lull_mutex_layout *)&shared->mutex)->state;
}

static void end(void)
{
    MACHINE_ASSERT(machine_newest(state(), sizeof(uint32_t)) == 0);
    free(shared);
}

static void lock(void)
{
    MACHINE_ASSERT(lull_mutex_lock(&shared->mutex, LULL_FOREVER) == 0);
}

static void unlock(void)
{
    lull_mutex_unlock(&shared->mutex);
}

static void hold(void)
{
    for (unsigned steps = machine_random(4); steps > 0; steps--) {
        machine_yield();
        kernel_pass_time(machine_random(2) * LONG_HOLD_NS);
    }
}

static void use(void)
{
    lock();
    shared->tokens++;
    hold();
    unlock();
}

static void use_twice(void)
{
    use();
    use();
}

static void use_in_time(void)
{
    uint64_t deadline = machine_random(4) == 0 ? 0 : lull_now() + LULL_MS;
    int result = lull_mutex_lock(&shared->mutex, deadline);
    MACHINE_ASSERT(result == 0 || (result == -ETIMEDOUT && lull_now() >= deadline));
    if (result == 0) {
        shared->tokens++;
        unlock();
    }
}

static void begin_with_three_users(void)
{
    begin();
    shared->users = 3;
}

static void leave(void)
{
    bool is_last = --shared->users == 0;
    unlock();
    if (is_last) {
        free(shared);
    }
}

static void use_and_leave(void)
{
    lock();
    hold();
    leave();
}

static void do_nothing(void)
{
}

static void begin_locked(void)
{
    create();
    lock();
}

static void be_served(void)
{
    lock();
    shared->is_served = true;
    unlock();
}

/* Returns once the mutex has a reservation other than `old`, and returns that one. */
static uint32_t await_reservation(uint32_t old)
{
    for (;;) {
        uint32_t reservation = LULL_GET(state()) & (LULL_MUTEX_START | LULL_MUTEX_ATTEMPTS);
        if (reservation != 0 && reservation != old) {
            return reservation;
        }
        kernel_pass_time(LONG_HOLD_NS);
        machine_block(shared, true);
    }
}

static void unlock_when_reserved(void)
{
    uint32_t reservation = await_reservation(0);
    if (machine_random(2) == 0) {
        /* The times in the mutex wrap around, so the waiter must renew its reservation. */
        kernel_pass_time(600 * LULL_SECOND);
        await_reservation(reservation);
    }
    kernel_pass_time(LONG_HOLD_NS);
    LULL_SET(&shared->unlocked_at, lull_now());
    unlock();
}

static void try_to_overtake(void)
{
    uint64_t unlocked_at = 0;
    while ((unlocked_at = LULL_GET(&shared->unlocked_at)) == 0) {
        machine_yield();
    }
    lock();
    MACHINE_ASSERT(shared->is_served || lull_now() - unlocked_at >= GRACE_NS - LULL_US);
    unlock();
}

static void give_token(void)
{
    bool signals_inside = machine_random(2) == 0;
    lock();
    shared->tokens++;
    if (signals_inside) {
        lull_cond_signal(&shared->has_token);
    }
    unlock();
    if (!signals_inside) {
        lull_cond_signal(&shared->has_token);
    }
}

static void give_two(void)
{
    give_token();
    give_token();
}

static void give_three_at_once(void)
{
    lock();
    shared->tokens = 3;
    unlock();
    lull_cond_broadcast(&shared->has_token);
}

/* Returns with the mutex locked. After a timeout it leaves any token that has come since. */
static bool take_token(uint64_t deadline)
{
    lock();
    while (shared->tokens == 0) {
        if (lull_cond_wait(&shared->has_token, &shared->mutex, deadline) != 0) {
            MACHINE_ASSERT(lull_now() >= deadline);
            return false;
        }
    }
    shared->tokens--;
    return true;
}

static void consume(void)
{
    MACHINE_ASSERT(take_token(LULL_FOREVER));
    unlock();
}

/* A waiter that times out must not take a signal away from the others. */
static void borrow(void)
{
    bool has_token = take_token(lull_now() + LULL_MS);
    unlock();
    if (has_token) {
        give_token();
    }
}

static void give_and_unlock(void)
{
    struct monitor *monitor = shared;
    lock();
    monitor->tokens++;
    lull_cond_signal(&monitor->has_token);
    lull_mutex_unlock(&monitor->mutex);
}

static void consume_and_free(void)
{
    consume();
    free(shared);
}

const struct check mutex_checks[] = {
    {"mutex/exclusion",
     {begin, {use_twice, use, use, use_in_time}, end},
     6000,
     {{"lull_mutex_lock", "state", MACHINE_RACE},
      {"lull_mutex_unlock", "state", MACHINE_RACE},
      {"unlock_slowly", "state", MACHINE_RACE},
      {"change_state", "state", MACHINE_RACE},
      {"wake_reservers", "count", MACHINE_HANG},
      {"sleep_until_handoff", "count", MACHINE_HANG}}},
    {"mutex/freed",
     {begin_with_three_users, {use_and_leave, use_and_leave, use_and_leave}, do_nothing},
     5000,
     {{"unlock_slowly", "state", MACHINE_RACE}}},
    {"mutex/reserved",
     {begin_locked, {unlock_when_reserved, try_to_overtake, be_served}, end},
     5000,
     {{"load_state", "state", MACHINE_ASSERTION}}},
    {"mutex/cond_signal",
     {begin, {give_two, consume, consume, borrow}, end},
     6000,
     {{"lull_word_wake_many", "lull_fence", MACHINE_HANG},
      {"add_sleeper", "lull_fence", MACHINE_HANG}}},
    {"mutex/cond_broadcast",
     {begin, {give_three_at_once, consume, consume, consume}, end},
     4000,
     {{"lull_word_wake_many", "lull_fence", MACHINE_HANG}}},
    {"mutex/cond_freed",
     {begin, {give_and_unlock, consume_and_free}, do_nothing},
     5000,
     {{"lull_mutex_unlock", "state", MACHINE_RACE}}},
    {0}};
