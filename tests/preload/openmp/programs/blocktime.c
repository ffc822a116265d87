/*
 * Usage: blocktime MILLISECONDS REGIONS
 *
 * Runs that many regions, sets libomp's blocktime, and requires that it stays as it was set.
 */
#include "common.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int blocktime_in_region(void)
{
    int blocktime = -1;
#pragma omp parallel
#pragma omp master
    blocktime = kmp_get_blocktime();
    return blocktime;
}

/* After such a serial phase lull would choose 0. */
static void long_serial_phase(void)
{
    usleep(3000);
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage");
    int chosen = (int)strtol(argv[1], NULL, 10);
    for (long region = strtol(argv[2], NULL, 10); region > 0; region--) {
        long_serial_phase();
        blocktime_in_region();
    }
    kmp_set_blocktime(chosen);
    for (int region = 0; region < 4; region++) {
        long_serial_phase();
        require(blocktime_in_region() == chosen, "the blocktime after a serial phase");
    }
    /* lull keeps a history for each region, and this one has none. */
#pragma omp parallel
    require(kmp_get_blocktime() == chosen, "the blocktime of another region");
    puts("done");
    return 0;
}
