/*
 * A model of src/sync/mutex.c. Each inline is named after the function that it models. A lost
 * wake-up shows as a deadlock. A load and the compare-and-swap after it are one step, because a
 * failed one changes nothing. Process 0 is the oldest waiter, or one of two with SAME_AGE.
 *
 * RUNNING: three threads lock, and the youngest does so twice. The one that TIMED names has a
 * deadline. No sleep has another timeout, and no reservation lapses. Nobody may overtake the oldest
 * once it has reserved, and the last to unlock frees the mutex.
 * SUSPENDED: thread 0 may stop for ever while it waits. The others must still get the mutex.
 *
 *     passes: RUNNING TIMED=1
 *     passes: RUNNING TIMED=0 SAME_AGE
 *     passes: SUSPENDED
 *     thorough: RUNNING TIMED=0 THREADS=4
 *     thorough: RUNNING TIMED=2 THREADS=4 SAME_AGE
 *     thorough: SUSPENDED THREADS=4
 *     mutant: RUNNING TIMED=1 GIVING_UP_LEAVES_BIT -> deadlock
 *     mutant: RUNNING TIMED=0 WITHDRAWAL_WAKES_NOBODY -> deadlock
 *     mutant: RUNNING TIMED=1 YOUNGER_REPLACES -> oldest_has_reserved
 *     mutant: RUNNING TIMED=1 UNLOCK_READS_AGAIN -> is_freed
 *     mutant: SUSPENDED NEVER_LAPSES -> deadlock
 */
#include "futex.inc"

#ifndef THREADS
#define THREADS 3
#endif

/* A start time. A smaller one is older, and 0 means no reservation. */
#ifdef SAME_AGE
#define START (_pid == 0 -> 2 : _pid + 1)
#else
#define START (_pid + 1)
#endif

/* The state is one atomic object. */
bool locked;
bool sleepers;
byte reservation;

byte handoffs;
byte state_queue;
byte handoff_queue;

byte holders;
byte users = THREADS;
bool is_freed;
bool oldest_has_reserved;

#define HAS_RESERVED (has_tried && reservation == START)
#define HAS_PRIORITY (reservation == 0 || START <= reservation)

#ifdef YOUNGER_REPLACES
#define SHOULD_RESERVE (locked && reservation != START)
#else
#define SHOULD_RESERVE (locked && (reservation == 0 || START < reservation))
#endif

#ifdef RUNNING
#define HAS_DEADLINE (_pid == TIMED)
#define HAS_LAPSED false
#define MAY_TIME_OUT HAS_DEADLINE
#else
#define HAS_DEADLINE false
#ifdef NEVER_LAPSES
#define HAS_LAPSED false
#else
#define HAS_LAPSED true
#endif
/* The long timeout comes only when nothing else can run, and only if it would help. */
#define MAY_TIME_OUT (timeout && !locked && (HAS_PRIORITY || HAS_LAPSED))
#endif

inline wake_reservers()
{
    handoffs++;
    handoff_queue = 0
}

inline take()
{
#if defined(RUNNING) && !defined(SAME_AGE)
    assert(_pid == 0 || !oldest_has_reserved);
#endif
    oldest_has_reserved = false;
    locked = true;
    sleepers = sleepers || has_slept;
    reservation = 0;
    has_lock = true
}

inline sleep_until_handoff()
{
    seen = handoffs;
    if
    :: locked && HAS_RESERVED -> sleep_on(handoff_queue, handoffs == seen, MAY_TIME_OUT)
    :: else
    fi
}

/* The step before it has set SLEEPERS, and has saved the rest of the state in `seen`. */
inline sleep_in_queue()
{
    sleep_on(state_queue, sleepers && 2 * reservation + locked == seen, MAY_TIME_OUT)
}

inline give_up()
{
    if
    :: atomic { !locked && HAS_PRIORITY; take() }
    :: atomic {
           locked && HAS_RESERVED;
           reservation = 0;
           sleepers = sleepers || has_slept;
           oldest_has_reserved = false
       };
#ifndef WITHDRAWAL_WAKES_NOBODY
       wake_reservers()
#endif
    :: atomic {
           (locked || !HAS_PRIORITY) && !HAS_RESERVED;
#ifndef GIVING_UP_LEAVES_BIT
           sleepers = sleepers || has_slept
#endif
       }
    fi
}

/* The fast path is the same as the first take(). A spin changes nothing, so it needs no step. */
inline contend()
{
    do
    :: atomic { !locked && (HAS_PRIORITY || HAS_LAPSED); take() }; break
    :: atomic {
           SHOULD_RESERVE;
           reservation = START;
           sleepers = sleepers || has_slept;
           has_tried = true;
           oldest_has_reserved = oldest_has_reserved || _pid == 0
       }
    :: locked && HAS_RESERVED -> sleep_until_handoff(); atomic { seen = 0; was_woken = false }
    :: atomic {
           (locked || !HAS_PRIORITY) && !HAS_RESERVED;
           sleepers = true;
           has_slept = true;
           seen = 2 * reservation + locked
       };
       sleep_in_queue();
       atomic { seen = 0; was_woken = false }
    :: HAS_DEADLINE -> give_up(); break
#ifdef SUSPENDED
    :: _pid == 0 -> goto suspended
#endif
    od
}

inline unlock()
{
    if
    :: atomic { reservation != 0; locked = false }; wake_reservers()
    :: atomic { reservation == 0 && sleepers; locked = false; sleepers = false };
#ifdef UNLOCK_READS_AGAIN
       assert(!is_freed);
#endif
       wake_one(state_queue)
    :: atomic { reservation == 0 && !sleepers; locked = false }
    fi
}

active [THREADS] proctype user()
{
    bool has_lock, has_slept, has_tried, was_woken;
    byte seen;
    byte rounds = 1 + (_pid == THREADS - 1);
    do
    :: rounds > 0 ->
       contend();
       atomic {
           assert(!is_freed);
           holders = holders + has_lock;
           assert(holders <= 1);
           rounds--;
           users = users - (rounds == 0);
           has_slept = false;
           has_tried = false
       };
       if
       :: atomic { has_lock; has_lock = false; holders--; seen = users == 0 };
          unlock();
          atomic { is_freed = is_freed || seen; seen = 0 }
       :: else
       fi
    :: else -> break
    od;
suspended:
    skip
}
