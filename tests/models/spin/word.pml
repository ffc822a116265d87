/*
 * A model of src/sync/word.c and of the futex under it. Each inline is named after the function
 * that it models. There are two words, and they share a bucket. A lost wake-up shows as a deadlock.
 *
 * TWO_WORDS: two waiters on one word, and a third with a deadline on the other, which then waits
 * again without one. Each word has a waker that calls lull_word_wake().
 * TOKENS: the word counts tokens. Two waiters each need one, and a third with a deadline gives back
 * any that it gets. Each token comes with lull_word_wake_one(). A fourth sleeps on the other word
 * until the first waiter has its token.
 * FREED: the waiter frees the word as soon as it has seen the change, and then waits for a new word
 * at the same address, which the late wake of the old one may reach.
 * NEIGHBOUR: a wake makes no system call for a sleeper on the other word, or for one that has left.
 *
 *     passes: TWO_WORDS
 *     passes: TOKENS
 *     passes: FREED SIGNALS=1
 *     passes: NEIGHBOUR
 *     thorough: TWO_WORDS SIGNALS=2
 *     thorough: TOKENS SIGNALS=2
 *     mutant: TWO_WORDS LAST_TAG_WINS -> deadlock
 *     mutant: TWO_WORDS FIRST_TAG_WINS -> deadlock
 *     mutant: TWO_WORDS LEAVING_CLEARS_COUNT -> deadlock
 *     mutant: TOKENS ONE_FUTEX_PER_BUCKET -> deadlock
 *     mutant: FREED WAKE_READS_WORD -> is_freed
 *     mutant: FREED WAKE_ENDS_WAIT -> value
 *     mutant: NEIGHBOUR IGNORES_TAG -> calls
 */
#define ME (1 << _pid)
#define SEVERAL_WORDS 0
#define TAG_OF(word) ((word) + 1)

#ifndef SIGNALS
#define SIGNALS 0
#endif
byte signals = SIGNALS;

byte value[2];
bool is_freed; /* word 0 is */
byte calls;    /* the system calls to wake word 0, in NEIGHBOUR */

/* The bucket. Its tag and its count are one atomic object. */
byte tag;
byte count;

/* For each futex, the set of processes that are asleep in the kernel. */
byte queued[2];

#ifdef ONE_FUTEX_PER_BUCKET
#define QUEUE(word) queued[0]
#else
#define QUEUE(word) queued[word]
#endif

/* The loop around the compare-and-swap is one step, because its failures change nothing. */
inline add_sleeper(word)
{
    atomic {
#if defined(LAST_TAG_WINS)
        tag = TAG_OF(word);
#elif defined(FIRST_TAG_WINS)
        tag = (count == 0 -> TAG_OF(word) : tag);
#else
        tag = (count == 0 || tag == TAG_OF(word) -> TAG_OF(word) : SEVERAL_WORDS);
#endif
        count++
    }
}

/*
 * Whether a timeout or a signal will end a sleep is decided when it starts. If that could happen at
 * any time, a lost wake-up would not show as a deadlock.
 */
inline sleep_on_word(word, expected, timed)
{
    add_sleeper(word);
    if
    :: atomic { !timed; QUEUE(word) = QUEUE(word) | (value[word] == expected -> ME : 0) };
       (QUEUE(word) & ME) == 0
    :: atomic {
           timed || signals > 0;
           signals = signals - (timed -> 0 : 1);
           QUEUE(word) = QUEUE(word) | (value[word] == expected -> ME : 0)
       };
       QUEUE(word) = QUEUE(word) & ~ME
    fi;
#ifdef LEAVING_CLEARS_COUNT
    count = 0
#else
    count--
#endif
}

/*
 * Sets `done` to whether the word has changed. A spin changes nothing, so it needs no step. The
 * deadline of a `timed` wait may pass at any poll.
 */
inline word_wait(word, expected, timed)
{
    do
    :: atomic { value[word] != expected; done = true }; break
    :: atomic { value[word] == expected && timed; done = false }; break
    :: value[word] == expected ->
       sleep_on_word(word, expected, timed);
#ifdef WAKE_ENDS_WAIT
       break
#endif
    od
}

inline futex_wake(word, wakes_all)
{
    atomic {
#ifdef NEIGHBOUR
        calls = calls + (word == 0);
#endif
        if
        :: wakes_all -> QUEUE(word) = 0
        :: !wakes_all ->
           if
           :: QUEUE(word) & 1 -> QUEUE(word) = QUEUE(word) & ~1
           :: QUEUE(word) & 2 -> QUEUE(word) = QUEUE(word) & ~2
           :: QUEUE(word) & 4 -> QUEUE(word) = QUEUE(word) & ~4
           :: QUEUE(word) & 8 -> QUEUE(word) = QUEUE(word) & ~8
           :: else -> assert(QUEUE(word) == 0)
           fi
        fi
    }
}

#ifdef IGNORES_TAG
#define MAY_HAVE_SLEEPERS(word) (count != 0)
#else
#define MAY_HAVE_SLEEPERS(word) (count != 0 && (tag == TAG_OF(word) || tag == SEVERAL_WORDS))
#endif

inline word_wake_many(word, wakes_all)
{
#ifdef WAKE_READS_WORD
    assert(!is_freed);
#endif
    if
    :: MAY_HAVE_SLEEPERS(word) -> futex_wake(word, wakes_all)
    :: else
    fi
}

inline change_and_wake(word)
{
    value[word]++;
    word_wake_many(word, true)
}

#if defined(TWO_WORDS)

active [2] proctype waiter()
{
    bool done;
    word_wait(0, 0, false)
}

active proctype neighbour()
{
    bool done;
    word_wait(1, 0, true);
    word_wait(1, 0, false)
}

active [2] proctype waker()
{
    change_and_wake(_pid - 3)
}

#elif defined(TOKENS)

/* Sets `done` to whether it has taken a token. */
inline take_token(timed)
{
    do
    :: word_wait(0, 0, timed);
       if
       :: !done -> break
       :: atomic { done && value[0] > 0; value[0]-- }; break
       :: done && value[0] == 0
       fi
    od
}

inline give_token()
{
    value[0]++;
    word_wake_many(0, false)
}

active [2] proctype consumer()
{
    bool done;
    take_token(false);
    if
    :: _pid == 0 -> value[1]++; word_wake_many(1, false)
    :: else
    fi
}

active proctype borrower()
{
    bool done;
    take_token(true);
    if
    :: done -> give_token()
    :: else
    fi
}

active proctype neighbour()
{
    bool done;
    word_wait(1, 0, false)
}

active proctype producer()
{
    give_token();
    give_token()
}

#elif defined(FREED)

byte requests = 1;

active proctype requester()
{
    bool done;
    word_wait(0, 0, false);
    assert(value[0] == 1);
    is_freed = true;
    atomic { is_freed = false; value[0] = 0 };
    requests++;
    word_wait(0, 0, false);
    assert(value[0] == 1);
    is_freed = true
}

active [2] proctype completer()
{
    requests >= _pid;
    change_and_wake(0)
}

#elif defined(NEIGHBOUR)

bool has_left;

active proctype leaver()
{
    bool done;
    word_wait(0, 0, true);
    has_left = true
}

active proctype neighbour()
{
    bool done;
    has_left;
    word_wait(1, 0, false)
}

active proctype waker()
{
    has_left;
    change_and_wake(0);
    assert(calls == 0);
    change_and_wake(1)
}

#endif
