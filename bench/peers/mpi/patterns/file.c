/* Each round, every rank writes a block of one temporary file collectively, and reads it back. */
#include "common.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCK_WORDS = 8192
};

static MPI_File file;

static void open_file(void)
{
    char path[PATH_MAX] = "";
    if (world_rank == 0) {
        const char *folder = getenv("TMPDIR");
        (void)snprintf(path, sizeof path, "%s/lull-file-XXXXXX", folder != NULL ? folder : "/tmp");
        int fd = mkstemp(path);
        check(fd >= 0, "cannot make a temporary file");
        close(fd);
    }
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    /* Once every rank has opened the file it is unlinked, so that a killed job leaves nothing. */
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        unlink(path);
}

static void close_file(void)
{
    MPI_File_close(&file);
}

static uint64_t run_file(const struct pattern_run *run)
{
    static uint64_t block[BLOCK_WORDS];
    uint64_t *sequence = &block[BLOCK_WORDS - 1];
    MPI_Offset offset = world_rank * (MPI_Offset)sizeof block;
    uint64_t rounds = 0;
    for (bool is_last = false; !is_last; rounds++) {
        work(run->work_ns);
        *sequence += (uint64_t)world_rank + 1;
        MPI_File_write_at_all(file, offset, block, BLOCK_WORDS, MPI_UINT64_T, MPI_STATUS_IGNORE);
        /*
         * MPI may delegate this block's write to another rank. After this allreduce that write is
         * done.
         */
        is_last = agree_on_last(run->is_last(rounds));
        uint64_t stored = 0;
        MPI_File_read_at(file, offset + (MPI_Offset)(sizeof block - sizeof stored), &stored, 1,
                         MPI_UINT64_T, MPI_STATUS_IGNORE);
        check(stored == *sequence, "the file holds something else");
    }
    return world_rank == 0 ? rounds : 0;
}

const struct pattern PATTERN_FILE = {"file", run_file, open_file, .close = close_file};
