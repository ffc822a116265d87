/*
 * One wait in progress: it gathers the observations, asks the policy, and spins or yields. Parking
 * is left to the caller, who knows what to sleep on. Async-signal-safe; errno is kept.
 *
 *     lull_waiter_init(&waiter, deadline, locate, arg);
 *     while (!ready()) {
 *         step = lull_waiter_step(&waiter);
 *         if (step == LULL_STEP_TIMEOUT) return lull_waiter_timeout();
 *         if (step == LULL_STEP_PARK) { sleep; lull_waiter_woke(&waiter); }
 *     }
 *     lull_waiter_succeed(&waiter);
 */
#ifndef LULL_WAIT_WAITER_H
#define LULL_WAIT_WAITER_H

#include "sys/cpu.h"
#include "sys/error.h"
#include "sys/thread.h"
#include "trace/trace.h"
#include "wait/policy.h"

#include <lull/wait.h>

/* Says where the peer is, seen from `cpu`. */
typedef enum lull_peer (*lull_locate_fn)(void *arg, int cpu);

static inline enum lull_peer lull_peer_on(int peer_cpu, int cpu)
{
    if (peer_cpu < 0) {
        return LULL_PEER_UNKNOWN;
    }
    return peer_cpu == cpu ? LULL_PEER_HERE : LULL_PEER_ELSEWHERE;
}

enum lull_step {
    LULL_STEP_LOOK,
    LULL_STEP_PARK,
    LULL_STEP_TIMEOUT
};

/* How far a wait has come. */
enum lull_stage {
    LULL_STAGE_FRESH,
    LULL_STAGE_EAGER,   /* spinning out of habit, before it has observed anything */
    LULL_STAGE_BRIEF,   /* in its first, brief spin */
    LULL_STAGE_PATIENT, /* spinning or yielding after that */
    LULL_STAGE_PARKED
};

struct lull_waiter {
    unsigned looks_left; /* before the next decision */
    enum lull_stage stage;
    uint64_t deadline;
    lull_locate_fn locate;
    void *locate_arg;
    bool expired;
    bool is_distant; /* the peer is on another host */
    bool traced;     /* the event log was on at its first step */
    bool noted;      /* the event log wants to hear of its end */
    bool is_urgent;  /* others stand still meanwhile, so it must not stop to read files */
    int hint;
    /* The rest is set by the first step. */
    enum lull_action action; /* the last one */
    unsigned looks;          /* in the last slice of spinning */
    bool quota_asked;
    uint64_t start;
    uint64_t now; /* at the last step */
    struct lull_observations seen;
    /* Set only if it is traced; see wait/notes.c. */
    bool sampled;
    uint64_t sleep_ns;
    uint64_t cpu_at_leaving;
};

/* What a thread has learnt from its own waits. */
struct lull_habits {
    struct lull_record brief;
    struct lull_record patience;
    bool crowded;
    unsigned brief_streak; /* waits in a row that a brief spin has ended */
    unsigned unyielded;    /* waits since it last yielded, or was due to */
    unsigned hint;         /* the CPU plus one */
    uint64_t preemptions;  /* when it last asked the kernel */
    /* What the MPI preload asks for. */
    bool finds_strangers; /* it reports slow yields and spins itself, knowing who ran meanwhile */
    uint64_t generous_ns; /* as in the observations */
};

extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL struct lull_habits lull_habits;

/* `locate` may be NULL. */
static inline void lull_waiter_init(struct lull_waiter *waiter, uint64_t deadline,
                                    lull_locate_fn locate, void *locate_arg)
{
    waiter->looks_left = 0;
    waiter->stage = LULL_STAGE_FRESH;
    waiter->deadline = deadline;
    waiter->locate = locate;
    waiter->locate_arg = locate_arg;
    waiter->expired = deadline == 0;
    waiter->is_distant = false;
    waiter->traced = false;
    waiter->noted = false;
    waiter->is_urgent = false;
    waiter->hint = (int)(lull_habits.hint - 1);
    lull_habits.hint = 0;
}

enum lull_step lull_waiter_decide(struct lull_waiter *waiter);

/* Call it after each look that found nothing. A timeout follows a look made after the deadline. */
static inline enum lull_step lull_waiter_step(struct lull_waiter *waiter)
{
    if (waiter->looks_left == 0) {
        return lull_waiter_decide(waiter);
    }
    waiter->looks_left--;
    lull_cpu_relax();
    return LULL_STEP_LOOK;
}

/* In place of a step, for a thread with nothing to spin for: the wait parks from now on. */
void lull_waiter_retire(struct lull_waiter *waiter);

/*
 * Pauses between two looks at a stream of events. A consumer on its producer's heels takes each
 * cache line just before the producer writes it, and both then run at a fraction of their speed.
 */
void lull_waiter_let_gather(void);

/* When a park must end, if nobody will notify. */
uint64_t lull_waiter_nap_end(const struct lull_waiter *waiter);

/* When to end a sleep on descriptors: at `until`, or sooner if it is to time a wake-up. */
uint64_t lull_waiter_watch_end(const struct lull_waiter *waiter, uint64_t until);

/* Sleeps until `until`, a wake or a signal, while the word holds `expected`. */
void lull_waiter_sleep(struct lull_waiter *waiter, _Atomic uint32_t *word, uint32_t expected,
                       bool shared, uint64_t until);

/* Accounts for a sleep that the caller made itself, starting at waiter->now. */
void lull_waiter_woke(struct lull_waiter *waiter);

void lull_waiter_review_park(const struct lull_waiter *waiter);

LULL_PRIVATE void lull_waiter_note_end(struct lull_waiter *waiter, bool timed_out);

/* The look found something. The waiter may be used again, and then starts afresh. */
static inline void lull_waiter_succeed(struct lull_waiter *waiter)
{
    if (LULL_HOOK(waiter->noted)) {
        lull_waiter_note_end(waiter, false);
    }
    if (waiter->stage == LULL_STAGE_EAGER || waiter->stage == LULL_STAGE_BRIEF) {
        lull_record_hit(&lull_habits.brief);
        lull_record_hit(&lull_habits.patience);
        lull_habits.brief_streak++;
    } else if (waiter->stage == LULL_STAGE_PATIENT) {
        lull_record_hit(&lull_habits.patience);
    } else if (waiter->stage == LULL_STAGE_PARKED) {
        lull_waiter_review_park(waiter);
    }
    waiter->looks_left = 0;
    waiter->stage = LULL_STAGE_FRESH;
}

static inline int lull_waiter_timeout(void)
{
    return lull_fail(-ETIMEDOUT, "the deadline passed before the condition became true");
}

/* Whether a public call must refuse this deadline. */
static inline bool lull_would_deadlock(uint64_t deadline)
{
    return deadline != 0 && lull_in_callback();
}

#endif
