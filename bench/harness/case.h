/*
 * The description of a benchmark case, which a suite passes to run_case(). A case runs several
 * subjects under one regime, in alternating trials, and derives figures from their samples.
 */
#ifndef LULL_BENCH_HARNESS_CASE_H
#define LULL_BENCH_HARNESS_CASE_H

#include "harness/participant/protocol.h"
#include "harness/participant/util.h"
#include "harness/regime.h"

#include <jansson.h>

enum {
    CASE_MAX_SUBJECTS = 16,
    CASE_MAX_FIGURES = 8,
    CASE_NAME_BYTES = 64
};

/* How the harness starts a subject's processes. */
enum launch {
    /* It starts one process, which starts the other participants itself. */
    LAUNCH_ONCE,
    /* It starts a process for each participant, with rank=N and the variables of a lull job. */
    LAUNCH_RANKS,
    /* It starts an independent copy of the program for each participant, with rank=N. */
    LAUNCH_COPIES,
    /* It starts a process for each participant, through the `mpirun` in the peers' folder. */
    LAUNCH_MPIRUN
};

/* How a subject's participants are placed on CPUs. */
enum binding {
    /* The harness places each participant's thread as the regime says, once it is ready. */
    BIND_BY_REGIME,
    /* Each rank starts pinned to one CPU, round-robin, as mpirun would bind it. */
    BIND_RANKS,
    /* The ranks are not pinned, whatever the regime says. */
    BIND_NONE
};

/* One implementation that a case measures: lull, a fixed waiting policy or another library. */
struct subject {
    const char *name;
    /* A name that several subjects share, such as "lull", "fixed" or "peer". See figure.against. */
    const char *group;
    /* The program in the peers' folder, or NULL for a subject that is built into this one. */
    const char *program;
    enum launch launch;
    unsigned participants;   /* 0 for as many as the case has */
    const char *arguments;   /* key=value words, or NULL */
    const char *environment; /* NAME=value words, or NULL */
    /* A description of the subject's configuration for the tables, or NULL. */
    const char *settings;
    /*
     * If this is not 0, each participant is the main thread of a process that has OpenMP or BLAS
     * teams of this size. The program receives team=N, and harness/team.h says how it is treated.
     */
    unsigned team;
    /* If this is not NULL, each process runs under `lull exec` with these options. */
    const char *exec;
    enum binding binding;
    /* The remaining fields apply to LAUNCH_MPIRUN only. */
    /*
     * If this is not 0, the harness starts the program directly, and appends "--" and an mpirun
     * command for this many ranks to its arguments. The program uses that command to run another.
     */
    unsigned inner_ranks;
    /* The launcher in the peers' folder, for a program that has its own Open MPI, or NULL. */
    const char *mpirun;
    bool is_mpich; /* use `mpirun.mpich` instead of `mpirun` */
};

/* A result that can be compared between runs: a subject's metric, or its ratio to a rival's. */
struct figure {
    const char *name;
    const char *metric;
    const char *subject;
    /* The rival: a subject, or a group whose best member is used. NULL if this is not a ratio. */
    const char *against;
    double target;   /* the worst acceptable value, or 0 for no target */
    double quantile; /* the quantile of the trials to report, or 0 for the median */
};

struct session;

struct bench_case {
    char name[CASE_NAME_BYTES];
    const struct regime *regime;
    unsigned participants;
    /* The CPUs that the case needs, if that is more than its regime needs. */
    unsigned min_cpus;
    /* How many of the participants take part in trials, or 0 for all of them. */
    unsigned active;
    /* The workload's parameters, as key=value words that are appended to each command. */
    char load[PROTOCOL_LINE_BYTES / 2];
    /* What a reader must know to interpret the figures, or NULL. It is printed beside them. */
    const char *remark;

    /* Runs one trial of one subject and fills in `metrics`. NULL selects trial_run_default(). */
    bool (*trial)(const struct bench_case *self, struct session *session, json_t *metrics);
    const void *arg;       /* for the use of `trial` */
    unsigned trial_number; /* the current trial's number, from 0; the harness sets it */
    /* The length of a trial, or 0 for the regime's default. A quick run halves it. */
    uint64_t trial_ns;
    unsigned max_trials; /* a limit for cases whose trials are long, or 0 for none */
    bool has_tail;       /* whether to time single rounds too, for p50 and p99 */

    /* Leaves the subjects running, so that the next case can reuse those that it has too. */
    bool keeps_subjects;
    /* Optional hooks that run before and after the case, unless it is filtered out or skipped. */
    void (*set_up)(void);
    void (*tear_down)(void);

    /* Each of these lists ends at the first entry without a name. */
    struct subject subjects[CASE_MAX_SUBJECTS];
    struct figure figures[CASE_MAX_FIGURES];
};

/* These end the process if the case has no room for the name, the subject or the figure. */
void case_set_name(struct bench_case *self, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void case_add_subject(struct bench_case *self, struct subject subject);
void case_add_figure(struct bench_case *self, struct figure figure);

#endif
