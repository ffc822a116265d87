/*
 * A token goes round the ranks and one spawned process. Between runs that process must use no CPU,
 * so it blocks on a pipe from rank 0, which sends it the size of the work to start each run.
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

static MPI_Comm link_between;
static MPI_Comm everybody;
static int starts[2];

static void disconnect(void)
{
    MPI_Comm_free(&everybody);
    MPI_Comm_disconnect(&link_between);
}

void spawn_serve(MPI_Comm parent)
{
    link_between = parent;
    MPI_Intercomm_merge(parent, 1, &everybody);
    char path[PIPE_PATH_BYTES] = "";
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, everybody);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    check(fd >= 0, "the spawned process cannot open its pipe");
    MPI_Barrier(everybody);

    struct ring ring = ring_blocking(everybody);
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
    MPI_Comm_spawn("/bin/sh", arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &link_between,
                   MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(link_between, 0, &everybody);

    check(pipe2(starts, O_CLOEXEC) == 0, "cannot make a pipe");
    char path[PIPE_PATH_BYTES] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), starts[0]);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, everybody);
    MPI_Barrier(everybody);
}

static void close_peer(void)
{
    close(starts[0]);
    close(starts[1]);
    disconnect();
}

static uint64_t run_spawn(const struct pattern_run *run)
{
    if (world_rank == 0)
        check(write(starts[1], &run->work_ns, sizeof run->work_ns) > 0, "cannot write to the pipe");
    struct ring ring = ring_blocking(everybody);
    return ring_run(&ring, run);
}

const struct pattern PATTERN_SPAWN = {"spawn", run_spawn, open_peer, .close = close_peer};
