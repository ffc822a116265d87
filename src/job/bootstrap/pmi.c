/*
 * A client of the PMI-1 wire protocol, which provides the all-gather of allgather.h. Each request
 * and each reply is one line of words of the form name=value. The process stays a client from its
 * first join until it exits, because the launcher closes the socket once it has finalized.
 */
#include "job/bootstrap/pmi.h"

#include "job/bootstrap/allgather.h"
#include "sys/nanoseconds.h"
#include "wait/poll.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long a process that is ending waits for the launcher's reply. */
#define EXIT_REPLY_NS (2 * LULL_SECOND)

enum {
    /* The longest line and the longest name of a key-value space, in MPICH and in Slurm. */
    LINE_BYTES = 1024,
    SPACE_BYTES = 256,
    /* The data of one value. As hexadecimal text, it leaves room in a line for those and a key. */
    VALUE_BYTES = 320
};

/* Only the thread that is joining writes these. */
static pid_t client; /* the process that has initialized the connection, or 0 */
static int server;   /* the socket */
static char space[SPACE_BYTES + 1];
static unsigned gather_count; /* part of each key, since a key can be set only once */
/* A request has had no reply. A later request would take that reply for its own. */
static bool is_out_of_step;

/* Returns the variable's value if that is a number from 0 to INT_MAX, and otherwise -1. */
static int number_in(const char *variable)
{
    const char *text = secure_getenv(variable);
    char *end = NULL;
    long number = text != NULL ? strtol(text, &end, 10) : -1;
    return number >= 0 && number <= INT_MAX && end != text && *end == '\0' ? (int)number : -1;
}

bool lull_pmi_is_offered(void)
{
    struct stat status;
    return fstat(number_in("PMI_FD"), &status) == 0 && S_ISSOCK(status.st_mode);
}

static int is_client_library(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)size;
    (void)arg;
    static const char *const names[] = {"/libmpi.", "/libmpi_", "/libmpich", "/libpmi.",
                                        "/libpmi2."};
    const char *file = strrchr(object->dlpi_name, '/');
    for (size_t index = 0; file != NULL && index < sizeof names / sizeof *names; index++) {
        if (strncmp(file, names[index], strlen(names[index])) == 0) {
            return 1;
        }
    }
    return 0;
}

/* This finds an MPI library that is linked statically. */
__attribute__((weak, visibility("default"))) int PMPI_Init(int *count, char ***arguments);

bool lull_pmi_has_other_client(void)
{
    /* A library that is loaded after lull's first join does not take the socket from lull. */
    return client == 0 && (PMPI_Init != NULL || dl_iterate_phdr(is_client_library, NULL) != 0);
}

static int fail_closed(void)
{
    return lull_fail(-ECONNRESET, "the launcher has closed its PMI connection");
}

static int read_line(char line[LINE_BYTES], uint64_t deadline)
{
    for (size_t length = 0; length < LINE_BYTES;) {
        int result =
            lull_poll_descriptors(&(struct pollfd){.fd = server, .events = POLLIN}, 1, deadline);
        if (result < 0) {
            return result;
        }
        ssize_t count = recv(server, line + length, LINE_BYTES - length, MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
            return fail_closed();
        }
        length += count > 0 ? (size_t)count : 0;
        if (length > 0 && line[length - 1] == '\n') {
            line[length - 1] = '\0';
            return 0;
        }
    }
    return lull_fail(-EPROTO, "the launcher has sent a PMI reply of over 1,024 bytes");
}

/* Returns what follows `name`, such as " rc=", in the reply, or "" if it has no such word. */
static const char *value_of(const char *reply, const char *name)
{
    const char *word = strstr(reply, name);
    return word != NULL ? word + strlen(name) : "";
}

/* Sends a request, and stores the reply. The socket is empty, so the send does not have to wait. */
__attribute__((format(printf, 3, 4))) static int request(char reply[LINE_BYTES], uint64_t deadline,
                                                         const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    int result = send(server, line, (size_t)length, MSG_NOSIGNAL) == length
                     ? read_line(reply, deadline)
                     : fail_closed();
    is_out_of_step |= result < 0;
    if (result == 0 && strtol(value_of(reply, " rc="), NULL, 10) != 0) {
        return lull_set_error(-EIO, "the launcher has refused the PMI request %.*s: %.100s",
                              (int)strcspn(line, " \n"), line, reply);
    }
    return result;
}

static int put_value(int rank, size_t offset, const unsigned char *data, size_t size,
                     uint64_t deadline)
{
    char text[2 * VALUE_BYTES + 1] = "";
    for (size_t index = 0; index < size; index++) {
        (void)snprintf(text + 2 * index, 3, "%02x", data[index]);
    }
    char reply[LINE_BYTES];
    return request(reply, deadline, "cmd=put kvsname=%s key=lull-%u-%d-%zu value=%s\n", space,
                   gather_count, rank, offset, text);
}

static int get_value(int rank, size_t offset, unsigned char *data, size_t size, uint64_t deadline)
{
    char reply[LINE_BYTES];
    int result = request(reply, deadline, "cmd=get kvsname=%s key=lull-%u-%d-%zu\n", space,
                         gather_count, rank, offset);
    if (result < 0) {
        return result;
    }
    const char *text = value_of(reply, " value=");
    if (strspn(text, "0123456789abcdef") != 2 * size) {
        return lull_set_error(-EPROTO, "the launcher has a malformed value for rank %d", rank);
    }
    for (size_t index = 0; index < size; index++) {
        const char digits[] = {text[2 * index], text[2 * index + 1], '\0'};
        data[index] = (unsigned char)strtoul(digits, NULL, 16);
    }
    return 0;
}

static int allgather(struct lull_placement *placement, const void *input, void *output, size_t size,
                     uint64_t deadline)
{
    int result = 0;
    gather_count++;
    for (size_t offset = 0; result == 0 && offset < size; offset += VALUE_BYTES) {
        result = put_value(placement->rank, offset, (const unsigned char *)input + offset,
                           lull_min(size - offset, VALUE_BYTES), deadline);
    }
    char reply[LINE_BYTES];
    result = result < 0 ? result : request(reply, deadline, "cmd=barrier_in\n");
    for (int rank = 0; rank < placement->size; rank++) {
        for (size_t offset = 0; result == 0 && offset < size; offset += VALUE_BYTES) {
            result = get_value(rank, offset, (unsigned char *)output + (size_t)rank * size + offset,
                               lull_min(size - offset, VALUE_BYTES), deadline);
        }
    }
    return result == -ETIMEDOUT
               ? lull_set_error(result, "not all of the job's %d ranks had joined by the deadline",
                                placement->size)
               : result;
}

static void abort_job(int status)
{
    char reply[LINE_BYTES];
    request(reply, lull_now() + EXIT_REPLY_NS, "cmd=abort exitcode=%d\n", status);
}

/*
 * Runs at exit, in forked children too. A client that exits without this makes the launcher end the
 * job, which is right after a failure: the other ranks may be waiting for it in another join.
 */
static void finalize(int status, void *unused)
{
    (void)unused;
    char reply[LINE_BYTES];
    if (getpid() == client && status == 0 && !is_out_of_step) {
        request(reply, lull_now() + EXIT_REPLY_NS, "cmd=finalize\n");
    }
}

static int initialise(uint64_t deadline)
{
    client = getpid();
    server = number_in("PMI_FD");
    /* A program that this rank starts must not join in its place. */
    if (fcntl(server, F_SETFD, FD_CLOEXEC) < 0 || on_exit(finalize, NULL) != 0) {
        return lull_fail_errno("take over the launcher's PMI connection");
    }
    /* Unlike atexit(), on_exit() would call into a library that has been unloaded, so this pins it.
     */
    Dl_info self;
    if (dladdr(&client, &self) != 0) {
        dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
    char reply[LINE_BYTES];
    int result = request(reply, deadline, "cmd=init pmi_version=1 pmi_subversion=1\n");
    result = result < 0 ? result : request(reply, deadline, "cmd=get_my_kvsname\n");
    if (result == 0) {
        const char *name = value_of(reply, " kvsname=");
        (void)snprintf(space, sizeof space, "%.*s", (int)strcspn(name, " "), name);
    }
    return result;
}

int lull_pmi_place(struct lull_placement *placement, uint64_t deadline)
{
    placement->rank = number_in("PMI_RANK");
    placement->size = number_in("PMI_SIZE");
    if (placement->rank < 0 || placement->rank >= placement->size) {
        return lull_fail(-EINVAL, "PMI_FD is set, but PMI_RANK is not a number below PMI_SIZE");
    }
    if (client != 0 && client != getpid()) {
        return lull_fail(-EPERM, "this process is a rank's child, which cannot join in its place");
    }
    if (is_out_of_step) {
        return lull_fail(-EALREADY, "an earlier join has timed out, and PMI cannot cancel it");
    }
    int result = client == 0 ? initialise(deadline) : 0;
    placement->allgather = (struct lull_allgather){.run = allgather, .abort = abort_job};
    return result < 0 ? result : lull_allgather_place(placement, deadline);
}
