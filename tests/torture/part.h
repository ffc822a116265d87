/* What the tortured parts share with each other, and with the process that monitors them. */
#ifndef LULL_TESTS_TORTURE_PART_H
#define LULL_TESTS_TORTURE_PART_H

#include "torture/torture.h"

#include <lull/lull.h>

#include <signal.h>

struct part {
    const char *name;
    void (*round)(uint64_t *random);
    /* Optional. These create and destroy the objects that persist through a run with stages. */
    void (*open)(void);
    void (*close)(void);
};

enum {
    PARTS = 8,
    MAX_SITES = 8192
};

#define NO_MORE_JOBS UINT32_MAX

extern const struct part parts[PARTS];

void events_round(uint64_t *random);
void barrier_round(uint64_t *random);
void mutex_round(uint64_t *random);
void engine_round(uint64_t *random);
void adapters_round(uint64_t *random);
void safepoint_round(uint64_t *random);
void pool_round(uint64_t *random);
void job_round(uint64_t *random);

/* Mapped by every process. */
extern struct shared_state {
    /* Incremented at each start and end of a round, so it is odd during one. */
    atomic_uint marks[PARTS];
    atomic_bool is_resting;
    atomic_bool is_over;
    atomic_uint due_stage; /* the stage that the elapsed time calls for */
    atomic_uint stage;     /* the stage that rank 0 is in */
    atomic_uint jobs;      /* the job rounds that rank 0 has begun; finally NO_MORE_JOBS */
    /* The numbers of tasks and stops that the trace must contain. */
    atomic_uint tasks;
    atomic_uint stops;
    _Atomic uint64_t epoch; /* a random number that changes every tenth of a second */
    struct site {
        atomic_uint hits; /* in this epoch */
        atomic_uint delays;
    } sites[MAX_SITES];
} * shared_state;

/* The main function of a rank. */
void rank_run(const struct torture *options, int rank);

/*
 * Runs one round of the job part, numbered from 0. The other ranks call it once for each
 * job_round() of rank 0.
 */
void job_run_round(unsigned number);

void events_open(void);
void barrier_open(void);
void barrier_close(void);
void engine_open(void);
void engine_close(void);
void pool_open(void);
void pool_close(void);
void job_open(void);
void job_close(void);

/* These run before the first round and after the last, with or without stages. */
void adapters_open(void);
void adapters_close(void);
void safepoint_open(void);
void safepoint_close(void);

/*
 * One world persists through all rounds, and the pool's workers are among its mutators. An actor is
 * a mutator with some state, which it changes in actor_move().
 */
#define WORLD_SIGNAL (SIGRTMIN + 2)
struct actor;
struct actor *actor_attach(uint64_t seed);
void actor_detach(struct actor *actor);
void actor_move(struct actor *actor);
lull_mutator *actor_mutator(const struct actor *actor);

/*
 * Waits, without using lull, until *value is at least `min`. A long wait mostly sleeps, so that the
 * watchdog can recognise a hang. It calls meanwhile(), if that is not NULL, before each sleep.
 */
void await_count(const atomic_uint *value, unsigned min, void (*meanwhile)(void));

/* Usually returns LULL_FOREVER, because a timeout would hide a lost wake-up. */
uint64_t some_deadline(uint64_t *random);

static inline bool one_in(uint64_t *random, uint64_t count)
{
    return test_below(random, count) == 0;
}

static inline unsigned between(uint64_t *random, unsigned min, unsigned max)
{
    return min + (unsigned)test_below(random, max - min + 1);
}

#endif
