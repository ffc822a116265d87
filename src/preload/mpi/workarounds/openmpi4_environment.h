/* Makes the mpirun of Open MPI 4 pass lull's environment variables to ranks on other hosts. */
#ifndef LULL_MPI_OPENMPI4_ENVIRONMENT_H
#define LULL_MPI_OPENMPI4_ENVIRONMENT_H

/* Call it in every process whenever objects have been loaded. It has an effect only in mpirun. */
void lull_openmpi4_forward_environment(void);

#endif
