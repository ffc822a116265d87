// One thread waits for another, from C++.
#include <lull/lull.h>

#include <atomic>
#include <cstdio>
#include <thread>

int main()
{
    lull_event event;
    std::atomic<bool> done{false};
    if (lull_event_init(&event, 0) != 0)
        return 1;
    std::thread notifier([&] {
        done = true;
        lull_event_notify(&event);
    });
    auto is_done = [](void *flag) { return static_cast<std::atomic<bool> *>(flag)->load(); };
    int result = lull_event_wait(&event, is_done, &done, LULL_FOREVER);
    notifier.join();
    std::printf("waited: %d\n", result);
}
