/* Checking, computing and agreeing on the last round, for all the patterns. */
#include "common.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

int world_rank;
int world_size;

void check(bool condition, const char *message)
{
    if (condition)
        return;
    warnx("rank %d: %s", world_rank, message);
    _exit(EXIT_FAILURE);
}

void work(uint64_t ns)
{
    /* Each multiply and add depends on the last, and takes four cycles. */
    uint64_t value = ns;
    for (uint64_t cycles = 0; cycles < 3 * ns; cycles += 4) {
        value = value * UINT64_C(6364136223846793005) + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

bool agree_on_last(bool is_last)
{
    int own = world_rank == 0 ? is_last : 2;
    int sum = 0;
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    check(sum / 2 == world_size - 1, "an allreduce gave a wrong sum");
    return sum % 2 != 0;
}
