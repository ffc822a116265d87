/* Everything here is an estimate, so updates that race may overwrite each other. */
#include "wait/machine.h"

#include "clock/clock.h"
#include "sys/cpu.h"
#include "sys/settings.h"
#include "wait/scribe.h"

/*
 * A slow yield bans yielding on that CPU: briefly, since it may have been chance, and for longer if
 * few good ones have come since the last. The longest ban bounds how late a departed stranger is
 * noticed.
 *
 * Threads that may not yield are strangers to those that do, so processes could keep each other
 * banned for ever. A ban therefore ends when the clock passes a multiple of its period, which is
 * the same moment for all. That counts only if threads were waiting there about then, or each burst
 * of waits would lose a slice.
 */
#define FIRST_PERIOD_NS (UINT64_C(1) << 23)
#define MOST_PERIOD_NS (UINT64_C(1) << 27)
#define LATELY_NS (10 * LULL_MS)
enum {
    PERIOD_GROWTH = 4,
    ACQUITTING_YIELDS = 256,
    CPU_NOTES = 512
};

enum {
    MODE_UNREAD = -1
};

static LULL_OWN_LINE atomic_int mode = MODE_UNREAD;
static atomic_bool settings_good;

static struct ban {
    LULL_OWN_LINE atomic_bool holds;
    _Atomic uint64_t held_at; /* the latest time at which it was known to */
    _Atomic uint64_t period_ns;
    _Atomic uint64_t probation; /* good yields still needed for the next ban to be a first one */
} bans[CPU_NOTES];

static uint64_t get(const _Atomic uint64_t *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static void set(_Atomic uint64_t *value, uint64_t to)
{
    atomic_store_explicit(value, to, memory_order_relaxed);
}

static int read_mode(void)
{
    int value = (int)lull_setting_value(LULL_SETTING_WAIT);
    atomic_store_explicit(&mode, value, memory_order_relaxed);
    return value;
}

int lull_settings_load(void)
{
    int result = lull_settings_check();
    if (result == 0) {
        result = lull_scribe_start();
    }
    read_mode();
    atomic_store_explicit(&settings_good, result == 0, memory_order_relaxed);
    return result;
}

int lull_settings_load_once(void)
{
    return atomic_load_explicit(&settings_good, memory_order_relaxed) ? 0 : lull_settings_load();
}

void lull_settings_forget(void)
{
    atomic_store_explicit(&settings_good, false, memory_order_relaxed);
}

enum lull_wait_mode lull_machine_mode(void)
{
    int value = atomic_load_explicit(&mode, memory_order_relaxed);
    return (enum lull_wait_mode)(value != MODE_UNREAD ? value : read_mode());
}

bool lull_machine_has_stranger(int cpu, uint64_t now)
{
    struct ban *ban = &bans[(unsigned)cpu % CPU_NOTES];
    if (!atomic_load_explicit(&ban->holds, memory_order_relaxed)) {
        return false;
    }
    uint64_t since = get(&ban->held_at);
    if (now <= since) {
        return true;
    }
    set(&ban->held_at, now);
    uint64_t into_period = now & (get(&ban->period_ns) - 1);
    if (into_period >= lull_min(now - since, LATELY_NS)) {
        return true;
    }
    atomic_store_explicit(&ban->holds, false, memory_order_relaxed);
    return false;
}

static void impose(struct ban *ban, uint64_t now, uint64_t period)
{
    set(&ban->period_ns, lull_min(lull_max(period, FIRST_PERIOD_NS), MOST_PERIOD_NS));
    set(&ban->held_at, now);
    set(&ban->probation, ACQUITTING_YIELDS);
    atomic_store_explicit(&ban->holds, true, memory_order_relaxed);
}

void lull_machine_note_yield(int cpu, uint64_t start, uint64_t end)
{
    struct ban *ban = &bans[(unsigned)cpu % CPU_NOTES];
    uint64_t probation = get(&ban->probation);
    if (end - start < LULL_SLOW_YIELD_NS) {
        if (probation != 0) {
            set(&ban->probation, probation - 1);
        }
    } else if (start >= get(&ban->held_at)) {
        /* Otherwise another thread lost the same time slice, and has said so. */
        impose(ban, end, probation != 0 ? get(&ban->period_ns) * PERIOD_GROWTH : FIRST_PERIOD_NS);
    }
}

void lull_machine_note_spin(int cpu, uint64_t start, uint64_t end)
{
    if (end - start >= LULL_SLOW_YIELD_NS) {
        lull_machine_note_yield(cpu, start, end);
    }
}
