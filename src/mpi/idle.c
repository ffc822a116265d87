/*
 * Every sleep here is a nap, since neither a network nor a rank without the preload rings the
 * board. A ring only ends it early, so one that is missed makes a wait late, and never hangs it.
 *
 *     sleeper                              ringer
 *     enter the board's sleepers           send
 *     let the library look OWED_LOOKS      if there are sleepers, wake them
 *     nap while the word is the same
 *
 * The ringer has no fence, so its message can still be on its way out of the CPU when it finds no
 * sleeper. The owed looks outlast that, and they let the library see that its wait is over.
 *
 * Short naps take the CPU from the rank that is being waited for. So they grow while rings end the
 * thread's waits, and a missed ring costs at most what earlier ones have earned.
 */
#include "mpi/idle.h"

#include "clock/clock.h"

#include <pthread.h>
#include <sched.h>

enum {
    /* Most waits on a free CPU end within these, and so never read a clock. */
    FREE_LOOKS_QUICK = 96,
    /* The same after a wait that has slept. */
    FREE_LOOKS_ALONE = 16,
    /* MPICH reports a pass before it has looked at shared memory, so the first tells nothing. */
    FREE_LOOKS_CROWDED = 1,
    /* Open MPI looks at some sources in one pass of eight. */
    COLD_LOOKS = 8,
    OWED_LOOKS = 2 * COLD_LOOKS,
    /* After these, a thread ignores the board for a nap after each ring that was not for it. */
    FREE_VAIN_WAKES = 4,
    /* A loop of tests may be counting them, so it keeps this share of the time. */
    TEST_SHARE = 32,
    /* A wait that no ring ended divides the shortest nap by this. */
    DISTRUST_FACTOR = 4,
    SLOW_FACTOR = 3,
    /* The usual look follows a faster one at once, and slower ones by this part of itself each. */
    USUAL_GROWTH = 256
};

/* What a look must take beyond the usual to count as work: with warm caches, and after a sleep. */
#define SLOW_NS LULL_US
#define SLOW_COLD_NS (40 * LULL_US)

/*
 * Ranks wait for each other in every step of a computation, so a wake-up delays them all. With this
 * much patience first, a wait that sleeps loses only a few percent to it.
 */
#define GENEROUS_NS LULL_MS

/* A wait that a ring ends adds its last nap, or this, to the shortest nap; and that has a limit. */
#define TRUST_A_RING_NS (50 * LULL_US)
#define MOST_TRUST_NS (5 * LULL_MS)

/* A thread that has waited so long is unlikely to want its CPU back soon. */
#define AWAY_NS LULL_MS

LULL_THREAD_LOCAL struct lull_mpi_thread lull_mpi_self;

bool lull_mpi_keeps_time;

static LULL_OWN_LINE _Atomic uint64_t idle_ticks;
static LULL_OWN_LINE uint64_t slow_ticks;
static uint64_t slow_cold_ticks;
static pthread_key_t exit_key;
static bool has_exit_key;

uint64_t lull_mpi_ticks_in(uint64_t ns)
{
    return lull_max(lull_ns_to_ticks(ns), 1);
}

void lull_mpi_go_away(void)
{
    lull_companion_depart(&lull_mpi_self.member);
}

static void at_thread_exit(void *arg)
{
    (void)arg;
    lull_mpi_end_wait();
    lull_mpi_go_away();
}

void lull_mpi_idle_prepare(void)
{
    slow_ticks = lull_mpi_ticks_in(SLOW_NS);
    slow_cold_ticks = lull_mpi_ticks_in(SLOW_COLD_NS);
    has_exit_key = pthread_key_create(&exit_key, at_thread_exit) == 0;
}

static void arrive(struct lull_mpi_thread *self, int cpu)
{
    if (LULL_UNLIKELY(self->member.company == NULL) && has_exit_key) {
        pthread_setspecific(exit_key, self);
    }
    self->is_alone = lull_companion_arrive(&self->member, &lull_board->company, cpu);
}

/* Any rank may be the one that ends the wait, so one that shares the CPU counts as the peer. */
static enum lull_peer locate(void *arg, int cpu)
{
    struct lull_mpi_thread *self = arg;
    arrive(self, cpu);
    lull_companion_mark(&self->member, cpu, self->waiter.now, false);
    return self->is_alone ? LULL_PEER_ELSEWHERE : LULL_PEER_HERE;
}

static bool is_rung(const struct lull_mpi_thread *self)
{
    return self->entered != NULL &&
           atomic_load_explicit(&self->entered->word, memory_order_relaxed) != self->ticket;
}

/* After a wait that slept. A thread that was not listening learns nothing. */
static void review_rings(struct lull_mpi_thread *self)
{
    if (self->was_rung || is_rung(self)) {
        uint64_t earned = lull_policy_nap(self->waiter.now - self->waiter.start);
        self->trust_ns =
            lull_min(self->trust_ns + lull_max(earned, TRUST_A_RING_NS), MOST_TRUST_NS);
    } else if (self->entered != NULL && self->deaf_until == 0) {
        self->trust_ns /= DISTRUST_FACTOR;
    }
}

static void stop_listening(struct lull_mpi_thread *self)
{
    if (self->entered != NULL) {
        lull_sleepers_leave(self->entered);
        self->entered = NULL;
    }
}

static unsigned choose_free_looks(const struct lull_mpi_thread *self)
{
    if (!self->is_alone) {
        return FREE_LOOKS_CROWDED;
    }
    return self->waiter.stage == LULL_STAGE_PARKED ? FREE_LOOKS_ALONE : FREE_LOOKS_QUICK;
}

uint64_t lull_mpi_idle_ns(void)
{
    return lull_ticks_to_ns(atomic_load_explicit(&idle_ticks, memory_order_relaxed));
}

void lull_mpi_finish_wait(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    self->looks = 0;
    if (LULL_UNLIKELY(self->idle != 0)) {
        atomic_fetch_add_explicit(&idle_ticks, self->idle, memory_order_relaxed);
        self->idle = 0;
    }
    if (self->waiter.stage != LULL_STAGE_FRESH) {
        if (self->has_slept && self->own_bell == NULL) {
            review_rings(self);
        }
        self->has_slept = false;
        self->free_looks = choose_free_looks(self);
        stop_listening(self);
        lull_companion_wipe(&self->member);
        lull_waiter_succeed(&self->waiter);
        self->looks_owed = 0;
        self->cold_looks = 0;
        self->vain_wakes = 0;
        self->deaf_until = 0;
        self->awake_until = 0;
        self->interrupted_ns = 0;
    }
}

static void after_ring(struct lull_mpi_thread *self)
{
    stop_listening(self);
    if (self->own_bell != NULL) {
        /* That is rung only for new work. */
        lull_mpi_finish_wait();
    } else if (++self->vain_wakes > FREE_VAIN_WAKES) {
        self->deaf_until = lull_waiter_nap_end(&self->waiter);
    }
}

/*
 * An interrupt or a cold cache makes a look slow too, several times a second. Unless more work
 * follows, the naps therefore double until they are as long as they were before it.
 */
static uint64_t shortest_nap(const struct lull_mpi_thread *self)
{
    uint64_t waited_ns = self->waiter.now - self->waiter.start;
    return lull_max(self->trust_ns, lull_min(waited_ns, lull_policy_nap(self->interrupted_ns)));
}

static void nap(struct lull_mpi_thread *self)
{
    struct lull_waiter *waiter = &self->waiter;
    uint64_t start = waiter->now;
    bool goes_away = start - waiter->start >= AWAY_NS || self->own_bell != NULL;
    lull_companion_wipe(&self->member);
    self->has_slept = true;
    if (goes_away) {
        lull_mpi_go_away();
    }
    if (self->entered != NULL) {
        uint64_t end = lull_max(lull_waiter_nap_end(waiter), start + shortest_nap(self));
        lull_sleepers_sleep(self->entered, self->ticket, waiter, end);
    } else {
        _Atomic uint32_t unchanging = 0;
        lull_waiter_sleep(waiter, &unchanging, 0, false, self->deaf_until);
    }
    arrive(self, sched_getcpu());
    self->cold_looks = COLD_LOOKS;
    if (self->call == LULL_MPI_TESTING) {
        self->awake_until = waiter->now + (waiter->now - start) / TEST_SHARE;
    }
    self->was_rung = is_rung(self);
    if (self->was_rung) {
        after_ring(self);
    }
}

static void begin_if_fresh(struct lull_mpi_thread *self)
{
    if (self->waiter.stage == LULL_STAGE_FRESH) {
        lull_habits.finds_strangers = true;
        lull_habits.generous_ns = self->own_bell == NULL ? GENEROUS_NS : 0;
        lull_waiter_init(&self->waiter, LULL_FOREVER, locate, self);
    }
}

/* Either begins to listen, which calls for another look, or naps. */
static void park(struct lull_mpi_thread *self)
{
    if (self->entered == NULL && self->waiter.now >= self->deaf_until) {
        self->entered = self->own_bell != NULL ? self->own_bell : &lull_board->sleepers;
        self->ticket = lull_sleepers_enter(self->entered);
    } else {
        nap(self);
    }
}

void lull_mpi_stand_by(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    lull_mpi_count_look(0);
    begin_if_fresh(self);
    lull_waiter_retire(&self->waiter);
    park(self);
    self->look_start = lull_ticks();
    lull_mpi_time_look();
}

void lull_mpi_step(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    struct lull_waiter *waiter = &self->waiter;
    if (self->looks_owed > 0) {
        self->looks_owed--;
        return;
    }
    begin_if_fresh(self);
    if (lull_waiter_step(waiter) != LULL_STEP_PARK) {
        self->cold_looks = waiter->stage != LULL_STAGE_EAGER && waiter->action == LULL_YIELD;
        if (self->cold_looks != 0) {
            lull_companion_mark(&self->member, sched_getcpu(), waiter->now, true);
        }
    } else if (waiter->now >= self->awake_until) {
        self->looks_owed = OWED_LOOKS;
        park(self);
    }
}

/* Neither library reports a TCP read, the packing of a datatype or a step of a reduction. */
bool lull_mpi_look_was_slow(uint64_t ticks)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    uint64_t usual = self->usual_look;
    self->usual_look = lull_min(ticks, usual + usual / USUAL_GROWTH + 1);
    if (self->cold_looks > 0) {
        self->cold_looks--;
        return ticks > SLOW_FACTOR * usual + slow_cold_ticks;
    }
    return ticks > SLOW_FACTOR * usual + slow_ticks;
}

static void step_unless_slow(struct lull_mpi_thread *self)
{
    uint64_t now = lull_ticks();
    if (lull_mpi_look_was_slow(now - self->look_start)) {
        bool was_asleep = self->waiter.stage == LULL_STAGE_PARKED && self->own_bell == NULL &&
                          self->call == LULL_MPI_BLOCKING;
        lull_mpi_finish_wait();
        self->interrupted_ns = was_asleep ? self->waiter.now - self->waiter.start : 0;
        return;
    }
    /* A mere pause can count as part of the next look, which saves reading the clock. */
    bool only_pauses = self->waiter.looks_left != 0;
    lull_mpi_step();
    self->look_start = only_pauses ? now : lull_ticks();
}

void lull_mpi_look_again(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (self->moved) {
        self->moved = false;
        lull_mpi_end_wait();
    }
    if (self->looks == 0) {
        /* The call may have sent something before it came to wait. */
        lull_board_ring();
    }
    bool has_begun = self->waiter.stage != LULL_STAGE_FRESH;
    unsigned free_looks =
        has_begun || self->free_looks == 0 ? FREE_LOOKS_CROWDED : self->free_looks;
    if (!lull_mpi_count_look(free_looks)) {
        if (self->looks == free_looks) {
            self->look_start = lull_ticks();
        }
    } else {
        step_unless_slow(self);
    }
    lull_mpi_time_look();
}
