#include "safepoint/gather.h"

#include "clock/clock.h"
#include "safepoint/gate.h"
#include "safepoint/signal.h"
#include "sys/membarrier.h"

#include <sched.h>

/* Several wake-ups long, so that a polling thread that must first be scheduled is not signalled. */
#define DEFAULT_GRACE_NS (200 * LULL_US)

/* A thread that has refused a signal needs time to get somewhere else. Each retry waits double. */
#define FIRST_RETRY_NS (50 * LULL_US)
#define LONGEST_RETRY_NS (2 * LULL_MS)

/* A requester that has not slept by then looks for threads that went native as it asked them. */
#define CLAIM_AFTER_NS (500 * LULL_US)

/* Longer than a timer tick, so that setting the deputy's timer seldom reprograms the hardware. */
#define DEPUTY_PERIOD_NS (5 * LULL_MS)

/*
 * A thread that has not run since the last stop is stopped already, and need not be scheduled. But
 * after so many stops in a row it is waited for, or stops with no gaps would starve it.
 */
enum {
    MOST_CARRIED = 4
};

/* What a pass over the mutators has found. */
struct survey {
    int asked;
    bool has_joiner;
    bool has_deaf;
    bool needs_claim; /* for a thread that is native, or is deaf and may be about to be */
    bool counts_cpus; /* it updates the world's `arrivals`, as only a stop's requester may */
    bool has_shared_cpus;
};

struct request {
    lull_world *world;
    lull_mutator *only;
    bool has_claimed;
    uint64_t signal_at;
    uint64_t latest_grace_end;
    uint64_t retry_ns;  /* 0 while the grace lasts */
    int missing_before; /* when the last stretch of the grace began */
};

static void add_missing(lull_world *world, int change)
{
    /* Seq_cst: the fence that wait/eventcount.h asks for, and it pairs with all_have_answered(). */
    if (atomic_fetch_add(&world->missing, change) + change <= 0 &&
        lull_eventcount_has_sleepers(&world->requester_sleep)) {
        lull_eventcount_wake_all(&world->requester_sleep);
    }
}

void lull_gather_answer(lull_mutator *self)
{
    LULL_SET(&self->world->last_thread, LULL_GET(&self->thread));
    add_missing(self->world, -1);
}

/* Returns whether the thread is running managed code, and so needs a CPU in order to stop. */
static bool note_asked(struct survey *survey, lull_mutator *mutator, uint32_t word)
{
    survey->asked++;
    survey->has_joiner |= (word & LULL_JOINING) != 0;
    survey->has_deaf |= (word & LULL_DEAF) != 0;
    bool is_native = LULL_GET(&mutator->is_native);
    survey->needs_claim |= is_native || (word & (LULL_DEAF | LULL_SENT)) == LULL_DEAF;
    return !is_native;
}

/* Returns whether it has asked a thread that needs a CPU in order to stop. */
static bool ask(struct survey *survey, lull_mutator *mutator, bool admits_joiners)
{
    lull_prefetch_to_write(mutator);
    uint32_t word = atomic_load(&mutator->word);
    uint32_t next = 0;
    do {
        bool joins = admits_joiners && (word & LULL_JOINING) != 0;
        if (!joins && (word & (LULL_ASKED | LULL_HELD | LULL_VACANT)) != 0) {
            return false;
        }
        unsigned carried = LULL_GET(&mutator->carried);
        bool carries = (word & LULL_PARKED) != 0 && carried < MOST_CARRIED;
        next = (joins ? 0 : word) | (carries ? LULL_HELD : LULL_ASKED);
        /* Before the ask, since afterwards the thread takes the line back. */
        LULL_SET(&mutator->carried, carries ? carried + 1 : 0);
        LULL_SET(&mutator->refused_at, NULL);
    } while (!atomic_compare_exchange_weak(&mutator->word, &word, next));
    return (next & LULL_ASKED) != 0 && note_asked(survey, mutator, word);
}

static void ask_all(struct survey *survey, lull_world *world, lull_mutator *only)
{
    const lull_mutator *requester = LULL_GET(&world->requester);
    LULL_EACH_MUTATOR(mutator, world, only) {
        bool needs_cpu = mutator != requester && ask(survey, mutator, only == NULL);
        if (survey->counts_cpus && needs_cpu) {
            unsigned row = (unsigned)LULL_GET(&mutator->cpu) % LULL_ARRIVAL_ROWS;
            lull_arrivals_move(world->arrivals, &mutator->home, row);
            survey->has_shared_cpus |= lull_arrivals_is_shared(&world->arrivals[row]);
        } else if (survey->counts_cpus) {
            lull_arrivals_leave(world->arrivals, &mutator->home);
        }
    }
    add_missing(world, survey->asked);
    if (survey->has_joiner) {
        lull_gates_send_herald(world, lull_gates_owe(world));
    }
}

/* Changes the word to `word | set` without `clear`, if its bits in `mask` are those of `wanted`. */
static bool change_if(lull_mutator *mutator, uint32_t mask, uint32_t wanted, uint32_t clear,
                      uint32_t set)
{
    uint32_t word = atomic_load(&mutator->word);
    while ((word & mask) == wanted) {
        if (atomic_compare_exchange_weak(&mutator->word, &word, (word & ~clear) | set)) {
            return true;
        }
    }
    return false;
}

static void claim_all(lull_world *world, lull_mutator *only)
{
    lull_fence_heavy();
    int claimed = 0;
    LULL_EACH_MUTATOR(mutator, world, only) {
        /* The word first, in case the mutator has changed hands. The next pairs with an entry. */
        claimed += (atomic_load(&mutator->word) & LULL_ASKED) != 0 &&
                   atomic_load_explicit(&mutator->is_native, memory_order_acquire) &&
                   change_if(mutator, LULL_ASKED, LULL_ASKED, LULL_ASKED, LULL_HELD);
    }
    add_missing(world, -claimed);
}

/*
 * Signals those that are asked and have the bits `also`. Before a claim these must include
 * LULL_SENT, which has kept the word from being 0, so that no native region is entered unnoticed.
 */
static void signal_all(lull_world *world, lull_mutator *only, uint32_t also)
{
    LULL_EACH_MUTATOR(mutator, world, only) {
        if (LULL_GET(&mutator->is_signal_pending) ||
            !change_if(mutator, LULL_ASKED | LULL_PARKED | LULL_SENDING | also, LULL_ASKED | also,
                       0, LULL_SENDING)) {
            continue;
        }
        /* One at a time, since real-time signals queue up. If the queue is full, it is retried. */
        if (!atomic_exchange(&mutator->is_signal_pending, true)) {
            if (lull_signal_send(world, LULL_GET(&mutator->thread))) {
                lull_world_count(world, LULL_WORLD_SIGNALS, 1);
            } else {
                LULL_SET(&mutator->is_signal_pending, false);
            }
        }
        change_if(mutator, 0, 0, LULL_SENDING, LULL_SENT | LULL_DEAF);
    }
}

uint64_t lull_gather_enlist(lull_mutator *self, uint64_t now)
{
    lull_world *world = self->world;
    if (LULL_GET(&world->help) == LULL_HELP_CLOSED || LULL_GET(&self->is_modest)) {
        return LULL_FOREVER;
    }
    lull_mutator *deputy = LULL_GET(&world->deputy);
    if (deputy == self ||
        (deputy == NULL && atomic_compare_exchange_strong(&world->deputy, &deputy, self))) {
        return now + DEPUTY_PERIOD_NS;
    }
    return LULL_FOREVER;
}

void lull_gather_help(lull_world *world)
{
    /* Pairs with the store that opens it, and the store below with the requester's closing. */
    enum lull_help open = LULL_HELP_OPEN;
    if (!atomic_compare_exchange_strong(&world->help, &open, LULL_HELP_BUSY)) {
        return;
    }
    int saved_errno = errno;
    ask_all(&(struct survey){0}, world, NULL);
    claim_all(world, NULL);
    uint64_t grace = lull_max(world->options.grace_ns, DEPUTY_PERIOD_NS);
    if (world->options.signal != 0 && lull_now() - LULL_GET(&world->asked_at) >= grace) {
        signal_all(world, NULL, 0);
    }
    errno = saved_errno;
    atomic_store(&world->help, LULL_HELP_OPEN);
}

static bool close_help(void *world)
{
    enum lull_help help = LULL_HELP_OPEN;
    return atomic_compare_exchange_strong(&((lull_world *)world)->help, &help, LULL_HELP_CLOSED) ||
           help == LULL_HELP_CLOSED;
}

static void dismiss_deputy(lull_world *world)
{
    lull_wait_until(close_help, world,
                    (struct lull_wait_options){.deadline = LULL_FOREVER,
                                               .site = (uintptr_t)&world->help,
                                               .is_urgent = true});
}

static bool all_have_answered(lull_world *world)
{
    return atomic_load(&world->missing) <= 0;
}

static enum lull_peer locate_missing(void *arg, int cpu)
{
    const struct request *request = arg;
    LULL_EACH_MUTATOR(mutator, request->world, request->only) {
        if ((LULL_GET(&mutator->word) & LULL_ASKED) != 0 && LULL_GET(&mutator->cpu) == cpu) {
            return LULL_PEER_HERE;
        }
    }
    /* In a crowd the scheduler moves threads, so one may be queued here after all. */
    return request->world->has_shared_cpus ? LULL_PEER_ELSEWHERE_CPU_SHARED : LULL_PEER_ELSEWHERE;
}

static void claim_once(struct request *request)
{
    if (!request->has_claimed) {
        request->has_claimed = true;
        claim_all(request->world, request->only);
    }
}

static void signal_in_time(struct request *request, uint64_t now)
{
    lull_world *world = request->world;
    int missing = LULL_GET(&world->missing);
    if (request->retry_ns == 0 && world->options.grace_ns == 0 &&
        missing < request->missing_before && now < request->latest_grace_end) {
        /* Threads are still stopping, and the rest may be queued behind them. */
        request->missing_before = missing;
        request->signal_at = lull_min(now + DEFAULT_GRACE_NS, request->latest_grace_end);
        return;
    }
    claim_once(request);
    signal_all(world, request->only, 0);
    request->retry_ns = lull_min(lull_max(2 * request->retry_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS);
    request->signal_at = lull_now() + request->retry_ns;
}

static void sleep_for_answers(struct request *request, struct lull_wait *waiter)
{
    struct lull_eventcount *sleepers = &request->world->requester_sleep;
    uint32_t ticket = lull_eventcount_enter(sleepers);
    if (!all_have_answered(request->world)) {
        lull_wait_sleep_on(waiter, sleepers, ticket,
                           lull_min(waiter->options.deadline, request->signal_at));
    }
    lull_eventcount_leave(sleepers);
}

static bool await_answers(struct request *request, uint64_t deadline)
{
    lull_world *world = request->world;
    uint64_t asked_at = LULL_GET(&world->asked_at);
    struct lull_wait waiter;
    lull_wait_begin(&waiter, (struct lull_wait_options){.deadline = deadline,
                                                        .site = (uintptr_t)&world->missing,
                                                        .locate = locate_missing,
                                                        .locate_arg = request,
                                                        .is_urgent = true});
    while (!all_have_answered(world)) {
        enum lull_step step = lull_wait_step(&waiter);
        if (step != LULL_STEP_POLL || waiter.now >= asked_at + CLAIM_AFTER_NS) {
            claim_once(request);
        }
        if (step == LULL_STEP_TIMEOUT) {
            return false;
        }
        if (waiter.now >= request->signal_at) {
            signal_in_time(request, waiter.now);
        } else if (step == LULL_STEP_SLEEP) {
            sleep_for_answers(request, &waiter);
        }
    }
    lull_wait_end(&waiter);
    return true;
}

static void begin(struct request *request)
{
    lull_world *world = request->world;
    struct survey survey = {.counts_cpus = request->only == NULL};
    LULL_SET(&world->requester_cpu, sched_getcpu());
    LULL_SET(&world->last_thread, 0);
    LULL_SET(&world->sleeps, 0);
    ask_all(&survey, world, request->only);
    world->has_shared_cpus = survey.has_shared_cpus;
    if (survey.needs_claim) {
        claim_once(request);
    }
    request->signal_at = LULL_FOREVER;
    if (world->options.signal != 0) {
        uint64_t grace = world->options.grace_ns != 0 ? world->options.grace_ns : DEFAULT_GRACE_NS;
        uint64_t asked_at = LULL_GET(&world->asked_at);
        request->signal_at = asked_at + lull_min(grace, request->latest_grace_end - asked_at);
    }
    if (survey.has_deaf && world->options.grace_ns == 0) {
        /* They have had their chance ever since their last signal. */
        signal_all(world, request->only, request->has_claimed ? LULL_DEAF : LULL_DEAF | LULL_SENT);
    }
    request->missing_before = LULL_GET(&world->missing);
}

bool lull_gather(lull_world *world, lull_mutator *only, uint64_t deadline)
{
    struct request request = {.world = world, .only = only, .latest_grace_end = LULL_FOREVER};
    uint64_t asked_at = LULL_GET(&world->asked_at);
    if (deadline > asked_at && deadline != LULL_FOREVER) {
        /* Signals need time to stop threads, or at least to find where the late ones are. */
        request.latest_grace_end = asked_at + (deadline - asked_at) / 2;
    }
    enum lull_help help = only == NULL ? LULL_HELP_OPEN : LULL_HELP_CLOSED;
    LULL_SET(&world->deputy, NULL);
    /* Pairs with a deputy's taking it, who then knows the requester and that it is stopping. */
    atomic_store_explicit(&world->help, help, memory_order_release);
    begin(&request);
    for (;;) {
        bool in_time = await_answers(&request, deadline);
        dismiss_deputy(world);
        if (all_have_answered(world)) {
            return true;
        }
        if (!in_time) {
            return false;
        }
        /* The deputy had asked threads that it had not yet counted. */
        atomic_store_explicit(&world->help, help, memory_order_release);
    }
}
