/* A library that uses OpenMP, as an extension module of Python does. load.c opens it. */
#include <omp.h>

int module_run(void);
int module_run(void)
{
    int sum = 0;
#pragma omp parallel for ordered schedule(static, 1)
    for (int i = 1; i <= 4; i++) {
#pragma omp ordered
        sum = 10 * sum + i;
    }
    return sum;
}

/* Ends the calling thread's workers. */
int module_stop(void);
int module_stop(void)
{
    return omp_pause_resource_all(omp_pause_hard);
}

/* All copies of this module can be given the same lock. */
void module_set_lock(omp_lock_t *lock);
void module_set_lock(omp_lock_t *lock)
{
    omp_set_lock(lock);
}

void module_unset_lock(omp_lock_t *lock);
void module_unset_lock(omp_lock_t *lock)
{
    omp_unset_lock(lock);
}
