/* A program that links the fake MPI library of fake_mpi.c. */
#include "fake_mpi.h"

#include <stdio.h>

int main(void)
{
    printf("init %d\n", MPI_Init(NULL, NULL));
    int in = 0;
    int status = 0;
    int result = MPI_Sendrecv(&(int){77}, 1, 2, 3, 4, &in, 5, 6, 7, 8, 9, &status);
    printf("sendrecv %d %d %d\n", result, in, status);
    int request = 20000;
    for (int done = 0; !done;) {
        MPI_Test(&request, &done, &status);
    }
    printf("test %d\n", status);
    return MPI_Finalize();
}
