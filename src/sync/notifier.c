#include "sync/notifier.h"

LULL_THREAD_LOCAL unsigned lull_notifies_among_several;

enum lull_peer lull_notifier_locate(void *notifier, int cpu)
{
    int known = LULL_GET(&((struct lull_notifier *)notifier)->cpu);
    return known == LULL_NOTIFIER_SEVERAL_CPUS ? LULL_PEER_ELSEWHERE : lull_peer_on(known - 1, cpu);
}
