/* Seeing the work on a network that an MPI library does and does not report. */
#ifndef LULL_MPI_NETWORK_H
#define LULL_MPI_NETWORK_H

/* Once MPI has started, and so has loaded its transports. */
void lull_network_watch(void);

#endif
