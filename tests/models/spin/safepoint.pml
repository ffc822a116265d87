/*
 * Stopping the world: src/safepoint/world.h, answer.c, gather.c, gate.c, stop.c and mutator.c, over
 * eventcount.inc. Each inline has the name of its function.
 *
 * MUTATORS threads run and poll for as long as they like, and then detach. REQUESTERS threads make
 * STOPS stops each; their turn is a plain lock here. There are one or two GATES. Further
 * macros add:
 *
 *     NATIVE       native regions, which a thread may stay in until the last resume
 *     SIGNAL       signals, which the handler may refuse
 *     JOIN         threads attach as the stops go on
 *     DEPUTY       a sleeper may do the requester's work
 *     TIMEOUT      a stop may give up at any moment
 *     HANDSHAKE    a request may be for the first mutator alone
 *
 * No mutator runs while it counts as stopped, none moves its place while it is HELD, no signal
 * reaches a native region or a thread that has detached, `missing` ends at 0, and nobody sleeps for
 * ever.
 *
 *     passes: MUTATORS=2 STOPS=1
 *     passes: MUTATORS=1 STOPS=2 NATIVE SIGNAL JOIN TIMEOUT HANDSHAKE
 *     thorough: MUTATORS=2 STOPS=1 GATES=2
 *     thorough: MUTATORS=2 STOPS=1 NATIVE
 *     thorough: MUTATORS=2 STOPS=1 DEPUTY JOIN
 *     thorough: MUTATORS=2 STOPS=1 DEPUTY TIMEOUT
 *     thorough: MUTATORS=1 STOPS=1 REQUESTERS=2 NATIVE SIGNAL JOIN DEPUTY TIMEOUT HANDSHAKE
 *     mutant: MUTATORS=1 STOPS=1 NATIVE NO_LOOK_ON_LEAVING -> word
 *     mutant: MUTATORS=1 STOPS=1 NATIVE SIGNAL NO_SETTLING -> signalled
 *     mutant: MUTATORS=1 STOPS=1 GATES_READ_ONCE -> deadlock
 *     mutant: MUTATORS=2 STOPS=1 NO_PAYING_ON_LEAVING -> deadlock
 *     mutant: MUTATORS=2 STOPS=1 DEPUTY NO_DISMISSAL -> deadlock
 */
#include "eventcount.inc"

#ifndef REQUESTERS
#define REQUESTERS 1
#endif
#ifndef GATES
#define GATES 1
#endif

#define ASKED 1
#define HELD 2
#define PARKED 4
#define AWAKE 8
#define SENDING 16
#define SENT 32
#define DEAF 64
#define VACANT 128
#define JOINING 256

/* Why a thread waits, and so where it goes on. */
#define POLLS 1
#define RETURNS 2
#define JOINS 3

#define CLOSED 0
#define OPEN 1
#define BUSY 2

#ifdef JOIN
short word[MUTATORS] = VACANT;
#else
short word[MUTATORS];
#endif
bool is_native[MUTATORS];
bool is_signal_pending[MUTATORS];

bool turn;
bool is_stopping;
short missing;
Eventcount requester_sleep;
byte help;
byte deputy; /* its bit */
byte owed_gates;
Eventcount gates[GATES];

byte signalled; /* the threads for which the kernel holds a signal */

/* For the assertions alone. */
byte stopped;
byte unreachable; /* inside a native region, or detached */
byte ended;

#define OWN word[_pid]
#define has(bits, mask) (((bits) & (mask)) != 0)

#include "requester.inc"

inline pay_wakeups()
{
    do
    :: owed_gates == 0 -> break
    :: atomic { owed_gates != 0; i = (owed_gates > 1) };
       if
       :: atomic { has(owed_gates, 1 << i); owed_gates = owed_gates & ~(1 << i) };
          wake_sleepers(gates[i], false);
          i = 0
       :: atomic { !has(owed_gates, 1 << i); i = 0 }
       fi
    od
}

/* Sets `wanted` to its result. */
inline answer(extra)
{
    if
    :: atomic { !has(OWN, ASKED | HELD); wanted = false }
    :: atomic { (OWN & (ASKED | HELD)) == HELD; OWN = OWN | extra; wanted = true }
    :: atomic { has(OWN, ASKED); OWN = OWN & ~ASKED | HELD | extra; wanted = true; count = -1 };
       add_missing()
    fi
}

/* is_released(), or has_joined(). */
inline is_over()
{
    if
#ifdef JOIN
    :: atomic { from == JOINS && !has(OWN, JOINING); done = true }
    :: from == JOINS && has(OWN, JOINING) ->
       if
       :: is_stopping
       :: !is_stopping -> atomic { OWN = (has(OWN, JOINING) -> 0 : OWN); done = true }
       fi
#endif
    :: atomic { from != JOINS && !has(OWN, HELD); OWN = OWN & ~(PARKED | AWAKE); done = true }
    :: from != JOINS && has(OWN, HELD)
    fi
}

inline stay_awake()
{
    OWN = OWN | AWAKE;
    do
    :: is_over();
       if
       :: done -> break
       :: else ->
          pay_wakeups();
          if
          :: OWN = OWN & ~AWAKE; break
          :: skip
          fi
       fi
    od
}

inline sleep_at_gate()
{
    pay_wakeups();
#ifdef DEPUTY
    if /* lull_gather_enlist(); a thread of low priority does not */
    :: help != CLOSED -> atomic { deputy = (deputy == 0 -> ME : deputy); timed = (deputy == ME) }
    :: skip
    fi;
#endif
#if GATES > 1
    if /* choose_gate() */
    :: gate = 0
    :: gate = 1
    fi;
#endif
    eventcount_enter(gates[gate]);
    is_over();
    if
    :: done
    :: else -> eventcount_sleep(gates[gate], timed)
    fi;
    atomic { eventcount_leave(gates[gate]); gate = 0 };
    if
    :: done
    :: else -> is_over()
    fi;
#ifdef DEPUTY
    if
    :: atomic { !done && timed; timed = false }; gather_help()
    :: timed = false
    fi
#endif
}

/* The handler, when it does not stop the thread. */
#define refuse(thread) signalled = signalled & ~(1 << (thread)); is_signal_pending[thread] = false

/* Leaves the word that it returns in `settled`. */
inline settle()
{
    if
    :: atomic { !has(OWN, SENDING | SENT); settled = OWN }
#ifdef SIGNAL
    :: has(OWN, SENDING | SENT) ->
       !has(OWN, SENDING);
       atomic { OWN = OWN & ~SENT; settled = OWN };
       if /* lull_signal_take() */
       :: atomic { has(signalled, ME); refuse(_pid) }
       :: !has(signalled, ME)
       fi
#endif
    fi
}

#define SET_PLACE assert(!has(OWN, HELD))
#define BECOME_UNREACHABLE                                                                         \
    atomic { unreachable = unreachable | ME; assert(!has(signalled, unreachable)) }

inline end_thread()
{
    atomic { ended++; assert(ended < MUTATORS + REQUESTERS || missing == 0) }
}

byte requesters_left = REQUESTERS;

active [MUTATORS] proctype mutator()
{
    byte seen, i, marks, from, gate;
    short count, settled;
    bool wanted, done, timed;
#ifdef JOIN
    atomic { OWN = OWN | JOINING; from = JOINS };
    is_over();
    if
    :: done -> goto waited
    :: else -> goto gate_wait
    fi;
#endif
running:
    if
    :: atomic { has(stopped, ME); assert(!has(stopped, ME)) }
    :: atomic { OWN != 0; SET_PLACE; from = POLLS }; goto park /* lull_safepoint_slow_at() */
#ifdef SIGNAL
    :: atomic { /* lull_mutator_interrupt() */
           has(signalled, ME) && has(OWN, ASKED) && has(OWN, SENDING | SENT);
           signalled = signalled & ~ME
       };
       atomic { is_signal_pending[_pid] = false; SET_PLACE; from = RETURNS };
       goto park
#endif
#ifdef NATIVE
    :: atomic { SET_PLACE; is_native[_pid] = true }; /* lull_native_enter_at() */
       if
       :: !has(OWN, ~DEAF)
       :: has(OWN, ~DEAF) ->
          do
          :: answer(0);
#ifndef NO_SETTLING
             settle();
#endif
             atomic {
                 wanted = false;
                 if
                 :: has(settled, ASKED | SENDING) -> settled = 0
                 :: else -> settled = 0; break
                 fi
             }
          od
       fi;
       BECOME_UNREACHABLE;
       if
       :: skip -> requesters_left == 0
       :: skip
       fi;
       /* lull_native_leave() */
       atomic { unreachable = unreachable & ~ME; is_native[_pid] = false };
       if
#ifdef NO_LOOK_ON_LEAVING
       :: goto running
#else
       :: !has(OWN, ~DEAF) -> goto running
       :: atomic { has(OWN, ~DEAF); from = RETURNS }; goto park
#endif
       fi
#endif
    :: goto vacate
    fi;
park:
    answer(PARKED);
    if
    :: atomic { wanted; wanted = false }
    :: !wanted -> goto waited
    fi;
    if
    :: stay_awake()
    :: skip
    fi;
gate_wait:
    do
    :: done -> break
    :: else -> sleep_at_gate()
    od;
#ifndef NO_PAYING_ON_LEAVING
    pay_wakeups();
#endif
waited:
#ifdef SIGNAL
    if
    :: from == POLLS ->
       settle();
       atomic { OWN = OWN & ~(settled & DEAF); settled = 0 }
    :: else
    fi;
#endif
    atomic { from = 0; done = false };
    goto running;
vacate:
    do
    :: settle();
       atomic {
           if
           :: !has(settled, SENDING) && OWN == settled ->
              OWN = VACANT;
              count = -has(settled, ASKED);
              settled = 0;
              break
           :: else -> settled = 0
           fi
       }
    od;
    BECOME_UNREACHABLE;
    if
    :: count != 0 -> add_missing()
    :: else
    fi;
    end_thread()
}

active [REQUESTERS] proctype requester()
{
    byte seen, i, marks, stops, upto, herald;
    short count;
    bool has_claimed, late;
    for (stops : 1 .. STOPS) {
        atomic { !turn; turn = true };
        if
        :: atomic { is_stopping = true; upto = MUTATORS }
#ifdef HANDSHAKE
        :: upto = 1
#endif
        fi;
        gather();
        atomic {
            if
            :: late
            :: !late && is_stopping -> stopped = (1 << MUTATORS) - 1
            :: !late && !is_stopping -> stopped = has(word[0], HELD)
            fi;
            has_claimed = false;
            late = false
        };
        release_all();
        atomic { turn = false; upto = 0 };
        send_herald()
    };
    requesters_left--;
    end_thread()
}

#ifdef SIGNAL
/* A handler that refuses changes only this, so it can stand for one at any step of the thread. */
active proctype handlers()
{
end:
    do
    :: atomic { has(signalled, 1); refuse(0) }
#if MUTATORS > 1
    :: atomic { has(signalled, 2); refuse(1) }
#endif
    od
}
#endif
