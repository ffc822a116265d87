/* Subjects for the communication libraries, configured for their best speed on one host. */
#ifndef LULL_BENCH_SUITES_PEERS_H
#define LULL_BENCH_SUITES_PEERS_H

#include "harness/case.h"

/* `yields` makes a library yield while it waits, which suits more ranks than CPUs. */
struct subject peer_open_mpi(bool yields);
struct subject peer_open_mpi_copying(bool yields);
struct subject peer_open_mpi_tcp(void);
/* Open MPI left to decide whether to yield. `spawns` adds TCP, which spawned processes need. */
struct subject peer_open_mpi_default(bool spawns);
/* Returns the Open MPI subject `stock`, changed to run LAMMPS with its OPENMP package. */
struct subject peer_lammps_openmp(struct subject stock);
struct subject peer_mpich(bool uses_tcp);
struct subject peer_ucx(bool yields);
struct subject peer_gasnet(bool yields);

/* Returns the MPI subject `stock`, changed to run under `lull exec` with `options`. */
struct subject peer_under_lull(struct subject stock, const char *options);

/* This environment makes a lull job treat each rank as a separate host. */
#define PEER_LULL_ON_TCP "LULL_TRANSPORT=ofi LULL_RAILS=lo FI_PROVIDER=tcp"

struct subject peer_lull_on_tcp(const char *arguments);

#endif
