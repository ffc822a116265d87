/* The message benchmarks of harness/participant/channel.h, over MPI_COMM_WORLD. */
#ifndef LULL_BENCH_PEERS_MPI_MESSAGES_H
#define LULL_BENCH_PEERS_MPI_MESSAGES_H

void messages_serve(unsigned rank);

#endif
