/* The extent of the calling thread's stack, which is assumed to grow down. */
#ifndef LULL_SYS_STACK_H
#define LULL_SYS_STACK_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Finds the size of the thread's stack, and how many bytes of it are left below the caller. Returns
 * false if that is unknown, or if the caller runs on another stack, such as a fiber's. A thread's
 * first call allocates memory and may read a file.
 */
bool lull_stack_measure(size_t *size, size_t *left);

#endif
