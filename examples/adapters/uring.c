/*
 * Sleeps until three io_uring timeouts have completed.
 *
 *     cc uring.c $(pkg-config --cflags --libs lull-uring) && ./a.out
 */
#include <lull/uring.h>

#include <err.h>
#include <liburing.h>
#include <stdio.h>
#include <string.h>

enum {
    TIMEOUTS = 3
};

static void complete(lull_source *source, const struct io_uring_cqe *const *cqes, size_t count,
                     void *left)
{
    (void)source;
    for (size_t i = 0; i < count; i++)
        printf("timeout %llu: %s\n", cqes[i]->user_data, strerror(-cqes[i]->res));
    *(size_t *)left -= count;
}

static bool none_left(void *left)
{
    return *(size_t *)left == 0;
}

int main(void)
{
    struct io_uring ring;
    int status = io_uring_queue_init(8, &ring, 0);
    if (status < 0)
        errx(77, "io_uring is not available: %s", strerror(-status));

    size_t left = TIMEOUTS;
    lull_engine *engine = NULL;
    lull_uring_options options = {.size = sizeof options, .complete = complete, .arg = &left};
    if (lull_engine_create(NULL, &engine) < 0 || lull_uring_add(engine, &ring, &options, NULL) < 0)
        errx(1, "%s", lull_last_error());

    struct __kernel_timespec delays[TIMEOUTS];
    for (unsigned i = 0; i < TIMEOUTS; i++) {
        delays[i] = (struct __kernel_timespec){.tv_nsec = (i + 1) * 10000000LL};
        struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);
        io_uring_prep_timeout(sqe, &delays[i], 0, 0);
        io_uring_sqe_set_data64(sqe, i);
    }
    if (io_uring_submit(&ring) != TIMEOUTS)
        errx(1, "io_uring_submit failed");

    if (lull_progress_until(engine, none_left, &left, LULL_FOREVER) < 0)
        errx(1, "%s", lull_last_error());
    lull_engine_destroy(engine);
    io_uring_queue_exit(&ring);
    return 0;
}
