/*
 * src/wait/eventcount.h and eventcount.c, with the futex under them. Each inline has the name of its
 * function. A process that uses them declares `byte seen`.
 *
 * Two shortcuts, here and in the models, lose no behaviour. A loop that retries a compare-and-swap
 * is one step, since its failures change nothing. A count that is only compared with an earlier
 * reading is the set of processes whose reading is still current, which keeps the states finite.
 */
#define ME (1 << _pid)
#define FLAG 1
#define WAKING 2

typedef Eventcount {
    byte bits;    /* of the word */
    byte current; /* the rest of the word */
    byte count;
    byte queued   /* in the kernel */
}

#define word_is(s, expected) ((s.current & ME) != 0 && s.bits == (expected))

#ifndef SIGNALS
#define SIGNALS 0
#endif
byte signals = SIGNALS;

/* The ticket is `seen`. */
inline eventcount_enter(s)
{
    s.count++;
    atomic { s.bits = s.bits | FLAG; s.current = s.current | ME; seen = s.bits }
}

/*
 * Whether a sleep will be cut short is decided as it starts. Were that always possible, a lost
 * wake-up would not be a deadlock.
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

/* A `mortal` waker may be killed before its system call. */
inline eventcount_wake_all(s, mortal)
{
    if
    :: s.bits == 0
    :: atomic { s.bits != 0; s.bits = WHILE_WAKING; s.current = ME };
       if
       :: mortal
       :: s.queued = 0;
          atomic {
              s.bits = (word_is(s, WHILE_WAKING) -> 0 : s.bits);
              s.current = s.current & ~ME
          }
       fi
    fi
}

inline wake_sleepers(s, mortal)
{
    if
    :: s.count == 0
    /* The load of the word in lull_eventcount_has_sleepers() is one more failed try. */
    :: s.count != 0 -> eventcount_wake_all(s, mortal)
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
 * `look` sets `done`, and may take what it finds. The policy may spin or park as it likes, and the
 * deadline of a `timed` wait may pass at any step; `done` is then false.
 */
#define eventcount_wait(s, look, timed)                                                              \
    look;                                                                                          \
    do                                                                                             \
    :: done -> break                                                                               \
    :: !done && timed -> break                                                                     \
    :: !done -> look                                                                               \
    :: !done ->                                                                                    \
       eventcount_enter(s);                                                                          \
       LAST_LOOK(look);                                                                            \
       if                                                                                          \
       :: done                                                                                     \
       :: else -> eventcount_sleep(s, timed)                                                         \
       fi;                                                                                         \
       eventcount_leave(s);                                                                          \
       if                                                                                          \
       :: done                                                                                     \
       :: else -> look                                                                             \
       fi                                                                                          \
    od

#ifdef NO_LAST_LOOK
#define LAST_LOOK(look) skip
#else
#define LAST_LOOK(look) look
#endif
