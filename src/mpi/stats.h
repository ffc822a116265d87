/* What a rank tells of its waits: the line of LULL_MPI_STATS, and its part of the event log. */
#ifndef LULL_MPI_STATS_H
#define LULL_MPI_STATS_H

#include <stdbool.h>

/* Has the line printed at exit. `title` names the library, and must last. False without memory. */
bool lull_mpi_stats_start(const char *title);

/* Does nothing unless the event log is on. */
void lull_mpi_stats_trace(void);

#endif
