/* OpenMP and BLAS programs under `lull exec`, against the same programs on default settings. */
#include "suites/harm_threads.h"

#include "harness/run.h"
#include "suites/threaded.h"

#define MAX_SMALL_HARM 1.15
#define MAX_WHOLE_HARM 1.05

enum {
    /* The limit for a whole program where the stock runtime loses a time slice at every wait. */
    FEWER_TRIALS = 3
};

/* The size of a whole program's trial in each of THREADED_REGIMES, in the same order. */
static const struct whole_size {
    unsigned boosting_classes;
    unsigned boosting_steps;
    unsigned numpy_steps;
    unsigned lammps_steps;
    bool loses_slices;
} WHOLE_SIZES[THREADED_REGIME_COUNT] = {
    {10, 1, 300, 40, false}, /* free */
    {2, 3, 100, 20, false},  /* one-neighbour */
    {2, 1, 20, 10, true},    /* noisy */
    {2, 1, 100, 10, true},   /* twice */
    {2, 3, 40, 20, false},   /* crowded */
    {2, 1, 10, 10, true},    /* crowded-noisy */
};

static void compare(struct bench_case spec, const struct threaded_runtime *runtime,
                    const char *kind, const char *program, double target)
{
    case_set_name(&spec, "harm/threads/%s/%s/%s-%s", runtime->name, spec.regime->name, kind,
                  program);
    case_add_figure(&spec, (struct figure){"harm", "time", "lull", "default", .target = target});
    run_case(&spec);
}

static void compare_whole(struct bench_case spec, const struct threaded_runtime *runtime,
                          const char *program, const struct whole_size *size)
{
    spec.max_trials = size->loses_slices ? FEWER_TRIALS : 0;
    compare(spec, runtime, "whole", program, MAX_WHOLE_HARM);
}

static void run_programs(const struct threaded_runtime *runtime, const struct regime *regime,
                         const struct whole_size *size)
{
    for (const struct threaded_program *program = threaded_small_programs(runtime);
         program->name != NULL; program++)
        compare(threaded_small_case(runtime, regime, program), runtime, "small", program->name,
                MAX_SMALL_HARM);
    if (runtime->is_blas)
        compare_whole(threaded_numpy_case(regime, size->numpy_steps), runtime, "numpy", size);
    else
        compare_whole(
            threaded_boosting_case(runtime, regime, size->boosting_classes, size->boosting_steps),
            runtime, "sklearn", size);
    if (runtime == &THREADED_LIBGOMP)
        compare_whole(threaded_lammps_case(regime, size->lammps_steps), runtime, "lammps", size);
}

void harm_threads_run_cases(void)
{
    static const struct threaded_runtime *const RUNTIMES[] = {&THREADED_LIBGOMP, &THREADED_LIBOMP,
                                                              &THREADED_OPENBLAS};
    for (size_t i = 0; i < BENCH_COUNT(RUNTIMES); i++) {
        for (size_t j = 0; j < THREADED_REGIME_COUNT; j++)
            run_programs(RUNTIMES[i], THREADED_REGIMES[j], &WHOLE_SIZES[j]);
    }
}
