/*
 * Definitions that every part of lull shares: the version, errors, option structs and the number of
 * usable CPUs.
 *
 * A call returns 0 or a count on success. On failure it returns a negative errno, and
 * lull_last_error() describes the cause. A call that destroys an object returns a result only if it
 * can be refused.
 *
 * The description of each call says which threads may make it, and whether a callback may. There,
 * "callback" means a callback of an engine or a message handler of a job. A call is
 * async-signal-safe only if its description says so. After fork(), the child may create new
 * objects. It must not use the objects that it has inherited, except for shared events.
 *
 * Times are in nanoseconds. A deadline is an absolute time on the scale of lull_now(). The name of
 * a duration ends in `_ns`.
 *
 * An option struct starts with the field `size`, which the caller sets to the size of the struct.
 * In every other field, zero selects the default. A NULL pointer to an option struct selects all
 * the defaults.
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

/*
 * Calls to lull bypass the PLT. That saves a jump, and the symbol is bound at load time, so a
 * signal handler never runs the dynamic linker.
 */
#if __has_attribute(noplt)
#define LULL_API __attribute__((visibility("default"), noplt))
#else
#define LULL_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Returns the release of the loaded library, as "MAJOR.MINOR.PATCH". Any thread or callback may
 * call it.
 */
LULL_API const char *lull_version(void);

/*
 * Returns the error message of the calling thread's last failed call, or "" if no call has failed.
 * The thread's next failure overwrites the message. Any thread or callback may call it.
 */
LULL_API const char *lull_last_error(void);

/*
 * Sets the message that lull_last_error() returns on this thread. The message is formatted as by
 * printf(), and truncated to 255 bytes. The arguments may include lull_last_error() itself. Returns
 * `error`, which is a negative errno. Sources and adapters use it to report their own failures. Any
 * thread or callback may call it.
 */
LULL_API int lull_set_error(int error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/*
 * Copies an option struct that may come from an older or a newer release. It copies `given`, which
 * may be NULL, into the `size` bytes at `copy`, and zeroes the fields that `given` lacks. Returns
 * -EINVAL if the `size` field of `given` is not a plausible size, and -E2BIG if `given` sets a
 * field beyond the first `size` bytes. `type` is the struct's name, for the error message. It is
 * meant for adapters. Any thread or callback may call it.
 */
LULL_API int lull_options_copy(void *copy, size_t size, const void *given, const char *type);

/*
 * Returns the number of CPUs that the calling thread can keep busy now. That is the number in its
 * affinity mask, capped by the smallest CPU quota of its cgroup and of that cgroup's ancestors. A
 * quota is rounded up, so the result is at least 1. The call reads files, so keep it off hot paths.
 * Any thread or callback may call it.
 */
LULL_API unsigned lull_usable_cpus(void);

#ifdef __cplusplus
}
#endif
#endif
