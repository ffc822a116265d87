/* The part of safepoint.pml that a requester or its deputy runs: gather.c, stop.c and gate.c. */

/* Leaves `count` at 0. */
inline add_missing()
{
    if
    :: atomic { missing + count > 0; missing = missing + count; count = 0 }
    :: atomic { missing + count <= 0; missing = missing + count; count = 0 };
       wake_sleepers(requester_sleep, false)
    fi
}

inline gates_owe()
{
    do
    :: atomic { i < GATES && gates[i].count == 0; i++ }
    :: i < GATES && gates[i].count != 0 ->
       atomic { marks = marks | (gates[i].bits != 0 -> 1 << i : 0); i++ }
    :: atomic { i == GATES; i = 0; owed_gates = owed_gates | marks; break }
    od
}

inline send_herald()
{
    do
    :: marks == 0 -> break
    :: atomic {
           marks != 0;
           if
           :: has(marks, 1) -> i = 0
           :: has(marks, 2) -> i = 1
           fi
       };
       eventcount_wake_one(gates[i]);
       atomic { marks = (seen -> 0 : marks & ~(1 << i)); seen = 0; i = 0 }
    od
}

/* These three are for the first `upto` mutators. */
inline ask_all(upto, admits_joiners)
{
    do
    :: atomic {
           i < upto;
           if
           :: admits_joiners && has(word[i], JOINING) -> word[i] = ASKED; count++; marks = 1
           :: else ->
              if
              :: has(word[i], ASKED | HELD | VACANT)
              /* It is carried, or it has been too often. */
              :: (word[i] & (ASKED | HELD | PARKED)) == PARKED -> word[i] = word[i] | HELD
              :: !has(word[i], ASKED | HELD | VACANT) -> word[i] = word[i] | ASKED; count++
              fi
           fi;
           i++
       }
    :: atomic { i == upto; i = 0; break }
    od;
    add_missing();
#ifdef JOIN
    if
    :: atomic { marks != 0; marks = 0 }; gates_owe(); send_herald()
    :: marks == 0
    fi
#endif
}

inline claim_all(upto)
{
#ifdef NATIVE
    do
    :: atomic { i < upto && !has(word[i], ASKED); i++ }
    :: i < upto && has(word[i], ASKED) ->
       if
       :: atomic { !is_native[i]; i++ }
       :: is_native[i] ->
          atomic {
              count = count - has(word[i], ASKED);
              word[i] = (has(word[i], ASKED) -> word[i] & ~ASKED | HELD : word[i]);
              i++
          }
       fi
    :: atomic { i == upto; i = 0; break }
    od;
#endif
    add_missing()
}

#define may_signal(also) ((word[i] & (ASKED | PARKED | SENDING | (also))) == (ASKED | (also)))

inline signal_all(upto, also)
{
    do
    :: atomic { i < upto && is_signal_pending[i]; i++ }
    :: i < upto && !is_signal_pending[i] ->
       if
       :: atomic { !may_signal(also); i++ }
       :: atomic { may_signal(also); word[i] = word[i] | SENDING };
          if
          :: is_signal_pending[i]
          :: atomic { !is_signal_pending[i]; is_signal_pending[i] = true };
             atomic { signalled = signalled | 1 << i; assert(!has(signalled, unreachable)) }
          fi;
          atomic { word[i] = word[i] & ~SENDING | SENT | DEAF; i++ }
       fi
    :: atomic { i == upto; i = 0; break }
    od
}

inline gather_help()
{
    if
    :: help != OPEN
    :: atomic { help == OPEN; help = BUSY };
       ask_all(MUTATORS, true);
       claim_all(MUTATORS);
#ifdef SIGNAL
       if
       :: signal_all(MUTATORS, 0)
       :: skip
       fi;
#endif
       help = OPEN
    fi
}

#if defined(SIGNAL) || defined(TIMEOUT)
#define SLEEP_IS_TIMED true
#else
#define SLEEP_IS_TIMED false
#endif

inline claim_once()
{
    if
    :: atomic { !has_claimed; has_claimed = true }; claim_all(upto)
    :: has_claimed
    fi
}

inline await_answers()
{
    do
    :: missing <= 0 -> break
    :: missing > 0 ->
       claim_once();
       if
#ifdef TIMEOUT
       :: late = true; break
#endif
#ifdef SIGNAL
       :: signal_all(upto, 0)
#endif
       :: eventcount_enter(requester_sleep);
          if
          :: missing <= 0
          :: else -> eventcount_sleep(requester_sleep, SLEEP_IS_TIMED)
          fi;
          eventcount_leave(requester_sleep)
       fi
    od
}

/* Leaves `late` set if the deadline passed with a thread still asked. */
inline gather()
{
    atomic { deputy = 0; help = (is_stopping -> OPEN : CLOSED) };
    ask_all(upto, is_stopping);
#ifdef SIGNAL
    if /* begin(); any choice of when to claim must do */
    :: claim_once(); signal_all(upto, DEAF)
    :: signal_all(upto, DEAF | SENT)
    :: skip
    fi;
#endif
    do
    :: await_answers();
#ifndef NO_DISMISSAL
       atomic { help != BUSY; help = CLOSED }; /* dismiss_deputy() */
#endif
       if
       :: atomic { missing <= 0; late = false; break }
       :: atomic { missing > 0 && late; late = false }; /* lull_late_note() */
          do
          :: atomic { i < upto; late = late || has(word[i], ASKED); i++ }
          :: atomic { i == upto; i = 0; break }
          od;
          break
       :: missing > 0 && !late -> help = (is_stopping -> OPEN : CLOSED)
       fi
    od
}

#define is_awake(bits) (((bits) & (HELD | AWAKE)) == (HELD | AWAKE))
#define RELEASE(at) word[at] = word[at] & ~(ASKED | HELD)

/*
 * Leaves the gates that need a herald in `marks`. `herald` is 1 if some were awake, 2 once one of
 * them has been released awake and suits, and 3 once one has dozed.
 */
inline release_all()
{
    atomic { stopped = 0; is_stopping = false };
    do
    :: atomic { i < upto && is_awake(word[i]); i++; herald = 1 }
    :: atomic {
           i < upto && !is_awake(word[i]);
           count = count + has(word[i], ASKED);
           RELEASE(i);
           i++
       }
    :: atomic { i == upto; i = 0; missing = missing - count; count = 0; break }
    od;
    gates_owe();
    do
    :: atomic {
           herald != 0 && i < upto;
           if
           :: is_awake(word[i]) && herald == 1 -> herald = 2
           :: has(word[i], HELD) && !has(word[i], AWAKE) -> herald = 3
           :: is_awake(word[i]) || !has(word[i], HELD)
           fi;
           RELEASE(i);
           i++
       }
    :: atomic { herald == 0 || i == upto; i = 0; break }
    od;
    if
    :: atomic { herald < 3; marks = (herald == 2 -> 0 : marks); herald = 0 }
    :: atomic { herald == 3; herald = 0 };
#ifndef GATES_READ_ONCE
       marks = 0;
       gates_owe()
#endif
    fi
}
