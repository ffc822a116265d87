/*
 * Almost every wait in libgomp spins GOMP_SPINCOUNT times and then calls the futex, and every
 * release calls the futex too. lull makes the count tiny and serves the futex calls itself. On
 * x86-64 they are inline, so their instructions are patched. On aarch64 they go through libc's
 * syscall().
 *
 * A futex wait returns after any wake, whereas lull's returns only once the word differs. To
 * libgomp that is the same: after every return it reads the word, and waits again if that is
 * unchanged. So lull also never reads a word later than libgomp itself would.
 */
#include "preload/openmp/libgomp.h"

#include "preload/common/hooks.h"
#include "preload/common/team.h"
#include "sync/word.h"
#include "sys/syscall_sites.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Set before a thread can sleep on one of libgomp's futexes without being counted as a sleeper. */
static atomic_bool has_uncounted_sleepers;

/* From now on, every wake reaches the kernel. */
static void allow_uncounted_sleepers(void)
{
    LULL_SET(&has_uncounted_sleepers, true);
    /* Orders that before the sleep. It pairs with the fence inside lull_word_wake_many(). */
    lull_fence();
}

static long call_kernel(long number, const long arguments[6])
{
    int saved_errno = errno;
    long result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                          arguments[4], arguments[5]);
    result = result == -1 ? -errno : result;
    errno = saved_errno;
    return result;
}

static long on_system_call(long number, const long arguments[6], uintptr_t site)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const uint32_t *word = (const uint32_t *)arguments[0];
    int operation = number == SYS_futex ? (int)arguments[1] : -1;
    if (operation == FUTEX_WAIT_PRIVATE && arguments[3] == 0) {
        lull_word_wait_with(word, (uint32_t)arguments[2],
                            lull_team_wait_options(LULL_RUNTIME_OPENMP, site));
        return 0;
    }
    if (operation == FUTEX_WAKE_PRIVATE) {
        lull_word_wake_many(word, (int)arguments[2]);
        return LULL_GET(&has_uncounted_sleepers) ? call_kernel(number, arguments) : 0;
    }
    /* A later version may wait in a new way. */
    if (number != SYS_gettid) {
        allow_uncounted_sleepers();
    }
    return call_kernel(number, arguments);
}

/* syscall() is variadic, but both architectures pass such integers as they pass declared ones. */
static long on_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long result = on_system_call(number, (const long[]){a, b, c, d, e, f},
                                 (uintptr_t)__builtin_return_address(0));
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    return result;
}

/* The patched copies, so that the stubs of those that have been unloaded can be freed. */
static struct copy {
    struct copy *next;
    const void *code;
    void *stubs;
} * copies;

static void free_unloaded_copies(const struct lull_object *newest)
{
    for (struct copy **link = &copies; *link != NULL;) {
        struct copy *copy = *link;
        struct lull_object owner;
        if (lull_objects_find_at(copy->code, &owner) && owner.base != newest->base) {
            link = &copy->next;
        } else {
            *link = copy->next;
            munmap(copy->stubs, 1);
            free(copy);
        }
    }
}

static const void *find_code(const struct lull_object *object, const char *function)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const void *)(uintptr_t)lull_object_function(object, function);
}

static const char *patch(const struct lull_object *object, struct lull_pages code,
                         struct lull_syscall_sites *sites)
{
    const Elf64_Sym *timer = lull_object_symbol(object, "omp_get_wtime");
    sites->is_without_avx =
        timer != NULL &&
        lull_syscall_sites_built_without_avx(find_code(object, "omp_get_wtime"), timer->st_size);
    free_unloaded_copies(object);
    struct copy *copy = malloc(sizeof *copy);
    if (copy == NULL ||
        lull_syscall_sites_redirect(code.start, code.bytes, sites, on_system_call)) {
        free(copy);
        return "the system does not allow its code to be patched";
    }
    *copy = (struct copy){.next = copies, .code = sites->sites[0], .stubs = sites->stubs};
    copies = copy;
    return NULL;
}

static const char *take_over(const struct lull_object *object)
{
    struct lull_pages code = lull_object_pages(object, find_code(object, "GOMP_barrier"));
    struct lull_syscall_sites sites;
    bool imports_syscall = lull_object_imports(object, "syscall");
    if (!lull_syscall_sites_find(code.start, code.bytes, &sites) ||
        (sites.count == 0 && !imports_syscall)) {
        return LULL_TEAM_UNKNOWN_BUILD;
    }
    const char *obstacle = sites.count != 0 ? patch(object, code, &sites) : NULL;
    if (obstacle == NULL && imports_syscall &&
        !lull_hook_import(object, "syscall", (lull_function)on_syscall) && sites.count == 0) {
        return LULL_TEAM_READ_ONLY_GOT;
    }
    return obstacle;
}

static char *on_getenv(const char *name)
{
    static const char *const policies[] = {"OMP_WAIT_POLICY", "OMP_WAIT_POLICY_ALL",
                                           "GOMP_SPINCOUNT", NULL};
    static const struct lull_team_library libgomp = {LULL_RUNTIME_OPENMP, "libgomp", policies,
                                                     take_over};
    /*
     * About half a microsecond. With 0, every collision at a lock would mark it as contended and
     * send both threads through the slow path, which makes short critical sections 1.6 times
     * slower. A larger count is wasted in every wait of threads that share a CPU.
     */
    static char spins[] = "16";
    static const char variable[] = "GOMP_SPINCOUNT";
    char *value = lull_team_getenv(&libgomp, __builtin_return_address(0), name, variable, spins);
    /* A thread may wait for a lock in this copy, and be woken from one that was taken over. */
    if (value != spins && strcmp(name, variable) == 0) {
        allow_uncounted_sleepers();
    }
    return value;
}

void lull_libgomp_inspect(const struct lull_object *object)
{
    /*
     * A library that merely contains a static copy lacks the version node, and its other code may
     * use futexes in other ways. libomp imitates libgomp.
     */
    if (lull_object_defines_version(object, "GOMP_1.0") &&
        lull_object_function(object, "__kmpc_barrier") == NULL) {
        lull_hook_import(object, "getenv", (lull_function)on_getenv);
    }
}
