/*
 * An OpenMP runtime's barrier. The program makes the calls that GCC makes for `omp parallel` and
 * `omp barrier`. libgomp and libomp both have them, so either can be linked with either compiler.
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
    if ((unsigned)omp_get_num_threads() != party_count())
        party_die("the team has %d threads instead of %u", omp_get_num_threads(), party_count());
    meet_serve((unsigned)omp_get_thread_num(), wait_for_team);
}

int main(int argc, char **argv)
{
    party_init(argc, argv);
    meet_prepare();
    GOMP_parallel(run, NULL, party_count(), 0);
    return 0;
}
