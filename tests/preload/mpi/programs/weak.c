/* A program that would use MPI if it were linked with one. */
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Init(int *argc, char ***argv) __attribute__((weak));

int main(void)
{
    puts(MPI_Init != NULL || dlsym(RTLD_DEFAULT, "PMPI_Send") != NULL ? "some MPI" : "no MPI");
    return 0;
}
