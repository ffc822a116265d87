/*
 * In place of the clock, the settings and wait/waiter.c. A protocol must be right whatever the
 * waiting policy decides, so this one decides at random.
 */
#include "clock/clock.h"
#include "kernel.h"
#include "sys/code.h"
#include "wait/machine.h"
#include "wait/waiter.h"

LULL_THREAD_LOCAL struct lull_habits lull_habits;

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

int lull_settings_load(void)
{
    return 0;
}

enum lull_step lull_waiter_decide(struct lull_waiter *waiter)
{
    if (waiter->expired) {
        return LULL_STEP_TIMEOUT;
    }
    waiter->now = lull_now();
    if (waiter->stage == LULL_STAGE_FRESH) {
        waiter->stage = LULL_STAGE_PATIENT;
        waiter->start = waiter->now;
    }
    waiter->expired = waiter->now >= waiter->deadline;
    return waiter->expired || machine_random(4) == 0 ? LULL_STEP_LOOK : LULL_STEP_PARK;
}

void lull_waiter_let_gather(void)
{
}

uint64_t lull_waiter_nap_end(const struct lull_waiter *waiter)
{
    return lull_min(waiter->deadline, waiter->now + LULL_MS);
}

uint64_t lull_waiter_watch_end(const struct lull_waiter *waiter, uint64_t until)
{
    (void)waiter;
    return until;
}

void lull_waiter_sleep(struct lull_waiter *waiter, _Atomic uint32_t *word, uint32_t expected,
                       bool shared, uint64_t until)
{
    lull_futex_wait(word, expected, shared, until, false);
    lull_waiter_woke(waiter);
}

void lull_waiter_woke(struct lull_waiter *waiter)
{
    waiter->now = lull_now();
}

void lull_waiter_note_end(struct lull_waiter *waiter, bool timed_out)
{
    (void)waiter;
    (void)timed_out;
}

void lull_waiter_review_park(const struct lull_waiter *waiter)
{
    (void)waiter;
}
