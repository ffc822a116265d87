/* Detects network traffic that the MPI library handles without reporting it as progress. */
#ifndef LULL_MPI_NETWORK_H
#define LULL_MPI_NETWORK_H

/* Installs the hooks. Call it after MPI has started, and so has loaded its transports. */
void lull_network_hook(void);

#endif
