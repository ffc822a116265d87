/*
 * An OpenMP runtime's barrier. The program directly makes the calls that GCC generates for `omp
 * parallel` and `omp barrier`. libgomp and libomp both provide them, so either runtime can be
 * measured with either compiler.
 */
#include "harness/participant/barrier_loop.h"

void GOMP_parallel(void (*run)(void *arg), void *arg, unsigned threads, unsigned flags);
void GOMP_barrier(void);
int omp_get_thread_num(void);
int omp_get_num_threads(void);

static void wait_for_team(unsigned index)
{
    (void)index;
    GOMP_barrier();
}

static void run(void *arg)
{
    (void)arg;
    if ((unsigned)omp_get_num_threads() != participant_count())
        participant_die("the team has %d threads instead of %u", omp_get_num_threads(),
                        participant_count());
    barrier_loop_serve((unsigned)omp_get_thread_num(), wait_for_team);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    barrier_loop_init();
    GOMP_parallel(run, NULL, participant_count(), 0);
    return 0;
}
