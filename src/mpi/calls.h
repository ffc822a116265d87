/* The wrappers of MPI's functions. */
#ifndef LULL_MPI_CALLS_H
#define LULL_MPI_CALLS_H

enum {
    /* What a wrapper returns if the process has no such function: MPI_ERR_OTHER in MPICH. */
    LULL_MPI_MISSING = 15
};

/* Redirects the calls of MPI 4's functions in the objects that are loaded now. */
void lull_calls_redirect_newer(void);

#endif
