// One thread stops another, from C++. The other polls through the inline function's exported copy.
#include <lull/lull.h>

#include <atomic>
#include <cstdio>
#include <dlfcn.h>
#include <thread>

int main()
{
    auto copy = reinterpret_cast<void (*)(lull_mutator *)>(dlsym(RTLD_DEFAULT, "lull_safepoint"));
    lull_world *world = nullptr;
    if (copy == nullptr || lull_world_create(nullptr, &world) != 0)
        return 1;
    std::atomic<bool> attached{false};
    std::atomic<bool> done{false};
    std::thread mutator([&] {
        lull_mutator *self = nullptr;
        lull_mutator_attach(world, nullptr, &self);
        lull_safepoint(self);
        attached = true;
        while (!done)
            copy(self);
    });
    while (!attached)
        std::this_thread::yield();
    lull_world_stop(world, LULL_FOREVER);
    auto ignore = [](const lull_mutator_view *, void *) {};
    std::printf("stopped: %d\n", lull_world_visit(world, ignore, nullptr));
    done = true;
    lull_world_resume(world);
    mutator.join();
    return lull_world_destroy(world);
}
