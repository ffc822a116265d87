/*
 * Usage: blocktime call|setenv MILLISECONDS REGIONS
 *        blocktime restart
 *
 * Runs that many regions, sets libomp's blocktime, and requires that it stays as it was set. Or it
 * requires that lull chooses a blocktime again each time that libomp has started afresh.
 */
#include "common.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_REGIONS = 1000
};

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

/*
 * lull ignores a serial phase if the thread was preempted, so this may take several. Their regions
 * have one thread, because a yield to a worker would count as a preemption.
 */
static void await_blocktime_of_lull(void)
{
    blocktime_in_region();
    await_sleeping_threads();
    int blocktime = -1;
    for (int region = 0; blocktime != 0; region++) {
        require(region < MAX_REGIONS, "lull chooses a blocktime");
        long_serial_phase();
#pragma omp parallel num_threads(1)
        blocktime = kmp_get_blocktime();
    }
}

static void restart(void)
{
    await_blocktime_of_lull();
    run_in_child(await_blocktime_of_lull);
    require(omp_pause_resource_all(omp_pause_hard) == 0, "pausing");
    await_blocktime_of_lull();
}

static void choose(const char *way, const char *milliseconds, long regions_before)
{
    int chosen = (int)strtol(milliseconds, NULL, 10);
    for (long region = 0; region < regions_before; region++) {
        long_serial_phase();
        blocktime_in_region();
    }
    if (strcmp(way, "setenv") == 0) {
        require(setenv("KMP_BLOCKTIME", milliseconds, 1) == 0, "setenv");
    } else {
        kmp_set_blocktime(chosen);
    }
    for (int region = 0; region < 4; region++) {
        long_serial_phase();
        require(blocktime_in_region() == chosen, "the blocktime after a serial phase");
    }
    /* lull keeps a history for each region, and this one has none. */
#pragma omp parallel
    require(kmp_get_blocktime() == chosen, "the blocktime of another region");
}

int main(int argc, char **argv)
{
    if (argc == 4) {
        choose(argv[1], argv[2], strtol(argv[3], NULL, 10));
    } else {
        require(argc == 2 && strcmp(argv[1], "restart") == 0, "usage");
        restart();
    }
    puts("done");
    return 0;
}
