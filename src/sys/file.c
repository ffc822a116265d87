/* Reads small text files with plain system calls, so that signal handlers can do it. */
#include "sys/file.h"

#include "sys/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static int open_below_root(const char *path)
{
    const char *root = lull_setting_text(LULL_SETTING_SYSROOT);
    if (root == NULL) {
        return open(path, O_RDONLY | O_CLOEXEC);
    }
    int directory = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        return -1;
    }
    int fd = openat(directory, path + strspn(path, "/"), O_RDONLY | O_CLOEXEC);
    close(directory);
    return fd;
}

struct file {
    int fd;
    int cancel_state;
};

/* Calls on files are cancellation points, and the caller may be in the middle of a protocol. */
static bool open_file(struct file *file, const char *path)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &file->cancel_state);
    file->fd = open_below_root(path);
    if (file->fd < 0) {
        pthread_setcancelstate(file->cancel_state, NULL);
    }
    return file->fd >= 0;
}

static void close_file(const struct file *file)
{
    close(file->fd);
    pthread_setcancelstate(file->cancel_state, NULL);
}

/* Returns the number of bytes read, which is below `size` only at end of file or on an error. */
static size_t fill(int fd, char *buffer, size_t size)
{
    size_t filled = 0;
    while (filled < size) {
        ssize_t got = read(fd, buffer + filled, size - filled);
        if (got > 0) {
            filled += (size_t)got;
        } else if (got == 0 || errno != EINTR) {
            break;
        }
    }
    return filled;
}

int lull_file_read(const char *path, char *text, size_t size)
{
    struct file file;
    if (!open_file(&file, path)) {
        return -errno;
    }
    text[fill(file.fd, text, size - 1)] = '\0';
    close_file(&file);
    return 0;
}

bool lull_file_find_line(const char *path, char *buffer, size_t size,
                         bool (*visit)(char *line, void *arg), void *arg)
{
    struct file file;
    if (!open_file(&file, path)) {
        return false;
    }
    bool found = false;
    bool overlong = false;
    bool ended = false;
    size_t buffered = 0;
    while (!found && !ended) {
        buffered += fill(file.fd, buffer + buffered, size - 1 - buffered);
        ended = buffered < size - 1;
        buffer[buffered] = '\0';
        char *line = buffer;
        char *end = NULL;
        while (!found && (end = strchr(line, '\n')) != NULL) {
            *end = '\0';
            found = !overlong && visit(line, arg);
            overlong = false;
            line = end + 1;
        }
        if (ended) {
            found = found || (!overlong && *line != '\0' && visit(line, arg));
        } else if (line == buffer) {
            overlong = true;
            buffered = 0;
        } else {
            buffered -= (size_t)(line - buffer);
            memmove(buffer, line, buffered);
        }
    }
    close_file(&file);
    return found;
}
