/* A running subject: its processes, and a connection to each of its parties. */
#ifndef LULL_BENCH_SESSION_H
#define LULL_BENCH_SESSION_H

#include "harness/case.h"

struct session_party {
    int fd;
    pid_t thread;
    char reply[WORDS_LINE_BYTES]; /* to the last command */
};

struct session {
    struct subject subject;
    const struct regime *regime;
    unsigned party_count;
    struct session_party *parties; /* NULL unless it is running */
    pid_t *children;               /* 0 for those that have been waited for */
    unsigned child_count;

    /* The last command: whom it went to, and its times. */
    unsigned asked;
    uint64_t start;
    uint64_t end;

    const char *failure; /* why the last call returned false */
};

/*
 * Starts the subject that the first three fields describe, and places its parties once all are
 * ready. After a failure here or below, only session_stop() may follow.
 */
bool session_start(struct session *session);

/* Ends the subject, by force if it has failed. False if it had, or if it did not end cleanly. */
bool session_stop(struct session *session);

void session_place(struct session *session, const struct regime *regime);

/* Tells the case's active parties to play `verb` for `ns`, from a common start a moment ahead. */
bool session_ask(struct session *session, const struct bench_case *owner, const char *verb,
                 uint64_t ns);

/* Waits for their replies. */
bool session_collect(struct session *session);

/* Both of those. */
bool session_play(struct session *session, const struct bench_case *owner, const char *verb,
                  uint64_t ns);

/* What the last replies say of one key. */
struct tally {
    unsigned count;
    uint64_t least;
    uint64_t most;
    uint64_t sum;
};

struct tally session_tally(const struct session *session, const char *key);

#endif
