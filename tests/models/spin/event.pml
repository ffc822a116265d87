/*
 * A model of src/sync/event.c, built on eventcount.inc. A lost wake-up shows as a deadlock.
 *
 * MESSAGES: two waiters and two notifiers, with lull_event_notify(). A third notifier, in another
 * process, may be killed in the middle of the call.
 * TOKENS: two waiters each need a token, and a third with a deadline gives back any that it gets.
 * Each token comes with lull_event_notify_one() or lull_event_notify().
 *
 *     passes: MESSAGES
 *     passes: TOKENS
 *     thorough: MESSAGES SIGNALS=2
 *     thorough: TOKENS SIGNALS=2
 *     mutant: MESSAGES NO_RECHECK -> deadlock
 *     mutant: MESSAGES NO_WAKING_BIT -> deadlock
 *     mutant: TOKENS WAKE_ONE_KEEPS_WORD -> deadlock
 */
#include "eventcount.inc"

Eventcount eventcount;

#ifdef MESSAGES

bool sent[2];

active [2] proctype waiter()
{
    byte seen;
    bool done;
    eventcount_wait(eventcount, done = sent[_pid], false);
    eventcount_wait(eventcount, done = sent[1], false)
}

active [2] proctype notifier()
{
    byte seen;
    sent[_pid - 2] = true;
    wake_sleepers(eventcount, false)
}

active proctype victim()
{
    byte seen;
    wake_sleepers(eventcount, true)
}

#else

byte tokens;

#define TAKE atomic { done = (tokens > 0); tokens = tokens - done }

inline give_token()
{
    tokens++;
    if
    :: wake_sleepers(eventcount, false)
    :: eventcount_has_sleepers(eventcount);
       if
       :: seen -> eventcount_wake_one(eventcount); seen = 0
       :: else
       fi
    fi
}

active [2] proctype consumer()
{
    byte seen;
    bool done;
    eventcount_wait(eventcount, TAKE, false)
}

active proctype borrower()
{
    byte seen;
    bool done;
    eventcount_wait(eventcount, TAKE, true);
    if
    :: done -> give_token()
    :: else
    fi
}

active proctype producer()
{
    byte seen;
    give_token();
    give_token()
}

#endif
