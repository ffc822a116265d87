/*
 * An engine lives in a libuv loop, which sleeps on its descriptor and its timeout. Here a lull
 * timer and a call posted from libuv's thread pool both run on the loop's thread.
 *
 *     cc libuv.c $(pkg-config --cflags --libs lull libuv) && ./a.out
 */
#include <lull/lull.h>

#include <err.h>
#include <stdio.h>
#include <uv.h>

static lull_engine *engine;
static int left = 2;

static uv_poll_t readable;
static uv_timer_t timeout;
static uv_prepare_t before_wait;
static uv_check_t after_wait;

static void must(int status)
{
    if (status < 0)
        errx(1, "%s", lull_last_error());
}

/* The descriptor and the timeout only end the loop's wait; dispatch() does the work. */
static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)handle;
    (void)events;
    if (status < 0)
        errx(1, "%s", uv_strerror(status));
}

static void on_timeout(uv_timer_t *handle)
{
    (void)handle;
}

static void prepare(uv_prepare_t *handle)
{
    (void)handle;
    int timeout_ms = 0;
    must(lull_engine_prepare(engine, &timeout_ms));
    /* Callbacks may just have run, and finished the job. */
    if (left == 0)
        timeout_ms = 0;
    if (timeout_ms < 0)
        uv_timer_stop(&timeout);
    else
        uv_timer_start(&timeout, on_timeout, (uint64_t)timeout_ms, 0);
}

static void dispatch(uv_check_t *handle)
{
    must(lull_engine_dispatch(engine));
    if (left > 0)
        return;
    uv_close((uv_handle_t *)&readable, NULL);
    uv_close((uv_handle_t *)&timeout, NULL);
    uv_close((uv_handle_t *)&before_wait, NULL);
    uv_close((uv_handle_t *)handle, NULL);
}

static void host_engine(uv_loop_t *loop)
{
    if (uv_poll_init(loop, &readable, lull_engine_fd(engine)) < 0)
        errx(1, "libuv cannot watch the engine");
    uv_poll_start(&readable, UV_READABLE, on_readable);
    uv_timer_init(loop, &timeout);
    uv_prepare_init(loop, &before_wait);
    uv_prepare_start(&before_wait, prepare);
    uv_check_init(loop, &after_wait);
    uv_check_start(&after_wait, dispatch);
}

static void fired(lull_timer *timer, void *arg)
{
    (void)timer;
    (void)arg;
    puts("the timer fired");
    left--;
}

static void posted(void *arg)
{
    (void)arg;
    puts("the posted call ran");
    left--;
}

static void work(uv_work_t *request)
{
    (void)request;
    uv_sleep(10);
    must(lull_engine_post(engine, posted, NULL));
}

int main(void)
{
    uv_loop_t *loop = uv_default_loop();
    must(lull_engine_create(NULL, &engine));
    host_engine(loop);

    lull_timer_options timer = {
        .size = sizeof timer, .fire = fired, .deadline = lull_now() + 20000000};
    must(lull_timer_add(engine, &timer, NULL));
    uv_work_t request;
    uv_queue_work(loop, &request, work, NULL);

    uv_run(loop, UV_RUN_DEFAULT);
    lull_engine_destroy(engine);
    return uv_loop_close(loop) != 0;
}
