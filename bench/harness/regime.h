/* The conditions that a case runs under. */
#ifndef LULL_BENCH_REGIME_H
#define LULL_BENCH_REGIME_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    REGIME_PARTIES_A_CROWDED_CPU = 4
};

/* Busy foreign processes. */
enum noise {
    NOISE_NONE,
    NOISE_ONE_UNPINNED,
    NOISE_ON_EVERY_CPU
};

struct regime {
    const char *name;
    enum {
        CPU_EACH,
        ONE_CPU,
        ANY_CPU
    } placement;
    enum noise noise;
    bool is_idle;
    /* Where the scheduler takes part, a turn must span many of its time slices. */
    unsigned turn_ms;
};

extern const struct regime REGIME_FREE;
extern const struct regime REGIME_SHARED;
extern const struct regime REGIME_ONE_NEIGHBOUR;
extern const struct regime REGIME_NOISY;
extern const struct regime REGIME_CROWDED;
extern const struct regime REGIME_CROWDED_NOISY;
extern const struct regime REGIME_IDLE;
extern const struct regime REGIME_QUOTA;

/* Whether the machine has the CPUs for that many parties. */
bool regime_fits(const struct regime *regime, unsigned parties);

/* Confines the calling process to all the CPUs that the regime uses, as taskset would. */
void regime_confine(const struct regime *regime);

void regime_place(const struct regime *regime, unsigned party, pid_t thread);

/* Starts or ends the neighbours, which are busy processes. */
void regime_set_noise(enum noise noise);

/* How many pieces of work the neighbours have done. */
uint64_t regime_noise_work(void);

#endif
