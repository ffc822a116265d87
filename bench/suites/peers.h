/* How the communication libraries are set up: on shared memory, and as fast as they go. */
#ifndef LULL_BENCH_PEERS_H
#define LULL_BENCH_PEERS_H

#include "harness/case.h"

/* `yields` is for more ranks than CPUs. */
struct subject peer_open_mpi(bool yields);
struct subject peer_open_mpi_copying(bool yields);
struct subject peer_open_mpi_tcp(void);
/* It decides by itself whether to yield. Only TCP reaches a process that it spawns. */
struct subject peer_open_mpi_default(bool spawns);
struct subject peer_mpich(bool uses_tcp);
struct subject peer_ucx(bool yields);
struct subject peer_gasnet(bool yields);

/* One of the MPI libraries under `lull exec` with those options. */
struct subject peer_under_lull(struct subject stock, const char *options);

/* Makes each rank of a lull job a host of its own. */
#define PEER_LULL_ON_TCP "LULL_TRANSPORT=ofi LULL_RAILS=lo FI_PROVIDER=tcp"

struct subject peer_lull_on_tcp(const char *arguments);

#endif
