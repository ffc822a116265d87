/* What a suite hands to the harness: a case, its subjects and the figures drawn from them. */
#ifndef LULL_BENCH_CASE_H
#define LULL_BENCH_CASE_H

#include "harness/participant/protocol.h"
#include "harness/participant/util.h"
#include "harness/regime.h"

#include <jansson.h>

enum {
    CASE_MOST_SUBJECTS = 16,
    CASE_MOST_FIGURES = 8,
    CASE_NAME_BYTES = 64
};

enum launch {
    LAUNCH_ONCE,  /* one process, which starts the other parties itself */
    LAUNCH_RANKS, /* a process a party, each with rank=N and a lull job's variables */
    LAUNCH_MPIRUN /* a process a party, through `mpirun` in the peers' folder */
};

enum binding {
    BIND_BY_REGIME, /* the harness places each party's thread once it is ready */
    BIND_RANKS,     /* each rank starts pinned to one CPU, round-robin, as if by mpirun */
    BIND_NONE
};

struct subject {
    const char *name;
    const char *group;   /* "lull", "fixed", "peer", or any word that a figure is `against` */
    const char *program; /* in the peers' folder; NULL for one that is built in */
    enum launch launch;
    unsigned parties;        /* 0 for the case's */
    const char *arguments;   /* key=value words, or NULL */
    const char *environment; /* NAME=value words, or NULL */
    const char *settings;    /* how it is set up, for the reader, or NULL */
    /* For LAUNCH_MPIRUN: */
    enum binding binding;
    /*
     * If not 0, the program is not itself started by mpirun. It gets "--" and an mpirun command for
     * this many ranks as its last arguments, to put before a program that it runs.
     */
    unsigned inner_ranks;
    bool is_mpich;    /* through `mpirun.mpich` instead */
    const char *exec; /* the options of a `lull exec` around each rank, or NULL for none */
};

/* A number that is followed from run to run: a subject's metric, or its ratio to a rival's. */
struct figure {
    const char *name;
    const char *metric;
    const char *subject;
    const char *against; /* a subject, or a group whose best member is the rival, or NULL */
    double target;       /* the worst value that meets it; 0 for none */
    double quantile;     /* of the turns; 0 for the median */
};

struct session;

struct bench_case {
    char name[CASE_NAME_BYTES];
    const struct regime *regime;
    unsigned parties;
    unsigned least_cpus;             /* if it needs more than its regime does */
    unsigned active;                 /* how many of the parties get turns; 0 for all */
    char load[WORDS_LINE_BYTES / 2]; /* key=value words, added to each command */

    /* Plays one subject's turn and fills in `metrics`. NULL for turn_measure(). */
    bool (*turn)(const struct bench_case *self, struct session *session, json_t *metrics);
    const void *arg;     /* for `turn` */
    unsigned number;     /* of the turn, from 0; the harness sets it */
    uint64_t turn_ns;    /* 0 for the regime's; the harness fills it in and scales it */
    unsigned most_turns; /* for a case whose turns are long; 0 for no limit */
    bool has_tail;       /* also sample single rounds, for p50 and p99 */

    /* Subjects that the next case has too, in the same regime, need not be started again. */
    bool keeps_subjects;
    /* Optional. They run around the case unless it is left out. */
    void (*set_up)(void);
    void (*tear_down)(void);

    struct subject subjects[CASE_MOST_SUBJECTS]; /* up to the first without a name */
    struct figure figures[CASE_MOST_FIGURES];    /* likewise */
};

/* Runs the case now, unless the options leave it out. */
void case_run(const struct bench_case *description);

/* Whether suites should leave out most of their sizes. */
bool case_is_quick(void);

void case_name(struct bench_case *self, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void case_add_subject(struct bench_case *self, struct subject subject);
void case_add_figure(struct bench_case *self, struct figure figure);

#endif
