/*
 * A rank that serves one-sided requests is blocked all the while, and must not be taken for idle.
 * Open MPI reports nothing that comes over TCP, nor what its components poll UCX for by themselves,
 * and libfabric shows nothing of a remote access.
 */
#include "preload/mpi/network.h"

#include "preload/common/hooks.h"
#include "preload/mpi/thread.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

static unsigned (*progress_worker)(void *worker);

static ssize_t count_bytes(ssize_t bytes)
{
    if (bytes > 0) {
        lull_mpi_progress();
    }
    return bytes;
}

static ssize_t watch_readv(int fd, const struct iovec *parts, int count)
{
    return count_bytes(readv(fd, parts, count));
}

static ssize_t watch_recv(int fd, void *buffer, size_t size, int flags)
{
    return count_bytes(recv(fd, buffer, size, flags));
}

static ssize_t watch_recvmsg(int fd, struct msghdr *message, int flags)
{
    return count_bytes(recvmsg(fd, message, flags));
}

static unsigned watch_worker(void *worker)
{
    unsigned events = progress_worker(worker);
    count_bytes(events);
    return events;
}

static bool has_name(const struct lull_object *object, const char *start)
{
    return strncmp(basename(object->path), start, strlen(start)) == 0;
}

static bool watch(const struct lull_object *object, void *arg)
{
    (void)arg;
    bool is_open_mpi = has_name(object, "mca_") || has_name(object, "libmca_") ||
                       has_name(object, "libopen-pal") ||
                       lull_object_symbol(object, "ompi_mpi_init") != NULL;
    if (is_open_mpi || has_name(object, "libfabric")) {
        lull_hook_import(object, "readv", (lull_function)watch_readv);
        lull_hook_import(object, "recv", (lull_function)watch_recv);
        lull_hook_import(object, "recvmsg", (lull_function)watch_recvmsg);
    }
    if (is_open_mpi && progress_worker != NULL) {
        lull_hook_import(object, "ucp_worker_progress", (lull_function)watch_worker);
    }
    return false;
}

void lull_network_watch(void)
{
    struct lull_object ucx;
    if (lull_objects_find("ucp_worker_progress", &ucx)) {
        progress_worker = (unsigned (*)(void *))lull_object_function(&ucx, "ucp_worker_progress");
    }
    lull_objects_visit(watch, NULL);
}
