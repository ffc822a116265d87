/* Creates the trace file, and appends events to it in batches. */
#include "trace/output.h"

#include "sys/nanoseconds.h"
#include "trace/text.h"
#include "trace/types.h"

#include <lull/base.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char separator[] = ",\n";
static const char closing[] = "\n]\n";

enum {
    CLOSING_BYTES = sizeof closing - 1,
    BATCH_BYTES = 64 * 1024,
    STATE_BYTES = sizeof "\"ended\":false,\"dropped\":9223372036854775807}}" - 1,
    /* File names can collide, since an exec keeps the process id and containers reuse ids. */
    MAX_NAME_ATTEMPTS = 100000
};

static struct {
    int fd;
    struct stat identity;
    off_t end;     /* the offset of the closing bracket's line; 0 until the header is written */
    uint64_t lost; /* events that could not be written */
    char header[LULL_OUTPUT_EVENT_BYTES];
    size_t state_offset;
    bool state_is_stale;
    size_t batched;
    char batch[BATCH_BYTES];
} output = {.fd = -1};

/*
 * Whether the descriptor still refers to the trace file. A program may close descriptors that it
 * does not own, and then get the same number for a file of its own.
 */
static bool is_still_ours(void)
{
    struct stat status;
    return fstat(output.fd, &status) == 0 && status.st_dev == output.identity.st_dev &&
           status.st_ino == output.identity.st_ino;
}

/* Returns the number of bytes written. It stops at the file size limit, to avoid SIGXFSZ. */
static size_t write_at(const char *bytes, size_t size, off_t offset)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)offset + size) {
        size = limit.rlim_cur > (rlim_t)offset ? limit.rlim_cur - (rlim_t)offset : 0;
    }
    size_t done = 0;
    while (done < size && is_still_ours()) {
        ssize_t wrote = pwrite(output.fd, bytes + done, size - done, offset + (off_t)done);
        if (wrote > 0) {
            done += (size_t)wrote;
        } else if (wrote == 0 || errno != EINTR) {
            break;
        }
    }
    return done;
}

static void truncate_at(off_t size)
{
    while (is_still_ours() && ftruncate(output.fd, size) < 0 && errno == EINTR) {
    }
}

/* Updates the header's fixed-length state in memory. lull_output_flush() writes it out. */
static void set_state(uint64_t dropped, bool ended)
{
    char state[STATE_BYTES];
    memset(state, ' ', sizeof state);
    char *at = lull_put_literal(state, ended ? "\"ended\":true" : "\"ended\":false");
    lull_put_literal(lull_put_number(lull_put_literal(at, ",\"dropped\":"), dropped), "}}");
    output.state_is_stale |= memcmp(output.header + output.state_offset, state, sizeof state) != 0;
    memcpy(output.header + output.state_offset, state, sizeof state);
}

static void compose_header(const char *host)
{
    char program[LULL_TRACE_NAME_BYTES];
    lull_text_copy(program, sizeof program, program_invocation_short_name);
    char *at = lull_put_literal(output.header, "[\n{\"ph\":\"M\",\"name\":\"lull_trace\",\"pid\":");
    at = lull_put_signed(at, getpid());
    at = lull_put_signed(lull_put_literal(at, ",\"args\":{\"version\":"), LULL_TRACE_VERSION);
    at = lull_put_text(lull_put_literal(at, ",\"lull\":\""), lull_version());
    at = lull_put_text(lull_put_literal(at, "\",\"program\":\""), program);
    at = lull_put_text(lull_put_literal(at, "\",\"host\":\""), host);
    at = lull_put_number(lull_put_literal(at, "\",\"cpus\":"), lull_usable_cpus());
    at = lull_put_time(lull_put_literal(at, ",\"unix_time_us\":"), lull_read_clock(CLOCK_REALTIME));
    at = lull_put_literal(at, ",");
    output.state_offset = (size_t)(at - output.header);
    lull_put_literal(at + STATE_BYTES, closing);
    set_state(0, false);
}

static void write_header(void)
{
    size_t size = output.state_offset + STATE_BYTES;
    if (write_at(output.header, size + CLOSING_BYTES, 0) == size + CLOSING_BYTES) {
        output.end = (off_t)size;
        output.state_is_stale = false;
    } else {
        truncate_at(0);
    }
}

static int make_directories(char *path)
{
    /* Errors are ignored here, because any that matters also fails the last mkdir(). */
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, ACCESSPERMS);
        *slash = '/';
    }
    return mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST ? 0 : -errno;
}

static int create_file(const char *directory, const char *host)
{
    for (int number = 1; number <= MAX_NAME_ATTEMPTS; number++) {
        char suffix[sizeof "-2147483647"] = "";
        char path[PATH_MAX];
        if (number > 1) {
            (void)snprintf(suffix, sizeof suffix, "-%d", number);
        }
        if (snprintf(path, sizeof path, "%s/lull-%.*s-%d%s.json", directory,
                     (int)strcspn(host, "./"), host, getpid(), suffix) >= (int)sizeof path) {
            return -ENAMETOOLONG;
        }
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
        if (fd >= 0 || errno != EEXIST) {
            return fd >= 0 ? fd : -errno;
        }
    }
    return -EEXIST;
}

/* If the trace got the number of a closed standard stream, the program would print into it. */
static int move_past_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO) {
        return fd;
    }
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int result = moved >= 0 ? moved : -errno;
    close(fd);
    return result;
}

int lull_output_open(char *directory)
{
    struct utsname system = {0};
    uname(&system);
    int result = make_directories(directory);
    if (result == 0) {
        result = move_past_standard_streams(create_file(directory, system.nodename));
    }
    if (result < 0) {
        return result;
    }
    output.fd = result;
    fstat(output.fd, &output.identity);
    output.end = 0;
    output.lost = 0;
    output.batched = 0;
    compose_header(system.nodename);
    write_header();
    return 0;
}

/*
 * For a batch that was only partly written, returns the length of the complete events in that part
 * which leave room for the closing bracket.
 */
static size_t whole_events_within(size_t written)
{
    size_t kept = written > CLOSING_BYTES ? written - CLOSING_BYTES : 0;
    while (kept > 0 && output.batch[kept + 1] != '\n') {
        kept--;
    }
    return kept;
}

static void write_batch(void)
{
    if (output.end == 0) {
        write_header();
    }
    if (output.batched == 0) {
        return;
    }
    lull_put_literal(output.batch + output.batched, closing);
    size_t size = output.batched + CLOSING_BYTES;
    size_t written = output.end != 0 ? write_at(output.batch, size, output.end) : 0;
    size_t kept = written == size ? output.batched : whole_events_within(written);
    output.end += (off_t)kept;
    if (written != size && written != 0) {
        write_at(closing, CLOSING_BYTES, output.end);
        truncate_at(output.end + CLOSING_BYTES);
    }
    for (size_t index = kept; index < output.batched; index++) {
        output.lost += output.batch[index] == '\n';
    }
    output.batched = 0;
}

char *lull_output_begin(void)
{
    if (output.batched + sizeof separator + LULL_OUTPUT_EVENT_BYTES + sizeof closing >
        BATCH_BYTES) {
        write_batch();
    }
    return lull_put_literal(output.batch + output.batched, separator);
}

void lull_output_commit(const char *end)
{
    output.batched = (size_t)(end - output.batch);
}

void lull_output_flush(uint64_t dropped, bool ended)
{
    write_batch();
    set_state(dropped + output.lost, ended);
    if (output.state_is_stale && output.end != 0) {
        output.state_is_stale = write_at(output.header + output.state_offset, STATE_BYTES,
                                         (off_t)output.state_offset) != STATE_BYTES;
    }
}

void lull_output_close(void)
{
    if (output.fd >= 0 && is_still_ours()) {
        close(output.fd);
    }
    output.fd = -1;
}
