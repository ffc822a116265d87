#include "sync/notifier.h"

LULL_THREAD_LOCAL unsigned lull_notifies_among_several;

enum lull_peer lull_notifier_locate(void *notifier, int cpu)
{
    return lull_peer_on(LULL_GET(&((struct lull_notifier *)notifier)->cpu) - 1, cpu);
}
