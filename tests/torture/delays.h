/*
 * This is included before each source file in the copy of the libraries that the torture links. It
 * adds a possible delay before every atomic access, and before the calls that sleep, wake, lock or
 * free. The accesses keep their memory orders, and the sanitizers still see them.
 *
 * It works because <stdatomic.h> expands to the builtins below, and a macro is not expanded again
 * inside itself.
 */
#ifndef LULL_TESTS_TORTURE_DELAYS_H
#define LULL_TESTS_TORTURE_DELAYS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* It is async-signal-safe, and preserves errno. */
void torture_delay(const char *file, unsigned line);

#define DELAYED(call) (torture_delay(__FILE__, __LINE__), call)

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming) */
#if defined(__clang__)
#define __c11_atomic_load(...) DELAYED(__c11_atomic_load(__VA_ARGS__))
#define __c11_atomic_store(...) DELAYED(__c11_atomic_store(__VA_ARGS__))
#define __c11_atomic_exchange(...) DELAYED(__c11_atomic_exchange(__VA_ARGS__))
#define __c11_atomic_compare_exchange_strong(...)                                                  \
    DELAYED(__c11_atomic_compare_exchange_strong(__VA_ARGS__))
#define __c11_atomic_compare_exchange_weak(...)                                                    \
    DELAYED(__c11_atomic_compare_exchange_weak(__VA_ARGS__))
#define __c11_atomic_fetch_add(...) DELAYED(__c11_atomic_fetch_add(__VA_ARGS__))
#define __c11_atomic_fetch_sub(...) DELAYED(__c11_atomic_fetch_sub(__VA_ARGS__))
#define __c11_atomic_fetch_and(...) DELAYED(__c11_atomic_fetch_and(__VA_ARGS__))
#define __c11_atomic_fetch_or(...) DELAYED(__c11_atomic_fetch_or(__VA_ARGS__))
#define __c11_atomic_fetch_xor(...) DELAYED(__c11_atomic_fetch_xor(__VA_ARGS__))
#else
#define __atomic_load(...) DELAYED(__atomic_load(__VA_ARGS__))
#define __atomic_store(...) DELAYED(__atomic_store(__VA_ARGS__))
#define __atomic_exchange(...) DELAYED(__atomic_exchange(__VA_ARGS__))
#define __atomic_compare_exchange(...) DELAYED(__atomic_compare_exchange(__VA_ARGS__))
#define __atomic_fetch_add(...) DELAYED(__atomic_fetch_add(__VA_ARGS__))
#define __atomic_fetch_sub(...) DELAYED(__atomic_fetch_sub(__VA_ARGS__))
#define __atomic_fetch_and(...) DELAYED(__atomic_fetch_and(__VA_ARGS__))
#define __atomic_fetch_or(...) DELAYED(__atomic_fetch_or(__VA_ARGS__))
#define __atomic_fetch_xor(...) DELAYED(__atomic_fetch_xor(__VA_ARGS__))
#endif

#define epoll_wait(...) DELAYED(epoll_wait(__VA_ARGS__))
#define eventfd_write(...) DELAYED(eventfd_write(__VA_ARGS__))
#define free(...) DELAYED(free(__VA_ARGS__))
#define pthread_mutex_lock(...) DELAYED(pthread_mutex_lock(__VA_ARGS__))
#define syscall(...) DELAYED(syscall(__VA_ARGS__))
/* NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming) */

#endif
