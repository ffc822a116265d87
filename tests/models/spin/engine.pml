/*
 * Several threads asleep on one engine: src/engine/watch.c, until.c, arm.c, pass.h and lock.c, over
 * eventcount.inc. Each inline has the name of its function. A lost wake-up is a deadlock.
 *
 * There is one source, and WAITERS threads in lull_progress_until(). The source is one of:
 *
 *     DEVICE      signals its descriptor once for each arming, and then only for a new event
 *     ARM_LAST    the same, but a poll disarms it and `arm` refuses while events wait
 *     NOTIFIED    whoever gives it an event calls lull_engine_notify() or _notify_one()
 *
 * Waiter n wants n + 1 of its EVENTS events to have been handled, or all. POSTER first has the
 * feeder take the source's lock and undo the arming. PASSER adds a thread that makes one pass.
 *
 * With SLOW each poll unlocks early, and the first event's handler returns only once the second,
 * which comes meanwhile, has been handled. So a watcher that runs it must hand the watch over.
 *
 * With TOKENS there are no events: each waiter wants a token, and each comes with one notify_one.
 * With ROOM as well it comes from another rank, which rings a doorbell if a goal's `prepare` asked.
 *
 *     passes: DEVICE WAITERS=2 EVENTS=1 POSTER
 *     passes: ARM_LAST WAITERS=2 EVENTS=1
 *     passes: DEVICE WAITERS=2 EVENTS=2 SLOW
 *     passes: TOKENS WAITERS=2
 *     passes: TOKENS ROOM WAITERS=2
 *     thorough: DEVICE WAITERS=2 EVENTS=2 POSTER
 *     thorough: DEVICE WAITERS=2 EVENTS=1 PASSER
 *     thorough: ARM_LAST WAITERS=2 EVENTS=2 POSTER
 *     thorough: ARM_LAST WAITERS=2 EVENTS=2 UNSERIALIZED
 *     thorough: ARM_LAST WAITERS=2 EVENTS=2 SLOW
 *     thorough: NOTIFIED WAITERS=2 EVENTS=2
 *     thorough: TOKENS WAITERS=3
 *     mutant: DEVICE WAITERS=1 EVENTS=1 NO_LOOK_AFTER_ARMING -> deadlock
 *     mutant: DEVICE WAITERS=1 EVENTS=1 POSTER NO_SECOND_TRY -> deadlock
 *     mutant: DEVICE WAITERS=2 EVENTS=2 SILENT_GIVE_UP -> deadlock
 *     mutant: DEVICE WAITERS=2 EVENTS=2 SLOW KEEPS_WATCH -> deadlock
 *     mutant: TOKENS WAITERS=2 NO_LOOK_AT_WORD -> deadlock
 *     mutant: TOKENS ROOM WAITERS=2 NO_COUNT_OF_WATCHES -> deadlock
 */
#include "eventcount.inc"

#define HELD 1
#define ASLEEP 2
#define WOKEN 4

#define UNWATCHED 0
#define ARMED 1
#define WANTED 2

#ifdef ARM_LAST
#define ARMS_LAST true
#else
#define ARMS_LAST false
#endif
#ifdef UNSERIALIZED
#define LOCKS false
#else
#define LOCKS true
#endif

/* The engine. */
byte watch;
byte watches_current; /* watches_ended */
Eventcount followers;

/* The source. */
bool locked;
byte source_watch;
bool fd_enabled;

/* The kernel: the bell is edge-triggered, and the source's descriptor one-shot. */
bool bell;
bool fd_readable;
bool fd_listens;

/* The device, and the waiters' conditions. */
bool armed;
byte waiting;
byte handled;
byte tokens;
bool asked;
bool stalled;

inline wake_watcher()
{
    atomic {
        watch = (watch != 0 -> watch | WOKEN : 0);
        seen = ((watch & ASLEEP) != 0)
    };
    if
    :: atomic { seen; seen = 0; bell = true }; /* ring() */
       watch = (watch == (HELD | WOKEN | ASLEEP) -> HELD | WOKEN : watch)
    :: !seen
    fi
}

inline wake_all()
{
    wake_sleepers(followers, false);
    wake_watcher()
}

inline give_up()
{
    watch = 0;
#ifndef SILENT_GIVE_UP
    wake_sleepers(followers, false)
#endif
}

inline notify_one()
{
#ifdef NOTIFIED
    wake_all();
    wake_watcher()
#else
    eventcount_has_sleepers(followers);
    if
    :: seen -> eventcount_wake_one(followers)
    :: else
    fi;
    if
    :: atomic { seen; seen = 0 }
    :: !seen -> wake_watcher()
    fi
#endif
}

#define TAKE atomic { !LOCKS || !locked; locked = LOCKS }
#define LOSE (LOCKS && locked)

/* Leaves its result in `seen`. */
inline source_give(held)
{
    locked = locked && !(held);
    seen = source_watch
}

inline disturb()
{
    seen = 0;
    if
    :: atomic { source_watch != UNWATCHED; source_watch = UNWATCHED }; wake_watcher()
    :: source_watch == UNWATCHED
    fi
}

/* The source's callback. It leaves `seen` at 1 if it refuses. */
inline arm()
{
    fd_readable = false;
    atomic { seen = (ARMS_LAST && waiting > 0); armed = armed || !seen }
}

inline serve_watcher()
{
    if
    :: source_watch == ARMED && !ARMS_LAST
#ifdef ARM_LAST
    :: source_watch == ARMED && !polled -> /* rearm(), or after MOST_REARMS the last choice */
       if
       :: LOSE
       :: TAKE;
          arm();
          if
          :: seen -> source_give(LOCKS); disturb()
          :: else ->
             source_give(LOCKS);
             if
             :: seen == WANTED -> disturb()
             :: atomic { seen != WANTED; seen = 0 }
             fi
          fi
       fi
#endif
    :: source_watch != ARMED || ARMS_LAST -> disturb()
    fi
}

inline finish()
{
    source_watch = UNWATCHED;
    watches_current = 0;
    give_up()
}

/* The source may or may not have `pending`. Its poll takes one event, and may unlock early. */
inline visit(looks_as_watcher)
{
#ifndef TOKENS
    if
    :: waiting == 0
    :: LOSE
    :: TAKE;
       atomic { armed = armed && !ARMS_LAST; polled = (waiting > 0); waiting = waiting - polled };
       if
       :: polled -> /* lull_source_unlock() */
          source_give(LOCKS);
          if
          :: seen == WANTED || (seen == ARMED && ARMS_LAST) -> disturb()
          :: else -> seen = 0
          fi;
#ifndef KEEPS_WATCH
          if
          :: looks_as_watcher -> left_watch = true; finish() /* lull_arm_leave_early() */
          :: else
          fi;
#endif
#ifdef SLOW
          if
          :: atomic { !stalled; stalled = true }; handled > 0
          :: stalled
          fi;
#endif
          handled++;
          source_give(false)
#ifdef SLOW
       :: !polled ->
#else
       :: handled = handled + polled;
#endif
          source_give(LOCKS)
       fi;
       if
       :: atomic { seen != UNWATCHED; seen = 0 }; serve_watcher()
       :: seen == UNWATCHED
       fi
    fi
#else
    skip
#endif
}

/* lull_watch_announce(). `polled` stays as the pass's result. */
inline pass_end()
{
    if
    :: polled ->
       if
       :: followers.count != 0 -> wake_all()
       :: followers.count == 0 ->
          if
          :: watch != 0 -> wake_all()
          :: else
          fi
       fi
    :: else
    fi
}

/* Sets `refused` if the watcher may nap at most, which is here not to sleep at all. */
inline arm_source()
{
    if
#ifdef NOTIFIED
    :: waiting == 0 -> goto arming_done
#endif
    :: TAKE
    :: LOSE -> /* take_or_be_woken() */
       source_watch = WANTED;
       if
#ifdef NO_SECOND_TRY
       :: goto arming_done
#else
       :: TAKE
       :: LOSE -> goto arming_done
#endif
       fi
    fi;
    source_watch = ARMED; /* arm_locked() */
#ifndef NOTIFIED
    arm();
    if
    :: atomic { seen; seen = 0; refused = true; source_watch = UNWATCHED }
    :: atomic { !seen; fd_listens = fd_listens || !fd_enabled; fd_enabled = true }
    fi;
#endif
    locked = locked && !LOCKS;
#ifndef NO_LOOK_AFTER_ARMING
    if
    :: !ARMS_LAST || refused -> visit(true)
    :: else
    fi;
#endif
arming_done:
    skip
}

inline keep_watch()
{
#ifndef TOKENS
    arm_source();
    pass_end();
#endif
    if
    :: atomic { !polled && !refused && (watch & WOKEN) == 0; watch = watch | ASLEEP }; /* settle */
       atomic { /* lull_arm_collect() */
           bell || (fd_readable && fd_listens);
           bell = false;
           fd_enabled = fd_enabled && !(fd_readable && fd_listens);
           fd_listens = fd_listens && !fd_readable
       }
    :: atomic { polled || refused || (watch & WOKEN) != 0; refused = false }
    fi;
    if /* lull_arm_finish() */
    :: atomic { left_watch; left_watch = false }
    :: !left_watch -> finish()
    fi
}

#ifdef TOKENS
#define IS_READY atomic { done = (tokens > 0); tokens = tokens - done }
#else
#define IS_READY done = (handled > _pid || handled == EVENTS)
#endif

inline follow_or_watch()
{
    eventcount_enter(followers);
    watches_current = watches_current | ME;
#ifdef ROOM
    asked = true;
#endif
    IS_READY;
    if
    :: atomic { !done && watch == 0; watch = HELD }; /* lull_watch_take() */
#ifndef NO_LOOK_AT_WORD
       outdated = !word_is(followers, seen);
#endif
       atomic {
#ifndef NO_COUNT_OF_WATCHES
           outdated = outdated || (watches_current & ME) == 0;
#endif
           watches_current = watches_current & ~ME
       };
       eventcount_leave(followers);
       if
       :: atomic { outdated; outdated = false }; give_up()
       :: !outdated -> keep_watch()
       fi
    :: atomic { done || watch != 0; watches_current = watches_current & ~ME };
       if
       :: !done && watch != 0 -> eventcount_sleep(followers, false) /* may_follow() */
       :: else
       fi;
       eventcount_leave(followers)
    fi
}

/* keep_waiting(), with a policy that may park after any pass that found nothing. */
active [WAITERS] proctype waiter()
{
    byte seen;
    bool done, polled, refused, outdated, left_watch;
    IS_READY;
    do
    :: done -> break
    :: else ->
       visit(false);
       pass_end();
       IS_READY;
       if
       :: !done && !polled ->
          if
          :: follow_or_watch()
          :: skip
          fi;
          if
          :: polled -> IS_READY; polled = false
          :: else
          fi
       :: else -> polled = false
       fi
    od
}

active proctype feeder()
{
    byte seen, count;
#ifdef POSTER
    atomic { !locked; locked = true }; /* lull_source_lock() */
    armed = false;
    source_give(true);
    if
    :: seen != UNWATCHED -> disturb()
    :: else
    fi;
#endif
#ifdef TOKENS
    for (count : 1 .. WAITERS) {
        tokens++;
#ifdef ROOM
        atomic { seen = asked; asked = false };
        atomic { bell = bell || seen; seen = 0 } /* edge-triggered, like the engine's own */
#else
        notify_one()
#endif
    }
#else
    for (count : 1 .. EVENTS) {
#ifdef SLOW
        count == 1 || stalled;
#endif
#ifdef NOTIFIED
        waiting++;
        if
        :: wake_all()
        :: notify_one()
        fi
#else
        atomic { waiting++; seen = armed; armed = false };
        atomic { fd_readable = fd_readable || seen; seen = 0 }
#endif
    }
#endif
}

#ifdef PASSER
active proctype passer()
{
    byte seen;
    bool polled, left_watch;
    visit(false);
    pass_end()
}
#endif
