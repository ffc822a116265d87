// An exception leaves each kind of callback, which is forbidden. Later errors must name that cause,
// and destroying the engine must put the thread right.
#include <lull/lull.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <sys/eventfd.h>
#include <unistd.h>

static int readable_fd;

static int add_source(lull_engine *engine)
{
    lull_source_options options{};
    options.size = sizeof options;
    options.poll = [](lull_source *, void *) -> int { throw 1; };
    lull_source *source = nullptr;
    return lull_source_add(engine, &options, &source);
}

static int add_arm(lull_engine *engine)
{
    lull_source_options options{};
    options.size = sizeof options;
    options.poll = [](lull_source *, void *) { return 0; };
    options.arm = [](void *) -> int { throw 1; };
    options.fd = readable_fd;
    lull_source *source = nullptr;
    return lull_source_add(engine, &options, &source);
}

static int add_descriptor(lull_engine *engine)
{
    lull_descriptor_options options{};
    options.size = sizeof options;
    options.ready = [](lull_descriptor *, unsigned, void *) { throw 1; };
    options.fd = readable_fd;
    lull_descriptor *descriptor = nullptr;
    return lull_descriptor_add(engine, &options, &descriptor);
}

static int add_timer(lull_engine *engine)
{
    lull_timer_options options{};
    options.size = sizeof options;
    options.fire = [](lull_timer *, void *) { throw 1; };
    lull_timer *timer = nullptr;
    return lull_timer_add(engine, &options, &timer);
}

static int add_post(lull_engine *engine)
{
    return lull_engine_post(
        engine, [](void *) { throw 1; }, nullptr);
}

static bool never(void *)
{
    return false;
}

static const char *check(int (*add)(lull_engine *))
{
    lull_engine *engine = nullptr;
    if (lull_engine_create(nullptr, &engine) != 0 || add(engine) != 0)
        return lull_last_error();
    try {
        lull_progress_until(engine, never, nullptr, LULL_FOREVER);
        return "nothing was thrown";
    } catch (int) {
    }
    if (lull_poll_until(never, nullptr, 1) != -EDEADLK ||
        std::strstr(lull_last_error(), "exception") == nullptr)
        return "the error does not name the cause";
    lull_engine_destroy(engine);
    return lull_poll_until(never, nullptr, 1) == -ETIMEDOUT ? "ok" : lull_last_error();
}

int main()
{
    readable_fd = eventfd(1, 0);
    for (auto add : {add_source, add_arm, add_descriptor, add_timer, add_post})
        std::puts(check(add));
    close(readable_fd);
}
