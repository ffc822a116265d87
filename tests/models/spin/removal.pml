/*
 * Removing a source while passes run: src/engine/seat.h, seat.c and source.c.
 *
 * THREADS threads make PASSES passes each, over the doomed source and then another. With INSIDE,
 * any of the doomed source's callbacks may remove it, or else one of the other's. Without, a
 * further thread removes it. What runs under the engine's mutex and reads no hazard pointer is one
 * step, unless a pass can see it half done.
 *
 * No callback runs during or after `release`, which runs once and before the last pass ends; the
 * source's memory is freed once, and not touched afterwards.
 *
 *     passes: THREADS=2 PASSES=2
 *     passes: THREADS=2 PASSES=2 INSIDE
 *     thorough: THREADS=3 PASSES=2
 *     thorough: THREADS=3 PASSES=2 INSIDE
 *     mutant: THREADS=2 PASSES=1 BARS_FIRST -> releases
 *     mutant: THREADS=2 PASSES=1 INSIDE NO_REAP_ON_CLOSE -> releases
 */
#define NONE 0
#define DOOMED 1
#define OTHER 2

#ifdef INSIDE
#define PROCESSES THREADS
#else
#define PROCESSES (THREADS + 1)
#endif

bool mutex;
byte stamp = 1;
bool barred;
bool listed = true;
bool retired;
byte references = 1;
byte using[THREADS];
bool lists[THREADS]; /* the seat's copy has the source */

byte removers; /* the source whose callbacks remove the doomed one */

/* For the assertions alone. */
byte releases;
byte finished;

#define lock atomic { !mutex; mutex = true }

inline release()
{
    atomic { assert(references > 0 && releases == 0); releases++ };
    atomic { !mutex; references-- }
}

/* Leaves `seat` at THREADS if it is. */
inline is_unused()
{
    seat = 0;
    do
    :: atomic { seat < THREADS && using[seat] != DOOMED; seat++ }
    :: seat == THREADS || using[seat] == DOOMED -> break
    od
}

inline reap()
{
    lock;
    if
    :: retired -> is_unused()
    :: else
    fi;
    if
    :: atomic { seat == THREADS; seat = 0; retired = false; mutex = false }; release()
    :: atomic { seat != THREADS; seat = 0; mutex = false }
    fi
}

inline remove(in_callback)
{
    if /* unlink_source() */
    :: atomic { !mutex && barred; assert(references > 0) }
    :: atomic { !mutex && !barred; mutex = true; barred = true };
       atomic { listed = false; stamp++; mutex = false };
       if
       :: in_callback ->
          atomic { !mutex; retired = true };
          reap()
       :: else ->
          do
          :: is_unused();
             if
             :: seat == THREADS -> break
             /* Polling goes round until then. Blocking instead makes an endless poll a deadlock. */
             :: else -> using[seat] != DOOMED
             fi
          od;
          release()
       fi
    fi
}

inline finish()
{
    atomic {
        finished++;
        if
        :: finished == PROCESSES ->
           assert(releases == barred);
           /* lull_seats_free() drops the rest. */
           for (seat : 0 .. THREADS - 1) {
               references = references - lists[seat]
           };
           assert(references == 1 - barred)
        :: else
        fi
    }
}

active [THREADS] proctype poller()
{
    byte pass, seat, own_stamp;
    bool allowed;
    for (pass : 1 .. PASSES) {
        if
        :: stamp != own_stamp ->
           atomic { /* lull_seat_refresh() */
               !mutex;
               references = references - lists[_pid] + listed;
               lists[_pid] = listed;
               own_stamp = stamp
           }
        :: else
        fi;
        if
        :: lists[_pid] -> /* lull_seat_use() */
#ifdef BARS_FIRST
           atomic { assert(references > 0); allowed = !barred };
           using[_pid] = DOOMED;
#else
           using[_pid] = DOOMED;
           atomic { assert(references > 0); allowed = !barred };
#endif
           if
           :: atomic { allowed; allowed = false };
#ifdef INSIDE
              if
              :: atomic { removers != OTHER; removers = DOOMED }; remove(true)
              :: skip
              fi;
#endif
              assert(releases == 0) /* as the callback ends */
           :: !allowed
           fi
        :: else
        fi;
        if
        :: using[_pid] = OTHER;
#ifdef INSIDE
           if
           :: atomic { removers == NONE; removers = OTHER }; remove(true)
           :: skip
           fi
#endif
        :: skip
        fi;
        using[_pid] = NONE; /* lull_seat_close() */
#ifndef NO_REAP_ON_CLOSE
        if
        :: stamp != own_stamp -> reap()
        :: else
        fi
#endif
    };
    finish()
}

#ifndef INSIDE
active proctype remover()
{
    byte seat;
    remove(false);
    finish()
}
#endif
