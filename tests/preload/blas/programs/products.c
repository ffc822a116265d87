/*
 * Usage: products routines|sizes|callers|fork|idle
 *
 * Prints digests of results of OpenBLAS. The matrices are just large enough to be given to its
 * threads.
 */
#include "common.h"

#include <cblas.h>
#include <stdio.h>
#include <string.h>

enum {
    SIDE = 160,
    CELLS = SIDE * SIDE,
    CALLERS = 3
};

void dgetrf_(const int *rows, const int *columns, double *matrix, const int *stride, int *pivots,
             int *info);

static double left[CELLS];
static double right[CELLS];
static double results[CALLERS][CELLS];

static void *multiply(void *caller)
{
    int index = *(int *)caller;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, SIDE, SIDE, SIDE, 1 + index, left, SIDE,
                right, SIDE, 0, results[index], SIDE);
    return NULL;
}

static void print_product(void)
{
    memset(results, 0, sizeof results);
    multiply(&(int){0});
    printf("%d threads: ", openblas_get_num_threads());
    print_digest("dgemm", results[0], sizeof results[0]);
}

/* Each level of BLAS, and the LU factorisation, has its own way to wait for the other threads. */
static void routines(void)
{
    printf("ddot %a\n", cblas_ddot(CELLS, left, 1, right, 1));
    cblas_dgemv(CblasColMajor, CblasNoTrans, SIDE, SIDE, 1, left, SIDE, right, 1, 0, results[0], 1);
    print_digest("dgemv", results[0], SIDE * sizeof(double));
    print_product();
    const int side = SIDE;
    int pivots[SIDE];
    int info = 0;
    dgetrf_(&side, &side, left, &side, pivots, &info);
    require(info == 0, "dgetrf");
    print_digest("dgetrf", left, sizeof left);
}

static void sizes(void)
{
    const int threads[] = {1, 4, 2, 3};
    for (size_t index = 0; index < COUNT(threads); index++) {
        openblas_set_num_threads(threads[index]);
        print_product();
    }
}

static void callers(void)
{
    run_on_threads(CALLERS, multiply);
    print_digest("callers", results, sizeof results);
}

/* OpenBLAS ends its workers before a fork, whether they spin or sleep, and starts them again. */
static void forks(void)
{
    print_product();
    run_in_child(print_product);
    print_product();
    await_sleeping_threads();
    run_in_child(print_product);
    print_product();
}

static void idle(void)
{
    print_product();
    await_sleeping_threads();
    print_product();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"routines", routines},
                 {"sizes", sizes},
                 {"callers", callers},
                 {"fork", forks},
                 {"idle", idle}};
    fill(left, CELLS, 1);
    fill(right, CELLS, 2);
    /* The variable cannot ask for more threads than there are CPUs, but this call can. */
    openblas_set_num_threads(2);
    for (size_t index = 0; argc == 2 && index < COUNT(modes); index++) {
        if (strcmp(argv[1], modes[index].name) == 0) {
            modes[index].run();
            puts("done");
            return 0;
        }
    }
    fail("usage");
}
