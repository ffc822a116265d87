/*
 * Worlds that share threads: compose.c and request.c of src/safepoint. Each inline is named after
 * its C function. safepoint.pml checks how one world counts acknowledgements and wakes threads, so
 * here a thread waits for a condition directly.
 *
 * MUTATORS threads belong to all of the WORLDS. Each polls them in any order, and then detaches.
 * Each world has one requester, which makes STOPS stops. Further macros add:
 *
 *     ALLOWS      a world may count a thread as stopped while another world blocks it
 *     ATTACHED    the requesters belong to all worlds too, and are in no native region
 *     NESTED      the first requester also stops the second world, during each stop of its own.
 *                 Every world allows every place, and the other requesters do nothing
 *
 * The model checks that no thread runs while any of its worlds is stopped, and that there is no
 * deadlock. It does not check that two requesters stop withdrawing for each other, which rests on
 * their random patience.
 *
 *     passes: WORLDS=2 MUTATORS=2 STOPS=1
 *     passes: WORLDS=2 MUTATORS=1 STOPS=2 ALLOWS
 *     passes: WORLDS=2 MUTATORS=0 STOPS=2 ALLOWS ATTACHED
 *     passes: WORLDS=2 MUTATORS=2 STOPS=1 NESTED
 *     thorough: WORLDS=2 MUTATORS=2 STOPS=1 ALLOWS
 *     thorough: WORLDS=2 MUTATORS=1 STOPS=1 ALLOWS ATTACHED
 *     thorough: WORLDS=3 MUTATORS=0 STOPS=1 ATTACHED
 *     mutant: WORLDS=2 MUTATORS=2 STOPS=1 NO_WITHDRAWAL -> deadlock
 *     mutant: WORLDS=2 MUTATORS=0 STOPS=1 ATTACHED NO_REQUESTER_HOLD -> deadlock
 *     mutant: WORLDS=2 MUTATORS=1 STOPS=1 ALLOWS NO_CHECK_ON_LEAVING -> stopped
 */
#ifdef ATTACHED
#define THREADS (WORLDS + MUTATORS)
#else
#define THREADS MUTATORS
#endif

/* Each of these has a bit for each thread. */
byte attached = (1 << THREADS) - 1;
byte armed[WORLDS];
byte acknowledged[WORLDS]; /* the word is STOPPED */
byte native[WORLDS];
byte held[WORLDS];
byte awaited[WORLDS]; /* the hold that a withdrawn requester waits for, until it ends */

byte stopped; /* a bit for each world whose stop is complete; for the assertions alone */

#define ME (1 << _pid)
#define has(bits, mask) (((bits) & (mask)) != 0)
#define must_stop(w) has(armed[w] | acknowledged[w], ME)

/* Makes the threads STOPPED in world `w`, if they are ARMED. */
#define ACKNOWLEDGE(w, threads)                                                                    \
    acknowledged[w] = acknowledged[w] | armed[w] & (threads);                                      \
    armed[w] = armed[w] & ~(threads)

inline implicit_enter(w)
{
    atomic { implicit = implicit | 1 << w; native[w] = native[w] | ME };
    atomic { ACKNOWLEDGE(w, ME) }
}

inline holds_begin(w)
{
    do
    :: atomic {
           i < WORLDS;
           held[i] = held[i] | (i != w && !has(native[i], ME) -> ME & attached : 0);
           i++
       }
    :: atomic { i == WORLDS; i = 0; break }
    od
}

inline holds_end()
{
    do
    :: atomic { i < WORLDS; held[i] = held[i] & ~ME; awaited[i] = awaited[i] & ~ME; i++ }
    :: atomic { i == WORLDS; i = 0; break }
    od
}

inline compose_stop(w)
{
    atomic { ACKNOWLEDGE(w, ME) };
#if defined(ALLOWS) || defined(NESTED)
    do
    :: i < WORLDS && i != w && !has(implicit, 1 << i) -> implicit_enter(i); i++
#ifdef NESTED
    :: atomic { i < WORLDS && (i == w || has(implicit, 1 << i)); i++ }
#else
    :: atomic { i < WORLDS; i++ }
#endif
    :: atomic { i == WORLDS; i = 0; break }
    od;
#endif
    holds_begin(w);
    !has(acknowledged[w], ME);
    holds_end()
}

inline implicit_leave()
{
    do
    :: atomic { implicit == 0; next = 0; break }
    :: atomic {
           implicit != 0;
           next = (has(implicit, 1) -> 0 : (has(implicit, 2) -> 1 : 2));
           native[next] = native[next] & ~ME
       };
#ifndef NO_CHECK_ON_LEAVING
       if
       :: must_stop(next) -> compose_stop(next)
       :: else
       fi;
#endif
       implicit = implicit & ~(1 << next)
    od
}

/* Runs and polls for as long as it likes, and then detaches. */
inline mutate()
{
    do
    :: atomic { stopped != 0; assert(stopped == 0) }
    :: atomic {
           if
           :: must_stop(0) -> next = 0
           :: must_stop(1) -> next = 1
#if WORLDS > 2
           :: must_stop(2) -> next = 2
#endif
           fi
       };
       compose_stop(next);
       implicit_leave()
    :: break
    od;
    atomic {
        attached = attached & ~ME;
        for (i : 0 .. WORLDS - 1) {
            armed[i] = armed[i] & ~ME
        };
        i = 0
    }
}

inline request_begin(w)
{
    do
    :: armed[w] = attached & ~ME;
#ifndef NO_REQUESTER_HOLD
       holds_begin(w);
#endif
       do
       :: atomic { has(armed[w], native[w]); ACKNOWLEDGE(w, native[w]) } /* claim_all() */
       :: atomic { armed[w] == 0; stopped = stopped | 1 << w; break }
#ifndef NO_WITHDRAWAL
       :: atomic { /* find_conflict() takes the first */
              has(armed[w], held[w]);
              awaited[w] = (armed[w] & held[w]) & -(armed[w] & held[w]);
              break
          }
#endif
       od;
       holds_end();
       if
       :: has(stopped, 1 << w) -> break
       :: else -> /* attempt() withdraws, and await_conflict() follows */
          atomic { armed[w] = 0; acknowledged[w] = 0 };
#ifdef ATTACHED
          for (i : 0 .. WORLDS - 1) {
              implicit_enter(i)
          };
          i = 0;
#endif
          awaited[w] == 0;
          implicit_leave()
       fi
    od
}

inline request_end(w)
{
    atomic { stopped = stopped & ~(1 << w); acknowledged[w] = 0 }
}

#if MUTATORS > 0
active [MUTATORS] proctype mutator()
{
    byte i, next, implicit;
    mutate()
}
#endif

#ifdef NESTED
active proctype requester()
#else
active [WORLDS] proctype requester()
#endif
{
    byte i, next, implicit, stops, world = _pid - MUTATORS;
    for (stops : 1 .. STOPS) {
        request_begin(world);
#ifdef ATTACHED
        assert(stopped == 1 << world);
#endif
#ifdef NESTED
        request_begin(1);
        request_end(1);
#endif
        request_end(world)
    };
#ifdef ATTACHED
    mutate()
#endif
}
