/* Everything here is an estimate, so updates that race may overwrite each other. */
#include "wait/machine.h"

#include "clock/clock.h"
#include "sys/cpu.h"
#include "sys/settings.h"
#include "trace/counters.h"

#include <sched.h>

/* Until it is measured. Machines range from 3 to 40 us, and a busy hypervisor takes several times
 * that. A larger sample waited for a time slice to end. */
#define FIRST_WAKE_COST_NS (25 * LULL_US)
#define MOST_WAKE_COST_NS (400 * LULL_US)

/* Under the scheduler's shortest time slice, and far over a turn of threads that yield back. */
#define SLOW_YIELD_NS (500 * LULL_US)

/*
 * A slow yield bans yielding on that CPU: briefly, since it may have been chance, and for longer if
 * the next one is slow too. The longest ban bounds how late a departed stranger is noticed.
 */
#define MOST_BAN_NS (150 * LULL_MS)
enum {
    FIRST_BAN_FACTOR = 2,
    BAN_GROWTH = 8,
    CPU_NOTES = 512
};

enum {
    MODE_UNREAD = -1
};

static LULL_OWN_LINE atomic_int mode = MODE_UNREAD;
static atomic_bool settings_good;
static LULL_OWN_LINE _Atomic uint64_t wake_cost_ns = FIRST_WAKE_COST_NS;

static LULL_OWN_LINE struct ban {
    _Atomic uint64_t until;
    _Atomic uint64_t length;
} bans[CPU_NOTES];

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
        result = lull_clock_check_setting();
    }
    read_mode();
    atomic_store_explicit(&settings_good, result == 0, memory_order_relaxed);
    return result;
}

int lull_settings_load_once(void)
{
    return atomic_load_explicit(&settings_good, memory_order_relaxed) ? 0 : lull_settings_load();
}

enum lull_wait_mode lull_machine_mode(void)
{
    int value = atomic_load_explicit(&mode, memory_order_relaxed);
    return (enum lull_wait_mode)(value != MODE_UNREAD ? value : read_mode());
}

uint64_t lull_machine_wake_cost(void)
{
    return atomic_load_explicit(&wake_cost_ns, memory_order_relaxed);
}

void lull_wake_note_begin(struct lull_wake_note *note)
{
    atomic_store_explicit(&note->time, lull_now(), memory_order_relaxed);
    atomic_store_explicit(&note->cpu, sched_getcpu(), memory_order_relaxed);
    lull_count(LULL_COUNTER_WAKEUPS, 1);
}

void lull_wake_note_end(const struct lull_wake_note *note, uint64_t start, uint64_t end)
{
    /* Only a wake-up from another CPU is what a spin saves. */
    uint64_t time = atomic_load_explicit(&note->time, memory_order_relaxed);
    if (time < start || time > end ||
        atomic_load_explicit(&note->cpu, memory_order_relaxed) == sched_getcpu()) {
        return;
    }
    uint64_t delay_ns = end - time;
    uint64_t old = lull_machine_wake_cost();
    uint64_t updated = (7 * old + delay_ns) / 8;
    /* Every waiter reads this line, so a change too small to matter is not written. */
    if (delay_ns <= MOST_WAKE_COST_NS && (delay_ns > old + old / 4 || delay_ns < old - old / 4)) {
        atomic_store_explicit(&wake_cost_ns, updated, memory_order_relaxed);
    }
}

bool lull_machine_has_stranger(int cpu, uint64_t now)
{
    return now < atomic_load_explicit(&bans[(unsigned)cpu % CPU_NOTES].until, memory_order_relaxed);
}

static void impose(struct ban *ban, uint64_t now, uint64_t length)
{
    length = lull_min(length, MOST_BAN_NS);
    atomic_store_explicit(&ban->length, length, memory_order_relaxed);
    atomic_store_explicit(&ban->until, now + length, memory_order_relaxed);
}

void lull_machine_note_yield(int cpu, uint64_t start, uint64_t end)
{
    if (end - start < SLOW_YIELD_NS) {
        return;
    }
    struct ban *ban = &bans[(unsigned)cpu % CPU_NOTES];
    uint64_t until = atomic_load_explicit(&ban->until, memory_order_relaxed);
    uint64_t length = atomic_load_explicit(&ban->length, memory_order_relaxed);
    if (start < until) {
        /* Another thread lost the same time slice, and has said so. */
        return;
    }
    impose(ban, end,
           start - until < length ? length * BAN_GROWTH : (end - start) * FIRST_BAN_FACTOR);
}

void lull_machine_note_spin(int cpu, uint64_t start, uint64_t end)
{
    if (end - start < SLOW_YIELD_NS) {
        return;
    }
    struct ban *ban = &bans[(unsigned)cpu % CPU_NOTES];
    uint64_t length = atomic_load_explicit(&ban->length, memory_order_relaxed);
    if (start < atomic_load_explicit(&ban->until, memory_order_relaxed)) {
        /* The stranger is still there, so the ban goes on without a yield to find that out. */
        impose(ban, end, 2 * length);
    } else {
        lull_machine_note_yield(cpu, start, end);
    }
}
