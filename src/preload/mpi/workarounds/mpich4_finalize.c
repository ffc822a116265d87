/*
 * MPICH 4.0 closes its UCX endpoints, and then blocks in read() for the launcher's barrier. Over
 * TCP, closing an endpoint needs a reply from the peer. So a rank waits forever if its peer is
 * already blocked in that read(). This happens when a rank is slow to leave its last call, as it is
 * after a sleep. The workaround keeps polling the UCX worker during the read(), from the first
 * close until the worker is destroyed.
 */
#include "preload/mpi/workarounds/mpich4_finalize.h"

#include "wait/poll.h"

#include <errno.h>
#include <unistd.h>

_Atomic(void *) lull_mpich_first_worker;
LULL_THREAD_LOCAL bool lull_mpi_is_finalizing;

static struct {
    unsigned (*progress)(void *worker);
    void *(*disconnect)(void *endpoint);
    void (*destroy)(void *worker);
} ucx;

static LULL_THREAD_LOCAL bool is_closing;

static void *on_disconnect(void *endpoint)
{
    is_closing = lull_mpi_is_finalizing && LULL_GET(&lull_mpich_first_worker) != NULL;
    return ucx.disconnect(endpoint);
}

static void on_destroy(void *worker)
{
    is_closing = false;
    LULL_SET(&lull_mpich_first_worker, NULL);
    ucx.destroy(worker);
}

static bool poll_and_check_input(void *arg)
{
    ucx.progress(LULL_GET(&lull_mpich_first_worker));
    return lull_poll_descriptors(arg, 1, 0) != -ETIMEDOUT;
}

static ssize_t on_read(int fd, void *buffer, size_t size)
{
    if (is_closing && lull_mpi_is_finalizing) {
        is_closing = false;
        lull_poll_forever(poll_and_check_input, &(struct pollfd){.fd = fd, .events = POLLIN});
        is_closing = true;
    }
    return read(fd, buffer, size);
}

void lull_mpich4_fix_finalize(const struct lull_object *library, lull_lookup_fn lookup)
{
    ucx.progress = (unsigned (*)(void *))lookup("ucp_worker_progress");
    ucx.disconnect = (void *(*)(void *))lookup("ucp_disconnect_nb");
    ucx.destroy = (void (*)(void *))lookup("ucp_worker_destroy");
    if (lull_hook_import(library, "ucp_worker_destroy", (lull_function)on_destroy) &&
        lull_hook_import(library, "ucp_disconnect_nb", (lull_function)on_disconnect)) {
        lull_hook_import(library, "read", (lull_function)on_read);
    }
}
