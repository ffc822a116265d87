/*
 * What every part of lull shares: errors, option structs and the machine's size.
 *
 * A call returns 0 or a count, or a negative errno; lull_last_error() then names the cause. A call
 * that destroys an object returns a result only if it can be refused.
 *
 * Callbacks, where a comment says what they may call, are those of an engine and a job's handlers.
 * No call is async-signal-safe unless its comment says so. After fork, the child may create objects
 * but must not use those that it has inherited, shared events aside.
 *
 * Times are in nanoseconds. A deadline is a time on lull_now()'s scale, and a length of time has a
 * name that ends in `_ns`.
 *
 * An option struct starts with `size`, which the caller sets to its sizeof. Zero means the default
 * in every other field, and a NULL pointer means all defaults.
 */
#ifndef LULL_BASE_H
#define LULL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * The release that these headers belong to. LULL_VERSION is a number for comparisons, and
 * LULL_VERSION_STRING is "MAJOR.MINOR.PATCH". lull_version() gives the release of the library that
 * is loaded, which may be newer.
 *
 *     #if LULL_VERSION >= LULL_MAKE_VERSION(0, 2, 0)
 */
#define LULL_VERSION_MAJOR 0
#define LULL_VERSION_MINOR 2
#define LULL_VERSION_PATCH 0
#define LULL_MAKE_VERSION(major, minor, patch) (1000000L * (major) + 1000L * (minor) + (patch))
#define LULL_VERSION LULL_MAKE_VERSION(LULL_VERSION_MAJOR, LULL_VERSION_MINOR, LULL_VERSION_PATCH)
#define LULL_VERSION_STRING LULL_JOIN_(LULL_VERSION_MAJOR, LULL_VERSION_MINOR, LULL_VERSION_PATCH)
#define LULL_JOIN_(major, minor, patch) LULL_QUOTE_(major, minor, patch)
#define LULL_QUOTE_(major, minor, patch) #major "." #minor "." #patch

/* A call that skips the PLT is a jump shorter, and is bound before any signal handler makes it. */
#if __has_attribute(noplt)
#define LULL_API __attribute__((visibility("default"), noplt))
#else
#define LULL_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The library's release, as "MAJOR.MINOR.PATCH". Any thread; callbacks may. */
LULL_API const char *lull_version(void);

/*
 * A sentence about the calling thread's last failed call, or "" if none has failed. The thread's
 * next failure overwrites it. Any thread; callbacks may.
 */
LULL_API const char *lull_last_error(void);

/*
 * Sets the calling thread's sentence, cut to 255 bytes, and returns `error`, a negative errno. The
 * arguments may include lull_last_error(). For sources and adapters. Any thread; callbacks may.
 */
LULL_API int lull_set_error(int error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/*
 * Copies the caller's option struct `given`, from an older or a newer release or NULL, into the
 * `size` bytes at `copy`, and zeroes the fields that it lacks. Returns -EINVAL if its size field
 * cannot be right, and -E2BIG if it sets fields beyond `size`. `type` names the struct in the
 * sentence. For adapters. Any thread; callbacks may.
 */
LULL_API int lull_options_copy(void *copy, size_t size, const void *given, const char *type);

/*
 * How many CPUs the calling thread can keep busy now: those in its affinity mask, capped by the
 * smallest CPU quota of its cgroup and that cgroup's ancestors, rounded up. At least 1. It reads
 * files, so keep it off hot paths. Any thread; callbacks may.
 */
LULL_API unsigned lull_usable_cpus(void);

#ifdef __cplusplus
}
#endif
#endif
