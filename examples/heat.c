/*
 * Heat spreading along a rod: an ordinary OpenMP program that knows nothing of lull. Its threads
 * wait for each other after every step. Start two copies at once, with and without `lull exec`.
 */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CELLS_PER_THREAD = 100000,
    STEPS = 500
};

int main(void)
{
    size_t cells = (size_t)omp_get_max_threads() * CELLS_PER_THREAD;
    double *memory = calloc(2 * cells, sizeof *memory);
    if (memory == NULL) {
        perror("heat");
        return EXIT_FAILURE;
    }
    double *now = memory;
    double *next = memory + cells;
    now[cells / 2] = 1000;

    double start = omp_get_wtime();
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel for
        for (size_t i = 1; i < cells - 1; i++)
            next[i] = (now[i - 1] + now[i] + now[i + 1]) / 3;
        double *previous = now;
        now = next;
        next = previous;
    }
    printf("%.3f s, and the middle is at %.17g degrees\n", omp_get_wtime() - start, now[cells / 2]);
    free(memory);
    return EXIT_SUCCESS;
}
