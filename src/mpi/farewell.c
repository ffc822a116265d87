/*
 * MPICH 4.0 closes its UCX endpoints, and then blocks in read() for the launcher's barrier. Over
 * TCP a close needs the peer's answer, so a rank whose peer has got that far waits for ever. That
 * takes a rank that is slow to leave its last call, as one that has slept is. So here the worker is
 * still polled during that read, from the first close until it is destroyed.
 */
#include "mpi/farewell.h"

#include "mpi/library.h"
#include "sys/thread.h"
#include "wait/poll.h"

#include <errno.h>
#include <unistd.h>

static struct {
    void *worker;
    unsigned (*progress)(void *worker);
    void *(*disconnect)(void *endpoint);
    void (*destroy)(void *worker);
} ucx;

static LULL_THREAD_LOCAL bool is_closing;

static void *disconnect(void *endpoint)
{
    is_closing = ucx.worker != NULL;
    return ucx.disconnect(endpoint);
}

static void destroy(void *worker)
{
    is_closing = false;
    ucx.worker = NULL;
    ucx.destroy(worker);
}

static bool has_input(void *arg)
{
    ucx.progress(ucx.worker);
    return lull_poll_descriptors(arg, 1, 0) != -ETIMEDOUT;
}

static ssize_t read_and_answer(int fd, void *buffer, size_t size)
{
    if (is_closing) {
        is_closing = false;
        lull_poll_forever(has_input, &(struct pollfd){.fd = fd, .events = POLLIN});
        is_closing = true;
    }
    return read(fd, buffer, size);
}

void lull_farewell_begin(const struct link_map *library, void *worker)
{
    ucx.worker = worker;
    ucx.progress = (unsigned (*)(void *))lull_mpi_function("ucp_worker_progress");
    ucx.disconnect = (void *(*)(void *))lull_mpi_function("ucp_disconnect_nb");
    ucx.destroy = (void (*)(void *))lull_mpi_function("ucp_worker_destroy");
    if (lull_slots_redirect(library, "ucp_worker_destroy", (lull_function)destroy) &&
        lull_slots_redirect(library, "ucp_disconnect_nb", (lull_function)disconnect)) {
        lull_slots_redirect(library, "read", (lull_function)read_and_answer);
    }
}
