#ifndef LULL_TEST_FAKE_MPI_H
#define LULL_TEST_FAKE_MPI_H

int MPI_Init(void *argc, void *argv);
int PMPI_Get_library_version(char *version, int *length);
int MPI_Sendrecv(const int *out, int count, int type, int to, int tag, int *in, int room,
                 int in_type, int from, int in_tag, int communicator, int *status);
int MPI_Test(int *request, int *flag, int *status);
int MPI_Finalize(void);

#endif
