/* How the communication libraries are set up: on shared memory, and as fast as they go. */
#ifndef LULL_BENCH_PEERS_H
#define LULL_BENCH_PEERS_H

#include "case.h"

/* `yields` is for more ranks than CPUs. */
struct subject peer_open_mpi(bool yields);
struct subject peer_open_mpi_copying(bool yields);
struct subject peer_ucx(bool yields);
struct subject peer_gasnet(bool yields);

#endif
