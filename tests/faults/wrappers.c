/*
 * Wraps every function of libc and liburing that lull calls and that can fail. Each wrapper fails
 * with an error from the function's manual page. CMakeLists.txt reads the names from this file.
 */
#include "faults/inject.h"

#include <dirent.h>
#include <errno.h>
#include <ifaddrs.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): types and lists as arguments */
#define FAILS(name, type, failure, error, parameters, arguments)                                   \
    TEST_WRAP(type, name, parameters)                                                              \
    {                                                                                              \
        return inject_must_fail(#name, error) ? failure : TEST_REAL(name) arguments;               \
    }

/* For a function that sets errno and returns -1. */
#define SYSTEM(name, error, parameters, arguments)                                                 \
    FAILS(name, int, -1, error, parameters, arguments)

/* For a function that returns the error number. */
#define THREADS(name, error, parameters, arguments)                                                \
    FAILS(name, int, error, error, parameters, arguments)

#define ALLOCATES(name, parameters, arguments, is_new)                                             \
    TEST_WRAP(void *, name, parameters)                                                            \
    {                                                                                              \
        void *block = inject_must_fail(#name, ENOMEM) ? NULL : TEST_REAL(name) arguments;          \
        held_blocks += block != NULL && (is_new);                                                  \
        return block;                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ALLOCATES(aligned_alloc, (size_t alignment, size_t size), (alignment, size), true)
ALLOCATES(calloc, (size_t count, size_t size), (count, size), true)
ALLOCATES(malloc, (size_t size), (size), true)
ALLOCATES(realloc, (void *old, size_t size), (old, size), old == NULL)
ALLOCATES(reallocarray, (void *old, size_t count, size_t size), (old, count, size), old == NULL)

TEST_WRAP(void, free, (void *block))
{
    held_blocks -= block != NULL;
    TEST_REAL(free)(block);
}

TEST_WRAP(void *, mmap, (void *at, size_t size, int protection, int flags, int fd, off_t offset))
{
    void *mapped = inject_must_fail("mmap", ENOMEM)
                       ? MAP_FAILED
                       : TEST_REAL(mmap)(at, size, protection, flags, fd, offset);
    held_bytes += mapped != MAP_FAILED ? (long)size : 0;
    return mapped;
}

TEST_WRAP(int, munmap, (void *at, size_t size))
{
    held_bytes -= (long)size;
    return TEST_REAL(munmap)(at, size);
}

TEST_WRAP(int, pthread_create,
          (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *arg))
{
    int error = inject_must_fail("pthread_create", EAGAIN)
                    ? EAGAIN
                    : TEST_REAL(pthread_create)(thread, attributes, run, arg);
    held_threads += error == 0;
    return error;
}

TEST_WRAP(int, pthread_join, (pthread_t thread, void **result))
{
    held_threads--;
    return TEST_REAL(pthread_join)(thread, result);
}

/*
 * lull's other uses of syscall() cannot fail. Like the real one, this always takes six arguments.
 */
TEST_WRAP(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    bool fails = (number == SYS_membarrier && inject_must_fail("membarrier", ENOMEM)) ||
                 (number == SYS_pidfd_open && inject_must_fail("pidfd_open", EMFILE));
    return fails ? -1 : TEST_REAL(syscall)(number, a, b, c, d, e, f);
}

SYSTEM(accept4, EMFILE, (int fd, void *address, socklen_t *size, int flags),
       (fd, address, size, flags))
SYSTEM(bind, ENOMEM, (int fd, const void *address, socklen_t size), (fd, address, size))
SYSTEM(connect, ENOBUFS, (int fd, const void *address, socklen_t size), (fd, address, size))
SYSTEM(epoll_create1, EMFILE, (int flags), (flags))
SYSTEM(eventfd, EMFILE, (unsigned value, int flags), (value, flags))
SYSTEM(fchmod, EPERM, (int fd, mode_t mode), (fd, mode))
SYSTEM(fcntl, EBADF, (int fd, int command, long argument), (fd, command, argument))
SYSTEM(ftruncate, EFBIG, (int fd, off_t size), (fd, size))
SYSTEM(getifaddrs, ENOMEM, (struct ifaddrs * *list), (list))
SYSTEM(getsockname, ENOBUFS, (int fd, void *address, socklen_t *size), (fd, address, size))
SYSTEM(getsockopt, ENOBUFS, (int fd, int level, int name, void *value, socklen_t *size),
       (fd, level, name, value, size))
SYSTEM(listen, EADDRINUSE, (int fd, int backlog), (fd, backlog))
SYSTEM(memfd_create, EMFILE, (const char *name, unsigned flags), (name, flags))
SYSTEM(mkdir, ENOMEM, (const char *path, mode_t mode), (path, mode))
SYSTEM(open, EMFILE, (const char *path, int flags, mode_t mode), (path, flags, mode))
SYSTEM(openat, EMFILE, (int fd, const char *path, int flags, mode_t mode), (fd, path, flags, mode))
SYSTEM(poll, ENOMEM, (struct pollfd * fds, nfds_t count, int ms), (fds, count, ms))
SYSTEM(ppoll, ENOMEM, (struct pollfd * fds, nfds_t count, const void *time, const void *mask),
       (fds, count, time, mask))
SYSTEM(sched_getaffinity, EPERM, (pid_t id, size_t size, cpu_set_t *set), (id, size, set))
SYSTEM(sched_setaffinity, ENOMEM, (pid_t id, size_t size, const cpu_set_t *set), (id, size, set))
SYSTEM(setpriority, EACCES, (int which, id_t who, int value), (which, who, value))
SYSTEM(setsockopt, ENOMEM, (int fd, int level, int name, const void *value, socklen_t size),
       (fd, level, name, value, size))
SYSTEM(socket, EMFILE, (int domain, int type, int protocol), (domain, type, protocol))
SYSTEM(stat, ENOMEM, (const char *path, struct stat *status), (path, status))
SYSTEM(timerfd_create, EMFILE, (int clock, int flags), (clock, flags))

/* Removing a descriptor allocates nothing. */
TEST_WRAP(int, epoll_ctl, (int epoll, int operation, int fd, struct epoll_event *event))
{
    return operation != EPOLL_CTL_DEL && inject_must_fail("epoll_ctl", ENOMEM)
               ? -1
               : TEST_REAL(epoll_ctl)(epoll, operation, fd, event);
}

FAILS(dlopen, void *, NULL, ENOMEM, (const char *name, int flags), (name, flags))
FAILS(getrandom, ssize_t, -1, ENOSYS, (void *bytes, size_t size, unsigned flags),
      (bytes, size, flags))
FAILS(opendir, DIR *, NULL, EMFILE, (const char *path), (path))
FAILS(pwrite, ssize_t, -1, ENOSPC, (int fd, const void *bytes, size_t size, off_t offset),
      (fd, bytes, size, offset))
FAILS(read, ssize_t, -1, ENOMEM, (int fd, void *bytes, size_t size), (fd, bytes, size))
FAILS(recv, ssize_t, -1, ENOMEM, (int fd, void *bytes, size_t size, int flags),
      (fd, bytes, size, flags))
FAILS(recvmsg, ssize_t, -1, ENOMEM, (int fd, struct msghdr *message, int flags),
      (fd, message, flags))
FAILS(send, ssize_t, -1, ENOBUFS, (int fd, const void *bytes, size_t size, int flags),
      (fd, bytes, size, flags))
FAILS(sendmsg, ssize_t, -1, ENOBUFS, (int fd, const struct msghdr *message, int flags),
      (fd, message, flags))

THREADS(pthread_getattr_np, ENOMEM, (pthread_t thread, pthread_attr_t *attributes),
        (thread, attributes))
THREADS(pthread_key_create, EAGAIN, (pthread_key_t * key, void (*end)(void *)), (key, end))
THREADS(pthread_setschedparam, EPERM, (pthread_t thread, int policy, const void *parameters),
        (thread, policy, parameters))
THREADS(pthread_setspecific, ENOMEM, (pthread_key_t key, const void *value), (key, value))
THREADS(pthread_atfork, ENOMEM, (void (*before)(void), void (*parent)(void), void (*child)(void)),
        (before, parent, child))

#ifdef FAULTS_URING
FAILS(io_uring_register, int, -ENOMEM, ENOMEM,
      (unsigned fd, unsigned operation, const void *arg, unsigned count),
      (fd, operation, arg, count))
#endif
