#include "compress.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    /* About a millisecond of work between two checkpoints. */
    CHUNK_BYTES = 16 * 1024,
    WINDOW_BITS = 15,
    GZIP_HEADER = 16,
    MEMORY_LEVEL = 8,
    /* The memory that deflate needs, by the formula in zconf.h. */
    DEFLATE_BYTES = (1 << (WINDOW_BITS + 2)) + (1 << (MEMORY_LEVEL + 9))
};

static bool fail(struct compression *job, const char *action, int error)
{
    if (job->error == 0) {
        job->error = error;
        job->action = action;
    }
    return false;
}

static bool deflate_chunk(struct compression *job, z_stream *stream, int flush, FILE *output)
{
    unsigned char chunk[CHUNK_BYTES];
    do {
        stream->next_out = chunk;
        stream->avail_out = sizeof chunk;
        deflate(stream, flush);
        size_t size = sizeof chunk - stream->avail_out;
        job->bytes_out += size;
        if (fwrite(chunk, 1, size, output) != size) {
            return fail(job, "write", errno);
        }
    } while (stream->avail_out == 0);
    return true;
}

static void copy(lull_task *task, struct compression *job, FILE *input, FILE *output)
{
    /* With little CPU to spare, the cheap level keeps the queue moving. */
    job->level = lull_pool_is_throttled(job->pool) ? Z_BEST_SPEED : Z_BEST_COMPRESSION;
    z_stream stream = {0};
    if (deflateInit2(&stream, job->level, Z_DEFLATED, WINDOW_BITS + GZIP_HEADER, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        fail(job, "compress", ENOMEM);
        return;
    }
    lull_task_report_memory(task, DEFLATE_BYTES);
    unsigned char chunk[CHUNK_BYTES];
    for (bool goes_on = true; goes_on;) {
        stream.next_in = chunk;
        stream.avail_in = (unsigned)fread(chunk, 1, sizeof chunk, input);
        job->bytes_in += stream.avail_in;
        bool is_last = stream.avail_in < sizeof chunk;
        if (ferror(input)) {
            goes_on = fail(job, "read", errno);
        } else if (lull_task_checkpoint(task) == -ECANCELED) {
            goes_on = fail(job, "compress", ECANCELED);
        } else {
            goes_on =
                deflate_chunk(job, &stream, is_last ? Z_FINISH : Z_NO_FLUSH, output) && !is_last;
        }
    }
    deflateEnd(&stream);
}

static void write_beside(lull_task *task, struct compression *job, FILE *input, mode_t mode)
{
    char final[PATH_MAX];
    char draft[PATH_MAX];
    if (snprintf(final, sizeof final, "%s.gz", job->path) >= PATH_MAX ||
        snprintf(draft, sizeof draft, "%s.XXXXXX", job->path) >= PATH_MAX) {
        fail(job, "create the output", ENAMETOOLONG);
        return;
    }
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) {
        fail(job, "create the output", errno);
        return;
    }
    FILE *output = fdopen(fd, "w");
    if (output == NULL) {
        fail(job, "create the output", errno);
        close(fd);
    } else {
        copy(task, job, input, output);
        fchmod(fd, mode & ACCESSPERMS);
        if (fclose(output) != 0) {
            fail(job, "write", errno);
        }
    }
    /* Unlike rename(), this fails if the name is taken. */
    if (job->error == 0 && link(draft, final) != 0) {
        fail(job, "create the output", errno);
    }
    unlink(draft);
}

void compress_file(lull_task *task, void *compression)
{
    struct compression *job = compression;
    struct stat status;
    FILE *input = fopen(job->path, "re");
    if (input == NULL || fstat(fileno(input), &status) != 0) {
        fail(job, "open", errno);
    } else {
        write_beside(task, job, input, status.st_mode);
    }
    if (input != NULL) {
        (void)fclose(input);
    }
}
