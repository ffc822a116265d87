/*
 * A model of src/sync/cond.c. Each inline is named after the function that it models. A lost
 * wake-up shows as a deadlock. A critical section of the mutex is one step, and so is a loop around
 * a compare-and-swap. The count of awake waiters is full at two.
 *
 * Two consumers each need a token. A third has a deadline, and gives back any token that it gets.
 * SIGNAL: each token is followed by a signal, after the mutex has been unlocked.
 * BROADCAST: both tokens come at once, with one broadcast.
 *
 *     passes: SIGNAL
 *     passes: BROADCAST
 *     mutant: SIGNAL COUNTS_AFTER_UNLOCK -> deadlock
 *     mutant: SIGNAL LEAVES_AFTER_SIGNAL -> asleep
 *     mutant: SIGNAL IGNORES_WAKE -> deadlock
 *     mutant: SIGNAL KEEPS_AWAKE_COUNT -> deadlock
 */
#include "futex.inc"

#define MAX_AWAKE 2
#define HAS_DEADLINE (_pid == 2)

/* The condition variable is one atomic object. */
byte generation;
byte awake;
byte asleep;

byte queue;
byte tokens;

inline enter()
{
    seen = generation;
    is_asleep = awake == MAX_AWAKE;
    asleep = asleep + is_asleep;
    awake = awake + !is_asleep
}

inline count_as_asleep()
{
    awake = awake - !is_asleep;
    asleep = asleep + !is_asleep;
    is_asleep = true
}

inline leave()
{
    assert(is_asleep && asleep > 0 || !is_asleep && awake > 0);
    asleep = asleep - is_asleep;
    awake = awake - !is_asleep
}

/* Sets `timed_out`. A spin changes nothing, so it needs no step. */
inline wait_for_signal()
{
    do
    :: generation != seen -> break
#ifdef LEAVES_AFTER_SIGNAL
    :: atomic { HAS_DEADLINE && is_asleep; leave(); timed_out = true }; break
#else
    :: atomic { HAS_DEADLINE && generation == seen; leave(); timed_out = true }; break
#endif
    :: atomic { generation == seen; count_as_asleep() };
       sleep_on(queue, generation == seen, HAS_DEADLINE);
#ifndef IGNORES_WAKE
       if
       :: was_woken -> break
       :: else
       fi
#endif
    od;
    atomic { seen = 0; is_asleep = false; was_woken = false }
}

/* Any signal may be the one that wakes a sleeper although other waiters are awake. */
inline notify(wakes_all)
{
    atomic {
        if
        :: wakes_all -> woken = asleep
        :: !wakes_all -> woken = asleep > 0
        :: !wakes_all && awake > 0 -> woken = 0
        fi;
        generation = generation + (awake + asleep > 0);
        asleep = asleep - woken;
#ifndef KEEPS_AWAKE_COUNT
        awake = 0
#endif
    };
    if
    :: woken > 0 && wakes_all -> queue = 0
    :: woken > 0 && !wakes_all -> wake_one(queue)
    :: else
    fi;
    woken = 0
}

inline give_token()
{
    tokens++;
    notify(false)
}

active [3] proctype consumer()
{
    bool is_asleep, was_woken, timed_out;
    byte seen, woken;
    do
    :: timed_out -> break
    :: atomic { !timed_out && tokens > 0; tokens-- };
       if
       :: HAS_DEADLINE -> give_token()
       :: else
       fi;
       break
#ifdef COUNTS_AFTER_UNLOCK
    :: !timed_out && tokens == 0 -> atomic { enter() }; wait_for_signal()
#else
    :: atomic { !timed_out && tokens == 0; enter() }; wait_for_signal()
#endif
    od
}

active proctype producer()
{
    byte woken;
#ifdef BROADCAST
    tokens = 2;
    notify(true)
#else
    give_token();
    give_token()
#endif
}
