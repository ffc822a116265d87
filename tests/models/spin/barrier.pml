/*
 * A model of src/sync/barrier.c and tree.h, built on eventcount.inc. With a fan-in of 2, three
 * parties make a tree of two levels.
 *
 * In each phase, a party calls lull_barrier_wait(). The parties in the bit set SPLIT may instead
 * arrive first and then test or wait, and their waits may time out. The first party to complete the
 * last phase destroys the barrier at once.
 *
 * It checks that no party completes a phase before all have arrived, that none sleeps for ever,
 * that nothing is accessed after the free, and that the memory is freed exactly once.
 *
 *     passes: PARTIES=3 PHASES=1 SPLIT=5
 *     passes: PARTIES=2 PHASES=3 SPLIT=3 SIGNALS=1
 *     thorough: PARTIES=3 PHASES=2 SPLIT=7 SIGNALS=1
 *     mutant: PARTIES=2 PHASES=1 SPLIT=3 LATE_REFERENCE -> freed
 *     mutant: PARTIES=3 PHASES=2 SPLIT=0 EARLY_CLIMB -> arrived
 */
#include "eventcount.inc"

#define FAN_IN 2
#define parents(children) (((children) + FAN_IN - 1) / FAN_IN)
#define ROOT (PARTIES > FAN_IN -> parents(PARTIES) : 0)
#define ROOT_CHILDREN (PARTIES > FAN_IN -> parents(PARTIES) : PARTIES)
#define LEAF_CHILDREN (PARTIES - _pid / FAN_IN * FAN_IN < FAN_IN -> 1 : FAN_IN)

#define IDLE 0
#define IN_CALL 1
#define ARRIVED 2
#define ORPHANED 3

Eventcount eventcount;
byte arrivals[3];
byte state[PARTIES];
byte phase[PARTIES];
byte references = 1;

/* These are used only by the assertions. */
bool destroyed;
bool freed;
byte arrived[PHASES + 1];
byte finished;

#define is_complete(party) (arrivals[ROOT] >= phase[party] * ROOT_CHILDREN)
#define POLL atomic { assert(!freed); done = is_complete(_pid) }
#define IS_SPLIT ((SPLIT & ME) != 0)

inline drop_reference()
{
    atomic { assert(!freed); references--; freed = (references == 0) }
}

/* Sets `done` if the arrival completed the phase. */
inline arrive()
{
    atomic { assert(!freed); state[_pid] = IN_CALL; phase[_pid]++; arrived[phase[_pid]]++ };
    atomic {
        arrivals[_pid / FAN_IN]++;
#ifdef EARLY_CLIMB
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
    :: done -> wake_sleepers(eventcount, false)
    :: else
    fi
}

/* This is the call's last access, so its assertion also covers the earlier ones. */
inline leave(completed)
{
    atomic { assert(!freed); state[_pid] = (completed -> IDLE : ARRIVED) }
}

inline detach_party(other)
{
    do
    ::
#ifndef LATE_REFERENCE
       atomic { assert(!freed); references++ };
#endif
       if
       :: atomic { state[other] == ARRIVED; state[other] = ORPHANED };
#ifdef LATE_REFERENCE
          atomic { assert(!freed); references++ };
#endif
          if
          :: !is_complete(other) -> references--
          :: else
          fi;
          break
       :: atomic { state[other] != ARRIVED; done = (state[other] == IDLE) };
#ifndef LATE_REFERENCE
          references--;
#endif
          if
          :: done -> break
          /* The code polls here. Blocking instead turns an endless poll into a deadlock. */
          :: else -> state[other] != IN_CALL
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
          :: else -> eventcount_wait(eventcount, POLL, IS_SPLIT)
          fi;
          leave(done)
       fi;
       do
       :: done -> break
       :: else ->
          if /* resume_or_release() */
          :: atomic { state[_pid] == ORPHANED; assert(!freed); state[_pid] = IN_CALL };
             drop_reference();
             done = true
          :: atomic { state[_pid] != ORPHANED; assert(!freed); state[_pid] = IN_CALL };
             if
             :: POLL /* lull_barrier_test() */
             :: eventcount_wait(eventcount, POLL, true)
             :: eventcount_wait(eventcount, POLL, false)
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
       :: number < PARTIES -> detach_party(number); number++
       :: else -> break
       od;
       drop_reference()
    :: destroyed
    fi;
    atomic { finished++; assert(finished < PARTIES || freed) }
}
