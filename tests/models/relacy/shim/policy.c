/*
 * Replaces the clock, lull_init(), wait/wait.c and wait/contention.c. A protocol must be correct
 * whatever the waiting policy decides, so this policy decides at random.
 */
#include "clock/clock.h"
#include "clock/rate.h"
#include "init/init.h"
#include "kernel.h"
#include "sys/code.h"
#include "sys/futex.h"
#include "wait/contention.h"
#include "wait/sleep.h"
#include "wait/sleep_hook.h"
#include "wait/wait.h"

LULL_THREAD_LOCAL struct lull_wait_thread lull_wait_thread;

uint64_t lull_now(void)
{
    return kernel_now();
}

uint64_t lull_ticks(void)
{
    return kernel_now();
}

uint64_t lull_ns_to_ticks(uint64_t ns)
{
    return ns;
}

void lull_code_register(void)
{
}

int lull_init(void)
{
    return 0;
}

int lull_init_waiting(void)
{
    return 0;
}

void lull_wait_hint(int cpu)
{
    (void)cpu;
}

enum lull_step lull_wait_decide(struct lull_wait *wait)
{
    if (wait->expired) {
        return LULL_STEP_TIMEOUT;
    }
    wait->now = lull_now();
    if (wait->stage == LULL_STAGE_FRESH) {
        wait->stage = LULL_STAGE_SPIN_OR_YIELD;
        wait->start = wait->now;
        wait->sleep = (struct lull_sleep_state){0};
    }
    wait->expired = wait->now >= wait->options.deadline;
    return wait->expired || machine_random(4) == 0 ? LULL_STEP_POLL : LULL_STEP_SLEEP;
}

void lull_wait_for_batch(void)
{
}

uint64_t lull_wait_descriptor_deadline(const struct lull_wait *wait, uint64_t until)
{
    (void)wait;
    return until;
}

struct futex_sleep {
    const _Atomic uint32_t *word;
    uint32_t expected;
    bool shared;
    uint64_t until;
    bool was_woken;
};

static void sleep_on_futex(void *arg)
{
    struct futex_sleep *call = arg;
    call->was_woken = lull_futex_wait(call->word, call->expected, call->shared, call->until, false);
}

bool lull_wait_sleep(struct lull_wait *wait, const _Atomic uint32_t *word, uint32_t expected,
                     bool shared, uint64_t until)
{
    struct futex_sleep call = {word, expected, shared, until, false};
    lull_sleep_through_hook(sleep_on_futex, NULL, &call);
    lull_wait_record_sleep(wait);
    return call.was_woken;
}

void lull_wait_record_sleep(struct lull_wait *wait)
{
    wait->now = lull_now();
}

void lull_wait_trace_end(struct lull_wait *wait, bool timed_out)
{
    (void)wait;
    (void)timed_out;
}

void lull_wait_update_history(struct lull_wait *wait)
{
    (void)wait;
}

void lull_contention_begin(struct lull_wait *wait)
{
    (void)wait;
}

void lull_contention_back_off(struct lull_wait *wait)
{
    (void)wait;
}

void lull_contention_reset(void)
{
}

bool lull_batch_is_likely(const struct lull_wait *wait)
{
    (void)wait;
    return machine_random(2) == 0;
}

void lull_batch_pause(void)
{
}

void lull_batch_report(const struct lull_wait *wait, bool has_grown)
{
    (void)wait;
    (void)has_grown;
}
