/* The built-in subjects of the `lock` suite: lull's mutex, glibc's, and a spinlock. */
#include "harness/participant/lock_loop.h"
#include "subjects/subjects.h"
#include "sys/cpu.h"

#include <lull/mutex.h>

#include <pthread.h>

_Static_assert(sizeof(pthread_mutex_t) <= LOCK_LOOP_OBJECT_BYTES &&
                   sizeof(pthread_cond_t) <= LOCK_LOOP_OBJECT_BYTES,
               "the loop has room for glibc's objects");

static void lock_lull(void *mutex)
{
    lull_mutex_lock(mutex, LULL_FOREVER);
}

static void unlock_lull(void *mutex)
{
    lull_mutex_unlock(mutex);
}

static void wait_lull(void *cond, void *mutex)
{
    lull_cond_wait(cond, mutex, LULL_FOREVER);
}

static void signal_lull(void *cond)
{
    lull_cond_signal(cond);
}

static void broadcast_lull(void *cond)
{
    lull_cond_broadcast(cond);
}

void serve_lull_lock(void)
{
    lock_loop_serve(&(struct lock_operations){NULL, lock_lull, unlock_lull, wait_lull, signal_lull,
                                              broadcast_lull});
}

static void init_glibc(void *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (participant_option("adaptive", 0))
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(mutex, participant_option("adaptive", 0) ? &attributes : NULL);
    pthread_mutexattr_destroy(&attributes);
}

static void lock_glibc(void *mutex)
{
    pthread_mutex_lock(mutex);
}

static void unlock_glibc(void *mutex)
{
    pthread_mutex_unlock(mutex);
}

static void wait_glibc(void *cond, void *mutex)
{
    pthread_cond_wait(cond, mutex);
}

static void signal_glibc(void *cond)
{
    pthread_cond_signal(cond);
}

static void broadcast_glibc(void *cond)
{
    pthread_cond_broadcast(cond);
}

void serve_glibc_lock(void)
{
    lock_loop_serve(&(struct lock_operations){init_glibc, lock_glibc, unlock_glibc, wait_glibc,
                                              signal_glibc, broadcast_glibc});
}

/* A test-and-test-and-set lock. Its condition variable is a counter that waiters spin on. */
static void lock_spinning(void *mutex)
{
    atomic_bool *is_locked = mutex;
    while (atomic_exchange_explicit(is_locked, true, memory_order_acquire))
        while (LULL_GET(is_locked))
            lull_cpu_relax();
}

static void unlock_spinning(void *mutex)
{
    atomic_store_explicit((atomic_bool *)mutex, false, memory_order_release);
}

static void wait_spinning(void *cond, void *mutex)
{
    atomic_uint *signals = cond;
    unsigned seen = LULL_GET(signals);
    unlock_spinning(mutex);
    while (LULL_GET(signals) == seen)
        lull_cpu_relax();
    lock_spinning(mutex);
}

static void signal_spinning(void *cond)
{
    atomic_fetch_add_explicit((atomic_uint *)cond, 1, memory_order_relaxed);
}

void serve_spinlock(void)
{
    lock_loop_serve(&(struct lock_operations){NULL, lock_spinning, unlock_spinning, wait_spinning,
                                              signal_spinning, signal_spinning});
}
