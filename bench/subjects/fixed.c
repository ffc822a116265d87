/*
 * The baselines: a flag and a barrier under each fixed policy, and pthread's barrier. None calls
 * lull.
 *
 * A flag is one futex word: its value, shifted left, and a low bit that says that somebody sleeps.
 * A waiter sets that bit by compare-and-swap and a poster clears it by exchange, so the poster sees
 * every sleeper, and makes a system call for nobody else. Where nobody can sleep, posting is a
 * plain store.
 */
#include "harness/participant/barrier_loop.h"
#include "harness/participant/channel.h"
#include "subjects/subjects.h"
#include "sys/cpu.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SLEEPER = 1,
    LOOKS_A_CLOCK_READ = 16,
    /* Up to here, saving a cache miss is worth the waiters' disturbing those who arrive. */
    MOST_PARTIES_ON_ONE_LINE = 4
};

static struct {
    alignas(BENCH_LINE_BYTES) enum {
        SPIN,
        YIELD,
        FUTEX
    } kind;
    uint64_t spin_ns;
    int futex_flags;
    unsigned parties;
} policy;

static void choose_policy(bool is_shared)
{
    policy.kind = FUTEX;
    if (party_option_is("policy", "spin"))
        policy.kind = SPIN;
    else if (party_option_is("policy", "yield"))
        policy.kind = YIELD;
    policy.spin_ns = party_option("spin-ns", 0);
    policy.futex_flags = is_shared ? 0 : FUTEX_PRIVATE_FLAG;
    policy.parties = party_count();
}

/* Release, for look()'s acquire: what the poster wrote before is visible to the waiter. */
static inline void post(_Atomic uint32_t *flag, uint32_t value)
{
    if (policy.kind != FUTEX)
        atomic_store_explicit(flag, value << 1, memory_order_release);
    else if (atomic_exchange_explicit(flag, value << 1, memory_order_release) & SLEEPER)
        syscall(SYS_futex, flag, FUTEX_WAKE | policy.futex_flags, INT_MAX, NULL, NULL, 0);
}

static inline uint32_t look(_Atomic uint32_t *flag)
{
    return atomic_load_explicit(flag, memory_order_acquire) >> 1;
}

static uint32_t spin_for_a_while(_Atomic uint32_t *flag, uint32_t old)
{
    for (uint64_t end = 0;;) {
        for (unsigned i = 0; i < LOOKS_A_CLOCK_READ; i++) {
            uint32_t value = look(flag);
            if (value != old)
                return value;
            lull_cpu_relax();
        }
        uint64_t now = bench_now();
        if (end == 0)
            end = now + policy.spin_ns;
        else if (now >= end)
            return old;
    }
}

static void sleep_on(_Atomic uint32_t *flag, uint32_t old)
{
    uint32_t word = old << 1;
    uint32_t marked = word | SLEEPER;
    if (atomic_compare_exchange_strong_explicit(flag, &word, marked, memory_order_relaxed,
                                                memory_order_relaxed) ||
        word == marked)
        syscall(SYS_futex, flag, FUTEX_WAIT | policy.futex_flags, marked, NULL, NULL, 0);
}

static inline uint32_t await_change(_Atomic uint32_t *flag, uint32_t old)
{
    uint32_t value = policy.spin_ns != 0 ? spin_for_a_while(flag, old) : look(flag);
    for (; value == old; value = look(flag)) {
        if (policy.kind == SPIN)
            lull_cpu_relax();
        else if (policy.kind == YIELD)
            sched_yield();
        else
            sleep_on(flag, old);
    }
    return value;
}

struct inbox {
    alignas(BENCH_LINE_BYTES) _Atomic uint32_t flag;
};

struct flag_link {
    struct link link;
    _Atomic uint32_t *own;
    _Atomic uint32_t *partner;
    uint32_t seen;
};

static struct inbox *inboxes;

static void send_flag(struct link *link, unsigned count)
{
    (void)count;
    const struct flag_link *self = link->arg;
    post(self->partner, (uint32_t)link->out[0]);
}

static void receive_flag(struct link *link)
{
    struct flag_link *self = link->arg;
    self->seen = await_change(self->own, self->seen);
    uint64_t message = self->seen;
    link_take(link, &message, sizeof message);
}

static void run_flags(unsigned index)
{
    struct flag_link self = {
        .link = {.send = send_flag, .receive = receive_flag, .arg = &self, .index = index},
        .own = &inboxes[index].flag,
        .partner = &inboxes[index ^ 1].flag};
    link_serve(&self.link);
}

void serve_fixed_flags(void)
{
    unsigned rank = party_option("rank", UINT_MAX);
    choose_policy(rank != UINT_MAX);
    inboxes = party_shared();
    if (rank != UINT_MAX)
        run_flags(rank);
    else
        party_threads(run_flags);
}

static struct {
    alignas(BENCH_LINE_BYTES) _Atomic uint32_t arrived;
    _Atomic uint32_t near_flag;
    alignas(BENCH_LINE_BYTES) _Atomic uint32_t far_flag;
} central;

static void wait_at_central(unsigned index)
{
    (void)index;
    static _Thread_local uint32_t phase;
    _Atomic uint32_t *flag =
        policy.parties <= MOST_PARTIES_ON_ONE_LINE ? &central.near_flag : &central.far_flag;
    /* The last to arrive acquires what each of the others released, and posts it on. */
    if (atomic_fetch_add_explicit(&central.arrived, 1, memory_order_acq_rel) + 1 ==
        policy.parties) {
        atomic_store_explicit(&central.arrived, 0, memory_order_relaxed);
        post(flag, phase ^ 1);
    } else {
        await_change(flag, phase);
    }
    phase ^= 1;
}

static void run_central(unsigned index)
{
    meet_serve(index, wait_at_central);
}

void serve_fixed_barrier(void)
{
    choose_policy(false);
    meet_prepare();
    party_threads(run_central);
}

static alignas(BENCH_LINE_BYTES) pthread_barrier_t posix_barrier;

static void wait_at_posix(unsigned index)
{
    (void)index;
    pthread_barrier_wait(&posix_barrier);
}

static void run_posix(unsigned index)
{
    meet_serve(index, wait_at_posix);
}

void serve_pthread_barrier(void)
{
    if (pthread_barrier_init(&posix_barrier, NULL, party_count()) != 0)
        party_die("cannot make a pthread barrier");
    meet_prepare();
    party_threads(run_posix);
}
