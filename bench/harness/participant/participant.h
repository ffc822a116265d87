/*
 * A subject's side of the harness. A subject is one or more parties, threads or processes, each
 * with a connection of its own on which it blocks between turns. docs/bench.md has the protocol.
 *
 * Nothing in this folder uses lull, so the peers link it too. Any failure ends the process.
 */
#ifndef LULL_BENCH_PARTY_H
#define LULL_BENCH_PARTY_H

#include "harness/participant/protocol.h"
#include "harness/participant/util.h"

struct party_turn {
    char command[WORDS_LINE_BYTES];
    char reply[WORDS_LINE_BYTES];
    uint64_t start;
    uint64_t end;
    bool is_driver; /* set by a party whose CPU time is not part of what is measured */
};

typedef void (*party_play_fn)(struct party_turn *turn, void *arg);

/* One round of a benchmark. The leader tells the others, in the round, whether it is the last. */
typedef void (*party_round_fn)(void *arg, bool last);

/* Call it first, with main()'s arguments. */
void party_init(int argc, char **argv);

_Noreturn void party_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The command line's key=value words. */
unsigned party_option(const char *key, unsigned fallback);
bool party_option_is(const char *key, const char *value);

unsigned party_count(void);

/* BENCH_SHARED_BYTES of zeroes a party, common to the processes that the harness itself starts. */
void *party_shared(void);

/* Runs run(0) on the calling thread and each other party on a new one, and waits for them all. */
void party_threads(void (*run)(unsigned index));

/* Has the calling thread report, as `key`, how much read() grows in each of its turns. */
void party_gauge(const char *key, uint64_t (*read)(void));

/* Plays turns as party `index` until the harness has had enough. */
void party_serve(unsigned index, party_play_fn play, void *arg);

/* Whether the turn's verb is `verb`. */
bool party_turn_is(const struct party_turn *turn, const char *verb);

void party_report(struct party_turn *turn, const char *key, uint64_t value);

/* Sorts the times of `count` rounds, and reports p50 and p99 of one of their operations. */
void party_report_quantiles(struct party_turn *turn, uint64_t *samples, size_t count,
                            unsigned operations);

/* Leads the rounds of a "mean", "tail" or "idle" turn, and reports on them. */
void party_lead(struct party_turn *turn, party_round_fn round, void *arg, unsigned operations);

/* Call it when a wait for the leader ends. In an "idle" turn it reports the time. */
static inline void party_woke(struct party_turn *turn, bool is_idle)
{
    if (is_idle)
        party_report(turn, "woke", bench_now());
}

/* Works for 0 to 2 * `steps` steps, at random. */
void party_work_unevenly(uint64_t *state, uint64_t steps);

enum {
    PARTY_BATCH = 1024
};

/* Serves as a party that times an operation on its own. batch() does it PARTY_BATCH times. */
void party_serve_batches(unsigned index, party_round_fn batch, void *arg);

#endif
