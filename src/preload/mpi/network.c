/*
 * A rank that serves one-sided requests stays in one blocking call all the while, and would go to
 * sleep if it seemed idle. Open MPI reports no progress for data that arrives over TCP, or that its
 * components get by polling UCX themselves, and libfabric reports none for a remote access. So here
 * any data that those libraries receive counts as progress.
 */
#include "preload/mpi/network.h"

#include "preload/common/hooks.h"
#include "preload/mpi/thread.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

static unsigned (*progress_worker)(void *worker);

static ssize_t progress_if_positive(ssize_t bytes)
{
    if (bytes > 0) {
        lull_mpi_progress();
    }
    return bytes;
}

static ssize_t on_readv(int fd, const struct iovec *parts, int count)
{
    return progress_if_positive(readv(fd, parts, count));
}

static ssize_t on_recv(int fd, void *buffer, size_t size, int flags)
{
    return progress_if_positive(recv(fd, buffer, size, flags));
}

static ssize_t on_recvmsg(int fd, struct msghdr *message, int flags)
{
    return progress_if_positive(recvmsg(fd, message, flags));
}

static unsigned on_worker_progress(void *worker)
{
    unsigned events = progress_worker(worker);
    progress_if_positive(events);
    return events;
}

static bool hook_object(const struct lull_object *object, void *arg)
{
    (void)arg;
    const char *file = basename(object->path);
    bool is_open_mpi = fnmatch("@(mca_|libmca_|libopen-pal)*", file, FNM_EXTMATCH) == 0 ||
                       lull_object_symbol(object, "ompi_mpi_init") != NULL;
    if (is_open_mpi || fnmatch("libfabric*", file, 0) == 0) {
        lull_hook_import(object, "readv", (lull_function)on_readv);
        lull_hook_import(object, "recv", (lull_function)on_recv);
        lull_hook_import(object, "recvmsg", (lull_function)on_recvmsg);
    }
    if (is_open_mpi && progress_worker != NULL) {
        lull_hook_import(object, "ucp_worker_progress", (lull_function)on_worker_progress);
    }
    return false;
}

void lull_network_hook(void)
{
    struct lull_object ucx;
    if (lull_objects_find("ucp_worker_progress", &ucx)) {
        progress_worker = (unsigned (*)(void *))lull_object_function(&ucx, "ucp_worker_progress");
    }
    lull_objects_visit(hook_object, NULL, NULL);
}
