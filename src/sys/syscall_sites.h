/*
 * The inline system calls in another library's machine code: finding them, and redirecting them to
 * a C function. Only the preload library uses this.
 */
#ifndef LULL_SYS_SYSCALL_SITES_H
#define LULL_SYS_SYSCALL_SITES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* The builds of libgomp that lull knows have 10 or 19. */
    LULL_MAX_SYSCALL_SITES = 64
};

struct lull_syscall_sites {
    unsigned char *sites[LULL_MAX_SYSCALL_SITES];
    unsigned count;
    bool is_without_avx; /* the caller sets it if it knows this, which makes the calls quicker */
    void *stubs;         /* one page, which the owner unmaps once the code has been unloaded */
};

/*
 * Finds the inline futex calls in libgomp's code. Returns false if the code may make one that
 * cannot be redirected. A build that calls libc's syscall() instead has none, and gives true.
 */
bool lull_syscall_sites_find(unsigned char *code, size_t bytes, struct lull_syscall_sites *found);

/*
 * Given a library's function that converts a 64-bit integer to a double, returns true if that shows
 * the library to have been compiled without AVX.
 */
bool lull_syscall_sites_built_without_avx(const void *function, size_t bytes);

/*
 * Stands in for a system call, and returns what the kernel would. `site` identifies the place that
 * made the call.
 */
typedef long (*lull_syscall_handler)(long number, const long arguments[6], uintptr_t site);

/*
 * Makes all the sites call `handler`, which must be the same function in every call. `code` is the
 * range of whole pages that holds them, in which no thread may be running. Returns 0, or an errno
 * value if the kernel does not allow the code to be changed, in which case nothing has been.
 */
int lull_syscall_sites_redirect(unsigned char *code, size_t bytes, struct lull_syscall_sites *found,
                                lull_syscall_handler handler);

#endif
