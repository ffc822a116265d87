/* Defines the thread-local flag that wait/callback.h describes. */
#include "wait/callback.h"

LULL_THREAD_LOCAL bool lull_thread_in_callback;
