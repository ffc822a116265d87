/*
 * A token goes around the ranks and one spawned process. That process must use no CPU between runs,
 * so it blocks on a pipe, to which rank 0 writes the size of the work at the start of each run.
 */
#include "common.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PIPE_PATH_BYTES = 64
};

static MPI_Comm intercomm;
static MPI_Comm merged;
static int start_pipe[2];

static void disconnect(void)
{
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&intercomm);
}

void spawn_serve(MPI_Comm parent)
{
    intercomm = parent;
    MPI_Intercomm_merge(parent, 1, &merged);
    char path[PIPE_PATH_BYTES] = "";
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, merged);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    check(fd >= 0, "the spawned process cannot open its pipe");
    MPI_Barrier(merged);

    struct ring ring = ring_blocking(merged);
    struct pattern_run run = {0};
    while (read(fd, &run.work_ns, sizeof run.work_ns) == sizeof run.work_ns)
        ring_run(&ring, &run);
    close(fd);
    disconnect();
}

static void open_peer(void)
{
    const char *wrapper = getenv("PATTERN_WRAPPER");
    char script[3 * PATH_MAX];
    (void)snprintf(script, sizeof script, "exec %s \"$0\"", wrapper != NULL ? wrapper : "");
    char program[PATH_MAX] = "";
    check(readlink("/proc/self/exe", program, sizeof program - 1) > 0, "cannot find the program");
    char *arguments[] = {(char[]){"-c"}, script, program, NULL};
    MPI_Comm_spawn("/bin/sh", arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &intercomm,
                   MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(intercomm, 0, &merged);

    check(pipe2(start_pipe, O_CLOEXEC) == 0, "cannot make a pipe");
    char path[PIPE_PATH_BYTES] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), start_pipe[0]);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, merged);
    MPI_Barrier(merged);
}

static void close_peer(void)
{
    close(start_pipe[0]);
    close(start_pipe[1]);
    disconnect();
}

static uint64_t run_spawn(const struct pattern_run *run)
{
    if (world_rank == 0)
        check(write(start_pipe[1], &run->work_ns, sizeof run->work_ns) > 0,
              "cannot write to the pipe");
    struct ring ring = ring_blocking(merged);
    return ring_run(&ring, run);
}

const struct pattern PATTERN_SPAWN = {"spawn", run_spawn, open_peer, .close = close_peer};
