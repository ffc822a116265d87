/* The message benchmarks of party/link.h, over MPI_COMM_WORLD. */
#ifndef LULL_BENCH_MPI_MESSAGES_H
#define LULL_BENCH_MPI_MESSAGES_H

void messages_serve(unsigned rank);

#endif
