// One thread waits for another, from C++.
#include <lull/lull.h>

#include <atomic>
#include <cstdio>
#include <thread>

// As a runtime's own macro would have it.
#define WAIT_UNTIL(event, condition)                                                               \
    do {                                                                                           \
        lull_waiter waiter;                                                                        \
        lull_waiter_begin(&waiter, event, LULL_FOREVER);                                           \
        while (!(condition) && lull_waiter_idle(&waiter) == 0) {                                   \
        }                                                                                          \
        lull_waiter_end(&waiter);                                                                  \
    } while (0)

int main()
{
    lull_event event;
    std::atomic<bool> done{false};
    std::atomic<bool> started{false};
    if (lull_event_init(&event, 0) != 0)
        return 1;
    std::thread notifier([&] {
        WAIT_UNTIL(&event, started.load());
        done = started.load();
        lull_event_notify(&event);
    });
    started = true;
    lull_event_notify(&event);
    auto is_done = [](void *flag) { return static_cast<std::atomic<bool> *>(flag)->load(); };
    int result = lull_event_wait(&event, is_done, &done, LULL_FOREVER);
    notifier.join();
    std::printf("waited: %d\n", result);
}
