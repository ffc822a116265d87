/* Alternates products of OpenBLAS and loops of OpenMP, each of which reads the other's result. */
#include "common.h"

#include <cblas.h>
#include <stdio.h>

enum {
    SIDE = 128,
    CELLS = SIDE * SIDE,
    ROUNDS = 6
};

int main(void)
{
    static double matrix[CELLS];
    static double square[CELLS];
    fill(matrix, CELLS, 1);
    openblas_set_num_threads(2);
    for (int round = 0; round < ROUNDS; round++) {
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, SIDE, SIDE, SIDE, 1, matrix, SIDE,
                    matrix, SIDE, 0, square, SIDE);
#pragma omp parallel for
        for (int i = 0; i < CELLS; i++)
            matrix[i] = square[i] / (1 + square[i] * square[i]);
    }
    print_digest("matrix", matrix, sizeof matrix);
    puts("done");
    return 0;
}
