/*
 * All that the preload exports. It defines no symbol of any runtime, so a program that asks whether
 * it has one gets the true answer. It watches for the runtimes to be loaded instead.
 */
#include "preload/mpi/start.h"
#include "sys/sanitizer.h"

#include <lull/counters.h>

#include <errno.h>

#define EXPORT __attribute__((visibility("default")))

static int read_load_count(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = object->dlpi_adds;
    return 1;
}

/* The dynamic linker runs one initialiser at a time, and this is called only from those. */
static void find_runtimes(void)
{
    static unsigned long long known_count;
    unsigned long long count = 0;
    dl_iterate_phdr(read_load_count, &count);
    if (count != known_count) {
        int saved_errno = errno;
        known_count = count;
        lull_mpi_find();
        errno = saved_errno;
    }
}

/* A build with a sanitizer cannot run before that has started, which its constructor shows. */
#if defined(__SANITIZE_ADDRESS__) || defined(LULL_THREAD_SANITIZER)
static bool can_run = false;
#else
static bool can_run = true;
#endif

__attribute__((constructor)) static void start(void)
{
    can_run = true;
    find_runtimes();
}

/*
 * The start-up code that glibc links into every object calls this profiling hook if anything
 * defines it: after dlopen() has relocated all the new objects, and before their constructors.
 * Wrapping dlopen() itself would change how it searches, which depends on who calls it.
 */
EXPORT void __gmon_start__(void);
__attribute__((no_sanitize("address", "thread"))) void __gmon_start__(void)
{
    if (can_run) {
        find_runtimes();
    }
}

/* ASan wants to be the first library, lest a preload take its place. This one replaces nothing. */
EXPORT const char *__asan_default_options(void);
__attribute__((no_sanitize("address"))) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* The preload's own counters, for lull's tool and tests of the same release. No part of the ABI. */
EXPORT uint64_t lull_private_mpi_counter(lull_counter counter);
uint64_t lull_private_mpi_counter(lull_counter counter)
{
    return lull_counter_read(counter);
}
