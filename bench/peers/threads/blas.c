/*
 * Small programs on OpenBLAS's own threads: matrix products, alone or in alternation with OpenMP
 * loops. Each trial reports a hash of its last result.
 */
#include "peers/threads/small.h"

#include <string.h>

enum {
    MAX_SIZE = 512
};

/* This is BLAS's Fortran interface, which needs no header. */
void dgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const double *alpha, const double *a, const int *lda, const double *b,
            const int *ldb, const double *beta, double *c, const int *ldc);

static double factor[MAX_SIZE * MAX_SIZE];
static double product[MAX_SIZE * MAX_SIZE];

static void multiply(const struct small_load *load)
{
    int n = (int)load->size;
    dgemm_("N", "N", &n, &n, &n, &(double){1}, factor, &n, factor, &n, &(double){0}, product, &n);
}

/* Applies an activation function to the product, as a layer of a neural network does. */
static void multiply_and_loop(const struct small_load *load)
{
    multiply(load);
#pragma omp parallel for schedule(static)
    for (unsigned i = 0; i < load->size * load->size; i++)
        product[i] /= 1 + product[i] * product[i];
}

static void run_and_hash(struct participant_trial *trial, const struct small_pattern *pattern,
                         const struct small_load *load)
{
    if (load->size == 0 || load->size > MAX_SIZE)
        participant_die("the size must be from 1 to %d: %s", MAX_SIZE, trial->command);
    small_time_rounds(trial, pattern, load);
    uint64_t state = 0;
    for (unsigned i = 0; i < load->size * load->size; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &product[i], sizeof bits);
        state = state * 31 + bits;
    }
    participant_report(trial, "state", state);
}

int main(int argc, char **argv)
{
    static const struct small_pattern PATTERNS[] = {
        {"dgemm", multiply, run_and_hash}, {"alternating", multiply_and_loop, run_and_hash}, {0}};
    participant_init(argc, argv);
    for (size_t i = 0; i < BENCH_COUNT(factor); i++)
        factor[i] = 1 / (double)(i % MAX_SIZE + 3);
    small_serve(PATTERNS);
    return 0;
}
