/* The part of the mpi suite that runs a real application. */
#ifndef LULL_BENCH_SUITES_LAMMPS_H
#define LULL_BENCH_SUITES_LAMMPS_H

void lammps_run_cases(void);

#endif
