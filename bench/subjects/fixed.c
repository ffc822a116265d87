/*
 * The baselines: a flag, a ring and a barrier under each fixed waiting policy, and pthread's
 * barrier. None of them calls lull. The option `policy` is "spin", "yield" or "futex", and
 * `spin-ns` adds a period of spinning first.
 *
 * A flag is one futex word. It holds the flag's value shifted left by one, and a low bit that is
 * set while a waiter sleeps. A waiter sets that bit by compare-and-swap, and the thread that posts
 * a value clears it by exchange. So that thread sees every sleeping waiter, and makes no system
 * call when there is none. Under a policy that never sleeps, posting is a plain store.
 */
#include "harness/participant/barrier_loop.h"
#include "harness/participant/channel.h"
#include "harness/participant/pattern_loop.h"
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
    HAS_SLEEPER = 1,
    POLLS_PER_CLOCK_READ = 16,
    RING_SLOTS = BENCH_SHARED_BYTES / BENCH_CACHE_LINE_BYTES,
    /*
     * With this many participants or fewer, the barrier's flag shares a cache line with its
     * counter. That saves a cache miss, which outweighs the way that polling waiters slow down
     * arrivals.
     */
    MAX_PARTICIPANTS_ON_ONE_LINE = 4
};

static struct {
    alignas(BENCH_CACHE_LINE_BYTES) enum {
        SPIN,
        YIELD,
        FUTEX
    } kind;
    uint64_t spin_ns;
    int futex_flags;
    unsigned participants;
} policy;

static void choose_policy(bool is_shared)
{
    policy.kind = FUTEX;
    if (participant_option_is("policy", "spin"))
        policy.kind = SPIN;
    else if (participant_option_is("policy", "yield"))
        policy.kind = YIELD;
    policy.spin_ns = participant_option("spin-ns", 0);
    policy.futex_flags = is_shared ? 0 : FUTEX_PRIVATE_FLAG;
    policy.participants = participant_count();
}

/*
 * The release pairs with the acquire in read_flag(), so a waiter sees the poster's earlier writes.
 */
static inline void post(_Atomic uint32_t *flag, uint32_t value)
{
    if (policy.kind != FUTEX)
        atomic_store_explicit(flag, value << 1, memory_order_release);
    else if (atomic_exchange_explicit(flag, value << 1, memory_order_release) & HAS_SLEEPER)
        syscall(SYS_futex, flag, FUTEX_WAKE | policy.futex_flags, INT_MAX, NULL, NULL, 0);
}

static inline uint32_t read_flag(_Atomic uint32_t *flag)
{
    return atomic_load_explicit(flag, memory_order_acquire) >> 1;
}

/* Spins for about `spin_ns`. Returns the flag's new value, or `old` if it has not changed. */
static uint32_t spin_until_timeout(_Atomic uint32_t *flag, uint32_t old)
{
    for (uint64_t end = 0;;) {
        for (unsigned i = 0; i < POLLS_PER_CLOCK_READ; i++) {
            uint32_t value = read_flag(flag);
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
    uint32_t marked = word | HAS_SLEEPER;
    if (atomic_compare_exchange_strong_explicit(flag, &word, marked, memory_order_relaxed,
                                                memory_order_relaxed) ||
        word == marked)
        syscall(SYS_futex, flag, FUTEX_WAIT | policy.futex_flags, marked, NULL, NULL, 0);
}

static inline uint32_t await_change(_Atomic uint32_t *flag, uint32_t old)
{
    uint32_t value = policy.spin_ns != 0 ? spin_until_timeout(flag, old) : read_flag(flag);
    for (; value == old; value = read_flag(flag)) {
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
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint32_t flag;
};

struct flag_channel {
    struct channel channel;
    _Atomic uint32_t *own;
    _Atomic uint32_t *partner;
    uint32_t seen;
};

static struct inbox *inboxes;

static void send_flag(struct channel *channel, unsigned count)
{
    (void)count;
    const struct flag_channel *self = channel->arg;
    post(self->partner, (uint32_t)channel->out[0]);
}

static void receive_flag(struct channel *channel)
{
    struct flag_channel *self = channel->arg;
    self->seen = await_change(self->own, self->seen);
    uint64_t message = self->seen;
    channel_deliver(channel, &message, sizeof message);
}

static void run_flags(unsigned index)
{
    struct flag_channel self = {
        .channel = {.send = send_flag, .receive = receive_flag, .arg = &self, .index = index},
        .own = &inboxes[index].flag,
        .partner = &inboxes[index ^ 1].flag};
    channel_serve(&self.channel);
}

void serve_fixed_flags(void)
{
    unsigned rank = participant_option("rank", UINT_MAX);
    choose_policy(rank != UINT_MAX);
    inboxes = participant_map_shared();
    if (rank != UINT_MAX)
        run_flags(rank);
    else
        participant_run_threads(run_flags);
}

/*
 * A minimal single-producer ring for a ping-pong of 8 bytes. A slot's flag counts its
 * messages. Only one message is ever under way, so the ring needs no flow control.
 */
struct slot {
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint32_t flag;
    uint32_t size;
    uint64_t payload;
};

struct ring_channel {
    struct channel channel;
    struct slot *own;
    struct slot *partner;
    uint32_t sent;
    uint32_t received;
};

static void send_on_ring(struct channel *channel, unsigned count)
{
    (void)count;
    struct ring_channel *self = channel->arg;
    struct slot *slot = &self->partner[self->sent % RING_SLOTS];
    slot->size = sizeof slot->payload;
    slot->payload = channel->out[0];
    post(&slot->flag, self->sent++ / RING_SLOTS + 1);
}

static void receive_from_ring(struct channel *channel)
{
    struct ring_channel *self = channel->arg;
    struct slot *slot = &self->own[self->received % RING_SLOTS];
    await_change(&slot->flag, self->received++ / RING_SLOTS);
    channel_deliver(channel, &slot->payload, slot->size);
}

void serve_fixed_rings(void)
{
    unsigned rank = participant_option("rank", 0);
    choose_policy(true);
    struct slot *slots = participant_map_shared();
    struct ring_channel self = {.channel = {.send = send_on_ring,
                                            .receive = receive_from_ring,
                                            .arg = &self,
                                            .index = rank},
                                .own = slots + (size_t)rank * RING_SLOTS,
                                .partner = slots + (size_t)(rank ^ 1) * RING_SLOTS};
    channel_serve(&self.channel);
}

static void post_counter(void *counter, uint32_t value)
{
    post(counter, value);
}

static uint32_t await_counter(void *counter, uint32_t old)
{
    return await_change(counter, old);
}

void serve_fixed_patterns(void)
{
    choose_policy(false);
    pattern_loop_serve(&(struct counter_ops){post_counter, await_counter});
}

static struct {
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint32_t arrived;
    _Atomic uint32_t same_line_flag;
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint32_t own_line_flag;
} central;

/* A centralized, sense-reversing barrier. */
static void wait_at_central(unsigned index)
{
    (void)index;
    static _Thread_local uint32_t phase;
    _Atomic uint32_t *flag = policy.participants <= MAX_PARTICIPANTS_ON_ONE_LINE
                                 ? &central.same_line_flag
                                 : &central.own_line_flag;
    /*
     * The last thread to arrive acquires the others' writes here, and releases them all in post().
     */
    if (atomic_fetch_add_explicit(&central.arrived, 1, memory_order_acq_rel) + 1 ==
        policy.participants) {
        atomic_store_explicit(&central.arrived, 0, memory_order_relaxed);
        post(flag, phase ^ 1);
    } else {
        await_change(flag, phase);
    }
    phase ^= 1;
}

static void run_central(unsigned index)
{
    barrier_loop_serve(index, wait_at_central);
}

void serve_fixed_barrier(void)
{
    choose_policy(false);
    barrier_loop_init();
    participant_run_threads(run_central);
}

static alignas(BENCH_CACHE_LINE_BYTES) pthread_barrier_t posix_barrier;

static void wait_at_posix(unsigned index)
{
    (void)index;
    pthread_barrier_wait(&posix_barrier);
}

static void run_posix(unsigned index)
{
    barrier_loop_serve(index, wait_at_posix);
}

void serve_pthread_barrier(void)
{
    if (pthread_barrier_init(&posix_barrier, NULL, participant_count()) != 0)
        participant_die("cannot make a pthread barrier");
    barrier_loop_init();
    participant_run_threads(run_posix);
}
