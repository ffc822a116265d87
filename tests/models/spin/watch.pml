/*
 * Waking a rank that waits for a put: src/job/rma/watch.h and watch.c.
 *
 * Two writers each put a word into the rank's segment, and two of the rank's threads each wait for
 * one of the words. Either thread may handle the message that wakes the rank, which is an event and
 * makes both check again (engine.pml models that). A lost wake-up shows as a deadlock.
 *
 *     passes: WAITERS=2
 *     mutant: WAITERS=2 CHECKS_BEFORE_WATCHING -> deadlock
 *     mutant: WAITERS=2 WATCHES_ONLY_ONCE -> deadlock
 *     mutant: WAITERS=2 READS_FLAG_BEFORE_WRITING -> deadlock
 */
bool watches_segment;
bool word[WAITERS];
byte queued; /* messages in the rank's queue */
byte events; /* how many of them the rank has handled */

active [WAITERS] proctype writer()
{
    bool is_set;
#ifdef READS_FLAG_BEFORE_WRITING
    is_set = watches_segment;
    word[_pid] = true;
#else
    word[_pid] = true;
    is_set = watches_segment;
#endif
    if
    :: is_set -> atomic { is_set = watches_segment; watches_segment = false }
    :: else
    fi;
    if
    :: is_set -> queued++
    :: else
    fi
}

active [WAITERS] proctype waiter()
{
    byte ticket;
    bool has_watched;
    bool is_ready;
    do
    :: is_ready -> break
    :: else ->
        ticket = events;
#ifdef CHECKS_BEFORE_WATCHING
        is_ready = word[_pid - WAITERS];
#endif
        if
        :: !watches_segment && !has_watched -> watches_segment = true
        :: else
        fi;
#ifdef WATCHES_ONLY_ONCE
        has_watched = true;
#endif
#ifndef CHECKS_BEFORE_WATCHING
        is_ready = word[_pid - WAITERS];
#endif
        if
        :: is_ready || events != ticket
        :: atomic { queued > 0 -> queued--; events++ }
        fi
    od
}
