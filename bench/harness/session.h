/*
 * A running subject, as the harness sees it: its processes, and a connection to each participant.
 */
#ifndef LULL_BENCH_HARNESS_SESSION_H
#define LULL_BENCH_HARNESS_SESSION_H

#include "harness/case.h"

struct session_participant {
    int fd;
    pid_t thread;
    char reply[PROTOCOL_LINE_BYTES]; /* its reply to the last command */
};

struct session {
    struct subject subject;
    const struct regime *regime;
    unsigned participant_count;
    struct session_participant *participants; /* NULL unless the subject is running */
    pid_t *children;                          /* an entry becomes 0 once that child is reaped */
    unsigned child_count;

    /* The number of participants that received the last command, and its start and end times. */
    unsigned active_count;
    uint64_t start;
    uint64_t end;

    const char *failure; /* why the subject failed, or NULL */
};

/*
 * Starts the subject that the first three fields describe, and places its participants on their
 * CPUs once all are ready. After this or any other call returns false, only session_stop() may be
 * called.
 */
bool session_start(struct session *session);

/*
 * Stops the subject, killing it if it has failed. Returns false if it failed or did not exit
 * cleanly.
 */
bool session_stop(struct session *session);

/* Binds every participant as `regime` says, which need not be the session's own regime. */
void session_place(struct session *session, const struct regime *regime);

/*
 * Commands the case's active participants to run `verb` for `ns`, from a common start time that is
 * slightly in the future.
 */
bool session_send_command(struct session *session, const struct bench_case *spec, const char *verb,
                          uint64_t ns);

/* Waits for the replies to the last command. */
bool session_collect(struct session *session);

/* Sends a command and waits for the replies. A subject with teams runs only during this call. */
bool session_run(struct session *session, const struct bench_case *spec, const char *verb,
                 uint64_t ns);

/* The values that the replies to the last command give for one key. `count` is how many have it. */
struct aggregate {
    unsigned count;
    uint64_t min;
    uint64_t max;
    uint64_t sum;
};

struct aggregate session_aggregate(const struct session *session, const char *key);

#endif
