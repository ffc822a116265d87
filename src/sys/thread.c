#include "sys/thread.h"

LULL_THREAD_LOCAL struct lull_seat *lull_current_seat;
