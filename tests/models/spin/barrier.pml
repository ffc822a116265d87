/*
 * The barrier: src/sync/barrier.c and tree.h, over eventcount.inc. With a fan-in of 2, three parties
 * make two levels.
 *
 * In each phase a party calls lull_barrier_wait(), or arrives first; it may test, and its waits may
 * time out. SPLIT is the set of parties that do more than wait for ever. The first party to
 * complete the last phase destroys the barrier at once.
 *
 * No party completes a phase before all have arrived, none sleeps for ever, nothing is touched
 * after the free, and the memory is freed once.
 *
 *     passes: PARTIES=3 PHASES=1 SPLIT=5
 *     passes: PARTIES=2 PHASES=3 SPLIT=3 SIGNALS=1
 *     thorough: PARTIES=3 PHASES=2 SPLIT=7 SIGNALS=1
 *     mutant: PARTIES=2 PHASES=1 SPLIT=3 LATE_SHARE -> freed
 *     mutant: PARTIES=3 PHASES=2 SPLIT=0 EAGER_CLIMB -> arrived
 */
#include "eventcount.inc"

#define FAN_IN 2
#define parents(children) (((children) + FAN_IN - 1) / FAN_IN)
#define ROOT (PARTIES > FAN_IN -> parents(PARTIES) : 0)
#define ROOT_CHILDREN (PARTIES > FAN_IN -> parents(PARTIES) : PARTIES)
#define LEAF_CHILDREN (PARTIES - _pid / FAN_IN * FAN_IN < FAN_IN -> 1 : FAN_IN)

#define AWAY 0
#define INSIDE 1
#define ARRIVED 2
#define HEIR 3

Eventcount sleepers;
byte arrivals[3];
byte state[PARTIES];
byte phase[PARTIES];
byte shares = 1;

/* For the assertions alone. */
bool destroyed;
bool freed;
byte arrived[PHASES + 1];
byte finished;

#define is_complete(party) (arrivals[ROOT] >= phase[party] * ROOT_CHILDREN)
#define LOOK atomic { assert(!freed); done = is_complete(_pid) }
#define IS_SPLIT ((SPLIT & ME) != 0)

inline drop_share()
{
    atomic { assert(!freed); shares--; freed = (shares == 0) }
}

/* Sets `done` if the arrival completed the phase. */
inline arrive()
{
    atomic { assert(!freed); state[_pid] = INSIDE; phase[_pid]++; arrived[phase[_pid]]++ };
    atomic {
        arrivals[_pid / FAN_IN]++;
#ifdef EAGER_CLIMB
        done = (arrivals[_pid / FAN_IN] == (phase[_pid] - 1) * LEAF_CHILDREN + 1)
#else
        done = (arrivals[_pid / FAN_IN] == phase[_pid] * LEAF_CHILDREN)
#endif
    };
    if
    :: done && ROOT != 0 ->
       atomic { arrivals[ROOT]++; done = (arrivals[ROOT] == phase[_pid] * ROOT_CHILDREN) }
    :: else
    fi;
    if
    :: done -> wake_sleepers(sleepers, false)
    :: else
    fi
}

/* It is the call's last access, so its assertion stands for those before it too. */
inline leave(completed)
{
    atomic { assert(!freed); state[_pid] = (completed -> AWAY : ARRIVED) }
}

inline settle(other)
{
    do
    ::
#ifndef LATE_SHARE
       atomic { assert(!freed); shares++ };
#endif
       if
       :: atomic { state[other] == ARRIVED; state[other] = HEIR };
#ifdef LATE_SHARE
          atomic { assert(!freed); shares++ };
#endif
          if
          :: !is_complete(other) -> shares--
          :: else
          fi;
          break
       :: atomic { state[other] != ARRIVED; done = (state[other] == AWAY) };
#ifndef LATE_SHARE
          shares--;
#endif
          if
          :: done -> break
          /* Polling goes round until then. Blocking instead makes an endless poll a deadlock. */
          :: else -> state[other] != INSIDE
          fi
       fi
    od
}

active [PARTIES] proctype party()
{
    byte seen, number;
    bool done;
    do
    :: number < PHASES ->
       if
       :: IS_SPLIT -> /* lull_barrier_arrive() */
          arrive();
          done = false;
          leave(false)
       :: arrive(); /* lull_barrier_wait() */
          if
          :: done
          :: else -> eventcount_wait(sleepers, LOOK, IS_SPLIT)
          fi;
          leave(done)
       fi;
       do
       :: done -> break
       :: else ->
          if /* collect_inheritance() */
          :: atomic { state[_pid] == HEIR; assert(!freed); state[_pid] = INSIDE };
             drop_share();
             done = true
          :: atomic { state[_pid] != HEIR; assert(!freed); state[_pid] = INSIDE };
             if
             :: LOOK /* lull_barrier_test() */
             :: eventcount_wait(sleepers, LOOK, true)
             :: eventcount_wait(sleepers, LOOK, false)
             fi;
             leave(done)
          fi
       od;
       atomic { number++; assert(arrived[number] == PARTIES); done = false }
    :: else -> break
    od;
    if /* lull_barrier_destroy() */
    :: atomic { !destroyed; destroyed = true; number = 0 };
       do
       :: number < PARTIES -> settle(number); number++
       :: else -> break
       od;
       drop_share()
    :: destroyed
    fi;
    atomic { finished++; assert(finished < PARTIES || freed) }
}
