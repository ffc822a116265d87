/*
 * A subject's side of the harness. A subject consists of one or more participants, which are
 * threads or processes. Each has its own connection to the harness, and blocks on it between
 * trials. docs/internals/benchmarks.md describes the protocol.
 *
 * Nothing in this folder uses lull, so the peers link it too. Any failure ends the process.
 */
#ifndef LULL_BENCH_PARTICIPANT_PARTICIPANT_H
#define LULL_BENCH_PARTICIPANT_PARTICIPANT_H

#include "harness/participant/protocol.h"
#include "harness/participant/util.h"

/* One trial, as a participant sees it. `start` and `end` are times on bench_now()'s scale. */
struct participant_trial {
    char command[PROTOCOL_LINE_BYTES];
    char reply[PROTOCOL_LINE_BYTES];
    uint64_t start;
    uint64_t end;
    /* A participant sets this if its CPU time is not part of what the case measures. */
    bool omits_cpu_time;
};

/* Runs one participant's part of a trial. It is called at the trial's start time. */
typedef void (*participant_trial_fn)(struct participant_trial *trial, void *arg);

/* Stores the subject's options. Call it first, with the arguments of main(). */
void participant_init(int argc, char **argv);

/* Prints an error message and ends the process. */
_Noreturn void participant_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These read the key=value words on the subject's command line. */
unsigned participant_option(const char *key, unsigned fallback);
bool participant_option_is(const char *key, const char *value);

/* Returns the number of participants in the whole subject. */
unsigned participant_count(void);

/*
 * Maps the memory that is shared by all the processes that the harness started directly for this
 * subject. It has BENCH_SHARED_BYTES for each participant, and starts out zeroed.
 */
void *participant_map_shared(void);

/*
 * Calls run(0) on the calling thread and run(1), run(2), ... on new ones, and waits for them all.
 */
void participant_run_threads(void (*run)(unsigned index));

/* Makes the calling thread report, under `key`, how much read() increases in each of its trials. */
void participant_track_counter(const char *key, uint64_t (*read)(void));

/* Connects as participant `index`, and runs trials until the harness sends "quit". */
void participant_serve(unsigned index, participant_trial_fn run_trial, void *arg);

/* Whether the first word of the trial's command is `verb`. */
bool participant_verb_is(const struct participant_trial *trial, const char *verb);

/* Appends key=value to the trial's reply. */
void participant_report(struct participant_trial *trial, const char *key, uint64_t value);

/*
 * A follower calls this when its wait for the leader ends. In an "idle" trial it reports the time.
 */
static inline void participant_record_wakeup(struct participant_trial *trial, bool is_idle)
{
    if (is_idle)
        participant_report(trial, "woke", bench_now());
}

#endif
