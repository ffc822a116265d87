/* Asks the C library for each thread's stack once. See stack.h. */
#include "sys/stack.h"

#include "sys/thread.h"

#include <pthread.h>
#include <stdint.h>

static LULL_THREAD_LOCAL void *stack_low;
static LULL_THREAD_LOCAL size_t stack_size; /* 0 until it is known */

bool lull_stack_measure(size_t *size, size_t *left)
{
    pthread_attr_t attributes;
    if (stack_size == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack_low, &stack_size);
        pthread_attr_destroy(&attributes);
    }
    *size = stack_size;
    /* Not a local's address, because AddressSanitizer may keep locals on the heap. */
    *left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack_low;
    return *left < stack_size;
}
