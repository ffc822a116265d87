/*
 * Several threads asleep on one engine. This models leader.c, until.c, arm.c, pass.h and
 * source_lock.c in src/engine, on top of eventcount.inc. Each inline is named after the function
 * that it stands for. A lost wake-up shows as a deadlock.
 *
 * There is one source, and WAITERS threads are in lull_progress_until(). The source is one of:
 *
 *     DEVICE      signals its descriptor once for each arming, and then only for a new event
 *     ARM_LAST    the same, but a poll disarms it, and `arm` refuses while events are waiting
 *     NOTIFIED    the producer calls lull_engine_notify() or _notify_one() after each event
 *
 * The producer makes EVENTS events. Waiter n waits until n + 1 of them have been handled, or all of
 * them if there are fewer. With POSTER, the producer first takes the source's lock and undoes the
 * arming. POLLER adds a thread that makes one pass.
 *
 * With SLOW, each poll unlocks early, and the first event's handler does not return until a second
 * event has been handled. A leader that runs that handler must therefore resign first.
 *
 * With TOKENS there are no events. Each waiter waits for a token, and each token comes with one
 * notify_one. With DOORBELL as well, the tokens come from another rank, which writes a doorbell if
 * the wait's `prepare` operation has requested a wake-up.
 *
 *     passes: DEVICE WAITERS=2 EVENTS=1 POSTER
 *     passes: ARM_LAST WAITERS=2 EVENTS=1
 *     passes: DEVICE WAITERS=2 EVENTS=2 SLOW
 *     passes: TOKENS WAITERS=2
 *     passes: TOKENS DOORBELL WAITERS=2
 *     thorough: DEVICE WAITERS=2 EVENTS=2 POSTER
 *     thorough: DEVICE WAITERS=2 EVENTS=1 POLLER
 *     thorough: ARM_LAST WAITERS=2 EVENTS=2 POSTER
 *     thorough: ARM_LAST WAITERS=2 EVENTS=2 UNSERIALIZED
 *     thorough: ARM_LAST WAITERS=2 EVENTS=2 SLOW
 *     thorough: NOTIFIED WAITERS=2 EVENTS=2
 *     thorough: TOKENS WAITERS=3
 *     mutant: DEVICE WAITERS=1 EVENTS=1 NO_POLL_AFTER_ARMING -> deadlock
 *     mutant: DEVICE WAITERS=1 EVENTS=1 POSTER NO_SECOND_TRY -> deadlock
 *     mutant: DEVICE WAITERS=2 EVENTS=2 RESIGNS_WITHOUT_WAKING -> deadlock
 *     mutant: DEVICE WAITERS=2 EVENTS=2 SLOW NO_EARLY_RESIGNATION -> deadlock
 *     mutant: TOKENS WAITERS=2 NO_TICKET_CHECK -> deadlock
 *     mutant: TOKENS DOORBELL WAITERS=2 NO_EPOCH_CHECK -> deadlock
 */
#include "eventcount.inc"

#define PRESENT 1
#define ASLEEP 2
#define WOKEN 4

#define UNARMED 0
#define ARMED 1
#define LOCK_WANTED 2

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
byte leader;
byte epoch_is_current; /* leader_epoch: a bit for each waiter, set while its reading is current */
Eventcount followers;

/* The source. */
bool locked;
byte arm_state;
bool fd_enabled;

/* The kernel: the doorbell is edge-triggered, and the source's descriptor one-shot. */
bool doorbell;
bool fd_readable;
bool epoll_reports_fd;

/* The device, and the waiters' conditions. */
bool armed;
byte waiting;
byte handled;
byte tokens;
bool wake_requested;
bool stalled;

inline leader_wake()
{
    atomic {
        leader = (leader != 0 -> leader | WOKEN : 0);
        seen = ((leader & ASLEEP) != 0)
    };
    if
    :: atomic { seen; seen = 0; doorbell = true }; /* write_doorbell() */
       leader = (leader == (PRESENT | WOKEN | ASLEEP) -> PRESENT | WOKEN : leader)
    :: !seen
    fi
}

inline leader_wake_all()
{
    wake_sleepers(followers, false);
    leader_wake()
}

inline leader_resign()
{
    leader = 0;
#ifndef RESIGNS_WITHOUT_WAKING
    wake_sleepers(followers, false)
#endif
}

inline notify_one()
{
#ifdef NOTIFIED
    leader_wake_all();
    leader_wake()
#else
    eventcount_has_sleepers(followers);
    if
    :: seen -> eventcount_wake_one(followers)
    :: else
    fi;
    if
    :: atomic { seen; seen = 0 }
    :: !seen -> leader_wake()
    fi
#endif
}

#define LOCK_SUCCEEDS atomic { !LOCKS || !locked; locked = LOCKS }
#define LOCK_FAILS (LOCKS && locked)

/* Leaves the source's arm_state in `seen`. */
inline source_lock_drop(held)
{
    locked = locked && !(held);
    seen = arm_state
}

inline request_rearm()
{
    seen = 0;
    if
    :: atomic { arm_state != UNARMED; arm_state = UNARMED }; leader_wake()
    :: arm_state == UNARMED
    fi
}

/* The source's callback. It leaves `seen` at 1 if it refuses. */
inline arm()
{
    fd_readable = false;
    atomic { seen = (ARMS_LAST && waiting > 0); armed = armed || !seen }
}

inline restore_arming()
{
    if
    :: arm_state == ARMED && !ARMS_LAST
#ifdef ARM_LAST
    :: arm_state == ARMED && !polled -> /* rearm(), or the last option after MAX_REARMS */
       if
       :: LOCK_FAILS
       :: LOCK_SUCCEEDS;
          arm();
          if
          :: seen -> source_lock_drop(LOCKS); request_rearm()
          :: else ->
             source_lock_drop(LOCKS);
             if
             :: seen == LOCK_WANTED -> request_rearm()
             :: atomic { seen != LOCK_WANTED; seen = 0 }
             fi
          fi
       fi
#endif
    :: arm_state != ARMED || ARMS_LAST -> request_rearm()
    fi
}

inline leader_finish()
{
    arm_state = UNARMED;
    epoch_is_current = 0;
    leader_resign()
}

/* The source may or may not have `pending`. Its poll takes one event, and may unlock early. */
inline visit(is_final_poll)
{
#ifndef TOKENS
    if
    :: waiting == 0
    :: LOCK_FAILS
    :: LOCK_SUCCEEDS;
       atomic { armed = armed && !ARMS_LAST; polled = (waiting > 0); waiting = waiting - polled };
       if
       :: polled -> /* lull_source_unlock() */
          source_lock_drop(LOCKS);
          if
          :: seen == LOCK_WANTED || (seen == ARMED && ARMS_LAST) -> request_rearm()
          :: else -> seen = 0
          fi;
#ifndef NO_EARLY_RESIGNATION
          if
          :: is_final_poll -> resigned_early = true; leader_finish() /* the leader resigns early */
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
          source_lock_drop(false)
#ifdef SLOW
       :: !polled ->
#else
       :: handled = handled + polled;
#endif
          source_lock_drop(LOCKS)
       fi;
       if
       :: atomic { seen != UNARMED; seen = 0 }; restore_arming()
       :: seen == UNARMED
       fi
    fi
#else
    skip
#endif
}

/* lull_leader_wake_after_events(). `polled` stays as the pass's result. */
inline pass_end()
{
    if
    :: polled ->
       if
       :: followers.count != 0 -> leader_wake_all()
       :: followers.count == 0 ->
          if
          :: leader != 0 -> leader_wake_all()
          :: else
          fi
       fi
    :: else
    fi
}

/* Sets `refused` if the leader may make only a timed sleep, which is modelled as no sleep. */
inline arm_source()
{
    if
#ifdef NOTIFIED
    :: waiting == 0 -> goto arming_done
#endif
    :: LOCK_SUCCEEDS
    :: LOCK_FAILS -> /* lock_or_request_wake() */
       arm_state = LOCK_WANTED;
       if
#ifdef NO_SECOND_TRY
       :: goto arming_done
#else
       :: LOCK_SUCCEEDS
       :: LOCK_FAILS -> goto arming_done
#endif
       fi
    fi;
    arm_state = ARMED; /* arm_locked() */
#ifndef NOTIFIED
    arm();
    if
    :: atomic { seen; seen = 0; refused = true; arm_state = UNARMED }
    :: atomic { !seen; epoll_reports_fd = epoll_reports_fd || !fd_enabled; fd_enabled = true }
    fi;
#endif
    locked = locked && !LOCKS;
#ifndef NO_POLL_AFTER_ARMING
    if
    :: !ARMS_LAST || refused -> visit(true)
    :: else
    fi;
#endif
arming_done:
    skip
}

inline lead()
{
#ifndef TOKENS
    arm_source();
    pass_end();
#endif
    if
    /* lull_leader_commit_sleep() */
    :: atomic { !polled && !refused && (leader & WOKEN) == 0; leader = leader | ASLEEP };
       atomic { /* lull_arm_collect_signals() */
           doorbell || (fd_readable && epoll_reports_fd);
           doorbell = false;
           fd_enabled = fd_enabled && !(fd_readable && epoll_reports_fd);
           epoll_reports_fd = epoll_reports_fd && !fd_readable
       }
    :: atomic { polled || refused || (leader & WOKEN) != 0; refused = false }
    fi;
    if /* lull_leader_finish() */
    :: atomic { resigned_early; resigned_early = false }
    :: !resigned_early -> leader_finish()
    fi
}

#ifdef TOKENS
#define IS_READY atomic { done = (tokens > 0); tokens = tokens - done }
#else
#define IS_READY done = (handled > _pid || handled == EVENTS)
#endif

inline lead_or_follow()
{
    eventcount_enter(followers);
    epoch_is_current = epoch_is_current | ME;
#ifdef DOORBELL
    wake_requested = true;
#endif
    IS_READY;
    if
    :: atomic { !done && leader == 0; leader = PRESENT }; /* lull_leader_try_acquire() */
#ifndef NO_TICKET_CHECK
       is_stale = !word_is(followers, seen);
#endif
       atomic {
#ifndef NO_EPOCH_CHECK
           is_stale = is_stale || (epoch_is_current & ME) == 0;
#endif
           epoch_is_current = epoch_is_current & ~ME
       };
       eventcount_leave(followers);
       if
       :: atomic { is_stale; is_stale = false }; leader_resign()
       :: !is_stale -> lead()
       fi
    :: atomic { done || leader != 0; epoch_is_current = epoch_is_current & ~ME };
       if
       :: !done && leader != 0 -> eventcount_sleep(followers, false) /* may_follow() */
       :: else
       fi;
       eventcount_leave(followers)
    fi
}

/* wait_loop(), with a policy that may sleep after any pass that found nothing. */
active [WAITERS] proctype waiter()
{
    byte seen;
    bool done, polled, refused, is_stale, resigned_early;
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
          :: lead_or_follow()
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

active proctype producer()
{
    byte seen, count;
#ifdef POSTER
    atomic { !locked; locked = true }; /* lull_source_lock() */
    armed = false;
    source_lock_drop(true);
    if
    :: seen != UNARMED -> request_rearm()
    :: else
    fi;
#endif
#ifdef TOKENS
    for (count : 1 .. WAITERS) {
        tokens++;
#ifdef DOORBELL
        atomic { seen = wake_requested; wake_requested = false };
        atomic { doorbell = doorbell || seen; seen = 0 } /* edge-triggered, like the engine's own */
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
        :: leader_wake_all()
        :: notify_one()
        fi
#else
        atomic { waiting++; seen = armed; armed = false };
        atomic { fd_readable = fd_readable || seen; seen = 0 }
#endif
    }
#endif
}

#ifdef POLLER
active proctype poller()
{
    byte seen;
    bool polled, resigned_early;
    visit(false);
    pass_end()
}
#endif
