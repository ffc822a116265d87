/*
 * MPICH 4.0 closes its UCX endpoints, and then blocks in read() for the launcher's barrier. Over
 * TCP a close needs the peer's answer, so a rank whose peer has got that far waits for ever. That
 * takes a rank that is slow to leave its last call, as one that has slept is. So here the worker is
 * still polled during that read, from the first close until it is destroyed.
 */
#include "preload/mpi/workarounds/workarounds.h"

#include "preload/mpi/library.h"
#include "preload/mpi/thread.h"
#include "wait/poll.h"

#include <errno.h>
#include <unistd.h>

_Atomic(void *) lull_mpich_first_worker;

static struct {
    unsigned (*progress)(void *worker);
    void *(*disconnect)(void *endpoint);
    void (*destroy)(void *worker);
} ucx;

static LULL_THREAD_LOCAL bool is_closing;

static void *current_worker(void)
{
    return atomic_load_explicit(&lull_mpich_first_worker, memory_order_relaxed);
}

static void *disconnect(void *endpoint)
{
    is_closing = lull_mpi_self.is_ending && current_worker() != NULL;
    return ucx.disconnect(endpoint);
}

static void destroy(void *worker)
{
    is_closing = false;
    atomic_store_explicit(&lull_mpich_first_worker, NULL, memory_order_relaxed);
    ucx.destroy(worker);
}

static bool has_input(void *arg)
{
    ucx.progress(current_worker());
    return lull_poll_descriptors(arg, 1, 0) != -ETIMEDOUT;
}

static ssize_t read_and_answer(int fd, void *buffer, size_t size)
{
    if (is_closing && lull_mpi_self.is_ending) {
        is_closing = false;
        lull_poll_forever(has_input, &(struct pollfd){.fd = fd, .events = POLLIN});
        is_closing = true;
    }
    return read(fd, buffer, size);
}

void lull_mpich4_mend_finalize(const struct lull_object *library)
{
    ucx.progress = (unsigned (*)(void *))lull_mpi_function("ucp_worker_progress");
    ucx.disconnect = (void *(*)(void *))lull_mpi_function("ucp_disconnect_nb");
    ucx.destroy = (void (*)(void *))lull_mpi_function("ucp_worker_destroy");
    if (lull_hook_import(library, "ucp_worker_destroy", (lull_function)destroy) &&
        lull_hook_import(library, "ucp_disconnect_nb", (lull_function)disconnect)) {
        lull_hook_import(library, "read", (lull_function)read_and_answer);
    }
}
