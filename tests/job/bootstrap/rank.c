/*
 * The program that test_launchers.py starts. It joins twice, checks that the ranks are one job, and
 * prints its place. With the argument "abort", the last rank aborts the job instead, and with
 * "fail" rank 0 fails between the two jobs.
 *
 * Built with WITH_MPI, it initializes MPI first. With the argument "split" it then supplies its own
 * all-gather, on a communicator of the even or of the odd ranks.
 */
#include <lull/job.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef WITH_MPI
#include <mpi.h>

static int allgather(const void *input, void *output, size_t size, void *communicator)
{
    return MPI_Allgather(input, (int)size, MPI_BYTE, output, (int)size, MPI_BYTE,
                         *(MPI_Comm *)communicator);
}

static void split(lull_job_options *options)
{
    static MPI_Comm half;
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_rank(half, &options->rank);
    MPI_Comm_size(half, &options->rank_count);
    options->allgather = allgather;
    options->allgather_arg = &half;
}
#endif

static bool run_job(const lull_job_options *options, bool aborts)
{
    lull_job *job = NULL;
    if (lull_job_join(options, LULL_FOREVER, &job) < 0) {
        return false;
    }
    int32_t sum = lull_job_rank(job);
    int result = lull_job_allreduce(job, &sum, &sum, 1, LULL_INT32, LULL_SUM, LULL_FOREVER);
    if (aborts && lull_job_rank(job) == lull_job_size(job) - 1) {
        lull_job_abort(job, 42);
    }
    if (aborts) {
        /* Only the launcher can end this. */
        pause();
    }
    printf("rank %d of %d, host %d of %d, sum %d\n", lull_job_rank(job), lull_job_size(job),
           lull_job_host_of(job, lull_job_rank(job)), lull_job_host_count(job), sum);
    return lull_job_leave(job, LULL_FOREVER) == 0 && result == 0;
}

int main(int argc, char **argv)
{
    lull_job_options options = {.size = sizeof options};
    const char *word = argc > 1 ? argv[1] : "";
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    if (strcmp(word, "split") == 0) {
        split(&options);
    }
#endif
    const char *rank = getenv("PMI_RANK");
    bool fails = strcmp(word, "fail") == 0 && rank != NULL && strcmp(rank, "0") == 0;
    bool succeeded =
        run_job(&options, strcmp(word, "abort") == 0) && !fails && run_job(&options, false);
    if (!succeeded) {
        (void)fprintf(stderr, "%s\n", lull_last_error());
    }
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
