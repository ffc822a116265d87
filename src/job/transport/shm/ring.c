/* The one variable of ring.h. */
#include "job/transport/shm/ring.h"

LULL_THREAD_LOCAL const void *lull_next_line_hint;
