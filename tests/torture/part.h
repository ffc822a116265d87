/* What the parts share with each other and with the process that watches them. */
#ifndef LULL_TESTS_TORTURE_PART_H
#define LULL_TESTS_TORTURE_PART_H

#include "torture/torture.h"

#include <lull/lull.h>

#include <signal.h>

struct part {
    const char *name;
    void (*round)(uint64_t *random);
    /* Optional: these make and destroy the objects that last through a run with stages. */
    void (*open)(void);
    void (*close)(void);
};

enum {
    PARTS = 7,
    MOST_PLACES = 8192
};

#define NO_MORE_JOBS UINT32_MAX

extern const struct part parts[PARTS];

void events_round(uint64_t *random);
void barrier_round(uint64_t *random);
void engine_round(uint64_t *random);
void adapters_round(uint64_t *random);
void world_round(uint64_t *random);
void pool_round(uint64_t *random);
void job_round(uint64_t *random);

/* Mapped by every process. */
extern struct board {
    atomic_uint marks[PARTS]; /* one for each start or end of a round, so odd during one */
    atomic_bool is_resting;
    atomic_bool is_over;
    atomic_uint due_stage; /* by the clock */
    atomic_uint stage;     /* that rank 0 is in */
    atomic_uint jobs;      /* rounds that rank 0 has begun, and in the end NO_MORE_JOBS */
    /* What the trace must hold. */
    atomic_uint tasks;
    atomic_uint stops;
    _Atomic uint64_t epoch; /* a random number that lasts a tenth of a second */
    struct place {
        atomic_uint passes; /* in this epoch */
        atomic_uint delays;
    } places[MOST_PLACES];
} * board;

/* A rank's whole life. */
void rank_run(const struct torture *options, int rank);

/* What a rank other than 0 does for one of job_round(), which are numbered from 0. */
void job_follow(unsigned number);

void events_open(void);
void barrier_open(void);
void barrier_close(void);
void engine_open(void);
void engine_close(void);
void pool_open(void);
void pool_close(void);
void job_open(void);
void job_close(void);

/* These come before the first round and after the last, in any run. */
void adapters_open(void);
void adapters_close(void);
void world_open(void);
void world_close(void);

/* One world lasts through all rounds, and the pool's workers are among its mutators. */
#define WORLD_SIGNAL (SIGRTMIN + 2)
struct actor;
struct actor *actor_attach(uint64_t seed);
void actor_detach(struct actor *actor);
void actor_move(struct actor *actor);
lull_mutator *actor_mutator(const struct actor *actor);

/*
 * Waits, without lull's help, until *value is at least `least`. It ends up asleep nearly all the
 * time, so that a hang looks like one. `meanwhile` may be NULL.
 */
void await_count(const atomic_uint *value, unsigned least, void (*meanwhile)(void));

/* Mostly LULL_FOREVER, since a timeout would hide a lost wake-up. */
uint64_t some_deadline(uint64_t *random);

static inline bool one_in(uint64_t *random, uint64_t count)
{
    return test_below(random, count) == 0;
}

static inline unsigned between(uint64_t *random, unsigned least, unsigned most)
{
    return least + (unsigned)test_below(random, most - least + 1);
}

#endif
