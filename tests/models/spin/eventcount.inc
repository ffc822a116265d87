/*
 * A model of src/wait/eventcount.h and eventcount.c, and of the futex under them. Each inline is
 * named after the function that it models. A process that uses them must declare `byte seen`.
 *
 * This model and those that include it make two simplifications, neither of which loses any
 * behaviour. A loop that retries a compare-and-swap is one step, because its failures change
 * nothing. A counter that is only compared with an earlier reading is represented as the set of
 * processes whose reading is still current, which keeps the state space finite.
 */
#define ME (1 << _pid)
#define EVENTCOUNT_ARMED 1
#define WAKING 2

typedef Eventcount {
    byte bits; /* the word's ARMED and WAKING bits */
    byte current; /* the word's counter, as the set of processes with a current reading */
    byte count;
    byte queued /* the set of processes that are asleep in the kernel */
}

#define word_is(s, expected) ((s.current & ME) != 0 && s.bits == (expected))

#ifndef SIGNALS
#define SIGNALS 0
#endif
byte signals = SIGNALS;

/* Leaves the ticket in `seen`. */
inline eventcount_enter(s)
{
    s.count++;
    atomic { s.bits = s.bits | EVENTCOUNT_ARMED; s.current = s.current | ME; seen = s.bits }
}

/*
 * Whether a timeout or a signal will end a sleep is decided when it starts. If that could happen at
 * any time, a lost wake-up would not show as a deadlock.
 */
inline eventcount_sleep(s, timed)
{
    if
    :: atomic { !timed; s.queued = s.queued | (word_is(s, seen) -> ME : 0) };
       (s.queued & ME) == 0
    :: atomic {
           timed || signals > 0;
           signals = signals - (timed -> 0 : 1);
           s.queued = s.queued | (word_is(s, seen) -> ME : 0)
       };
       s.queued = s.queued & ~ME
    fi
}

inline eventcount_leave(s)
{
    atomic { s.count--; s.current = s.current & ~ME; seen = 0 }
}

/* Leaves its result in `seen`. */
inline eventcount_has_sleepers(s)
{
    if
    :: s.count == 0
    :: s.count != 0 -> seen = (s.bits != 0)
    fi
}

#ifdef NO_WAKING_BIT
#define WHILE_WAKING 0
#else
#define WHILE_WAKING WAKING
#endif

/* If `may_die` is set, the waker may be killed before its system call. */
inline eventcount_wake_all(s, may_die)
{
    if
    :: s.bits == 0
    :: atomic { s.bits != 0; s.bits = WHILE_WAKING; s.current = ME };
       if
       :: may_die
       :: s.queued = 0;
          atomic {
              s.bits = (word_is(s, WHILE_WAKING) -> 0 : s.bits);
              s.current = s.current & ~ME
          }
       fi
    fi
}

inline wake_sleepers(s, may_die)
{
    if
    :: s.count == 0
    /* The load in lull_eventcount_has_sleepers() acts as one more failed compare-and-swap. */
    :: s.count != 0 -> eventcount_wake_all(s, may_die)
    fi
}

/* Leaves its result in `seen`. */
inline eventcount_wake_one(s)
{
#ifndef WAKE_ONE_KEEPS_WORD
    s.current = 0;
#endif
    atomic {
        seen = (s.queued != 0);
        if
        :: s.queued & 1 -> s.queued = s.queued & ~1
        :: s.queued & 2 -> s.queued = s.queued & ~2
        :: s.queued & 4 -> s.queued = s.queued & ~4
        :: else -> assert(s.queued == 0)
        fi
    }
}

/*
 * `poll` sets `done`, and may consume what it finds. The policy may spin or sleep at any step. The
 * deadline of a `timed` wait may pass at any step, and `done` is then false.
 */
#define eventcount_wait(s, poll, timed)                                                            \
    poll;                                                                                          \
    do                                                                                             \
    :: done -> break                                                                               \
    :: !done && timed -> break                                                                     \
    :: !done -> poll                                                                               \
    :: !done ->                                                                                    \
       eventcount_enter(s);                                                                        \
       RECHECK(poll);                                                                              \
       if                                                                                          \
       :: done                                                                                     \
       :: else -> eventcount_sleep(s, timed)                                                       \
       fi;                                                                                         \
       eventcount_leave(s);                                                                        \
       if                                                                                          \
       :: done                                                                                     \
       :: else -> poll                                                                             \
       fi                                                                                          \
    od

#ifdef NO_RECHECK
#define RECHECK(poll) skip
#else
#define RECHECK(poll) poll
#endif
