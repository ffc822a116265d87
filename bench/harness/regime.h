/*
 * Regimes: the conditions that a case runs under, such as sharing a CPU or having busy neighbours.
 */
#ifndef LULL_BENCH_HARNESS_REGIME_H
#define LULL_BENCH_HARNESS_REGIME_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    REGIME_CROWDED_PARTICIPANTS_PER_CPU = 4,
    REGIME_STANDARD_COUNT = 6
};

/* The busy processes, called neighbours, that compete with a subject for the CPUs. */
enum noise {
    NOISE_NONE,
    NOISE_ONE_UNPINNED,
    NOISE_ON_EVERY_CPU
};

struct regime {
    const char *name;
    enum {
        CPU_EACH, /* each participant is pinned to a CPU of its own */
        ONE_CPU,  /* all are pinned to the same CPU */
        ANY_CPU   /* none is pinned */
    } placement;
    enum noise noise;
    /* A trial is one long wait that ends in a single wake-up. */
    bool is_idle;
    /* The default length of a trial. Where the scheduler matters, it spans many time slices. */
    unsigned trial_ms;
};

extern const struct regime REGIME_FREE;
extern const struct regime REGIME_SHARED;
extern const struct regime REGIME_ONE_NEIGHBOUR;
extern const struct regime REGIME_NOISY;
/* Two copies of a program run at once, each sized for the whole machine. */
extern const struct regime REGIME_TWICE;
extern const struct regime REGIME_CROWDED;
extern const struct regime REGIME_CROWDED_NOISY;
extern const struct regime REGIME_IDLE;
extern const struct regime REGIME_QUOTA;

/* The regimes that most suites go through: free, shared, noisy, crowded, crowded-noisy and idle. */
extern const struct regime *const REGIMES_STANDARD[REGIME_STANDARD_COUNT];

/* The size of a group that works together, as at a barrier or a lock. It is at least two. */
unsigned regime_group_size(const struct regime *regime);

/* The number of participants that work in pairs: one pair, or as many as crowd the CPUs. */
unsigned regime_paired_size(const struct regime *regime);

/* Whether the machine has enough CPUs for that many participants. */
bool regime_fits(const struct regime *regime, unsigned participants);

/* Confines the calling process to all the CPUs that the regime uses, as taskset would. */
void regime_confine(const struct regime *regime);

/* Binds the thread of one participant as the regime's placement says. */
void regime_place(const struct regime *regime, unsigned participant, pid_t thread);

/* Replaces the current neighbours with those that `noise` calls for. */
void regime_set_noise(enum noise noise);

/* Returns the number of pieces of work that all neighbours have done so far. */
uint64_t regime_noise_work(void);

#endif
