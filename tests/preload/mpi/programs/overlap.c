/*
 * Starts large operations on two ranks and watches their buffers without calling MPI, so it
 * finishes only if a progress thread advances them. With an argument, it exits early without
 * MPI_Finalize().
 */
#include "common.h"

#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGE = 1 << 19
};

static double out[LARGE];
static double in[LARGE];

/* This deliberately reads a buffer that MPI is still writing. */
__attribute__((no_sanitize("thread"))) static void await_value(double value)
{
    const volatile double *watched = in;
    while (watched[0] != value || watched[LARGE - 1] != value) {
        usleep(500);
    }
}

/* MPICH would keep its lock after a longjmp() out of a call. */
#ifndef MPICH
static jmp_buf jump_target;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI prescribes the type. */
static void jump(MPI_Comm *communicator, int *code, ...)
{
    (void)communicator;
    (void)code;
    longjmp(jump_target, 1);
}

/* After such a jump, the progress thread must not assume that the program is still inside MPI. */
static void leave_a_call_by_a_jump(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    if (setjmp(jump_target) == 0) {
        MPI_Send(out, 1, MPI_DOUBLE, size, 0, WORLD);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}
#endif

/* Neither a closed file nor one that failed to open may keep the progress thread from polling. */
static void open_and_close_files(void)
{
    MPI_File file;
    require(MPI_File_open(MPI_COMM_SELF, "/dev/null/none", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) !=
                MPI_SUCCESS,
            "it opened a file that cannot exist");
    require(MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) ==
                MPI_SUCCESS,
            "it cannot open a file");
    MPI_File_close(&file);
}

static bool status_has(const char *path, const char *name, unsigned long long *blocked)
{
    FILE *file = fopen(path, "re");
    bool has_name = false;
    for (char line[256]; file != NULL && fgets(line, sizeof line, file) != NULL;) {
        has_name |= strstr(line, name) != NULL;
        if (strncmp(line, "SigBlk:", strlen("SigBlk:")) == 0) {
            *blocked = strtoull(line + strlen("SigBlk:"), NULL, 16);
        }
    }
    return file != NULL && fclose(file) == 0 && has_name;
}

/*
 * The progress thread must not block faults: it touches the program's buffers, and a blocked fault
 * kills the process without running its handler.
 */
static void check_the_threads_signals(void)
{
    glob_t found;
    require(glob("/proc/self/task/*/status", 0, NULL, &found) == 0, "it cannot list its threads");
    unsigned long long blocked = 0;
    size_t index = 0;
    while (index < found.gl_pathc && !status_has(found.gl_pathv[index], "lull-mpi", &blocked)) {
        index++;
    }
    require(index < found.gl_pathc, "there is no progress thread");
    require((blocked >> (SIGINT - 1) & 1) == 1, "the thread takes the program's signals");
    require((blocked >> (SIGSEGV - 1) & 1) == 0, "the thread blocks faults");
    globfree(&found);
}

int main(int argc, char **argv)
{
    (void)argv;
    start(MPI_THREAD_SINGLE);
    int level = 0;
    MPI_Query_thread(&level);
    print_line("multiple %d", level == MPI_THREAD_MULTIPLE);
    if (argc > 1) {
        return 0;
    }
#ifndef MPICH
    leave_a_call_by_a_jump();
#endif
    open_and_close_files();
    for (int index = 0; index < LARGE; index++) {
        out[index] = rank + 1;
    }
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(in, LARGE, MPI_DOUBLE, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Isend(out, LARGE, MPI_DOUBLE, 1 - rank, 0, WORLD, &requests[1]);
    await_value(2 - rank);
    MPI_Waitall(2, requests, statuses);
    print_line("transfer");
    MPI_Iallreduce(out, in, LARGE, MPI_DOUBLE, MPI_SUM, WORLD, requests);
    await_value(3);
    MPI_Wait(requests, statuses);
    print_line("iallreduce");
    check_the_threads_signals();
    MPI_Finalize();
    return 0;
}
