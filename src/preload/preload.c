/*
 * The entry points of the preload, which are the only symbols that it exports. It defines no symbol
 * of MPI or any other runtime, so a program that tests for one gets the true answer. Instead the
 * preload detects when a runtime is loaded, and hooks it then.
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

/*
 * Searches for runtimes if objects have been loaded since the last search. It needs no lock: it is
 * called only from initialisers, and the dynamic linker runs those one at a time.
 */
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

/*
 * Sanitized code must not run before the sanitizer has initialised itself. That is certain only
 * once the constructor below is called.
 */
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
 * This is how the preload learns of each dlopen(). The start-up code that glibc links into every
 * object calls this profiling hook if anything defines it. The call comes after dlopen() has
 * relocated all the new objects, and before their constructors run. Wrapping dlopen() itself would
 * change its search path, which depends on the caller's address.
 */
EXPORT void __gmon_start__(void);
__attribute__((no_sanitize("address", "thread"))) void __gmon_start__(void)
{
    if (can_run) {
        find_runtimes();
    }
}

/*
 * ASan refuses to start unless it is the first library, because an earlier one could replace the
 * functions that it intercepts. This preload replaces none of them, so it turns that check off.
 */
EXPORT const char *__asan_default_options(void);
__attribute__((no_sanitize("address"))) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/*
 * Reads the counters of the preload's private copy of liblull. It is for lull's tool and tests of
 * the same release, and is not part of the ABI.
 */
EXPORT uint64_t lull_private_mpi_counter(lull_counter counter);
uint64_t lull_private_mpi_counter(lull_counter counter)
{
    return lull_counter_read(counter);
}
