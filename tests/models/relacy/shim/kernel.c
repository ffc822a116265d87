/*
 * Simulates the parts of the kernel and libc that the checked code uses. They guarantee as little
 * as possible: a wake-up orders no memory, a futex wait may end spuriously, and only a mutex
 * synchronizes.
 */
#include "kernel.h"

#include "sys/nanoseconds.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    MAX_FILES = 24,
    SIGNAL_ODDS = 16
};

/* A descriptor: an epoll set, or an eventfd or timerfd that is in at most one set. */
struct file {
    bool readable;
    uint64_t alarm; /* 0 unless it is a timerfd that is set */
    int set;
    uint32_t events; /* EPOLLIN is cleared once a one-shot entry has fired */
    bool listed;     /* on the set's ready list */
};

static struct file files[MAX_FILES];
static int file_count;
static bool membarrier_refused;
static uint64_t now;
static uint64_t longest_timeout;

void kernel_reset(void)
{
    memset(files, 0, sizeof files);
    file_count = 0;
    membarrier_refused = false;
    now = LULL_SECOND;
    longest_timeout = UINT64_MAX;
}

void kernel_refuse_membarrier(void)
{
    membarrier_refused = true;
}

uint64_t kernel_now(void)
{
    return ++now;
}

void kernel_pass_time(uint64_t ns)
{
    now += ns;
}

void kernel_ignore_timeouts_over(uint64_t ns)
{
    longest_timeout = ns;
}

static uint64_t nanoseconds(const struct timespec *time)
{
    return (uint64_t)time->tv_sec * LULL_SECOND + (uint64_t)time->tv_nsec;
}

/* A deadline of 0 means no deadline. Returns false if it timed out. */
static bool sleep_on(const volatile void *key, uint64_t deadline)
{
    bool is_timed = deadline != 0 && lull_sub_time(deadline, now) <= longest_timeout;
    bool was_woken = machine_block(key, is_timed);
    if (!was_woken && now < deadline) {
        now = deadline;
    }
    return was_woken;
}

static long futex(va_list arguments)
{
    const void *word = va_arg(arguments, void *);
    int command = va_arg(arguments, int) & FUTEX_CMD_MASK;
    uint32_t value = va_arg(arguments, uint32_t);
    const struct timespec *until = va_arg(arguments, struct timespec *);
    machine_step();
    if (command == FUTEX_WAKE) {
        return machine_unblock(word, (int)value);
    }
    MACHINE_ASSERT(command == FUTEX_WAIT_BITSET);
    /* The word may be the lower half of a 64-bit object. */
    if ((uint32_t)machine_newest(word, sizeof value) != value || machine_random(SIGNAL_ODDS) == 0) {
        return -1;
    }
    return sleep_on(word, until != NULL ? nanoseconds(until) : 0) ? 0 : -1;
}

static long membarrier(int command)
{
    if (membarrier_refused) {
        errno = EPERM;
        return -1;
    }
    if (command == MEMBARRIER_CMD_PRIVATE_EXPEDITED || command == MEMBARRIER_CMD_GLOBAL_EXPEDITED) {
        machine_fence_everywhere();
    }
    return 0;
}

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

long syscall(long sysno, ...)
{
    if (sysno == SYS_gettid) {
        return machine_thread() + 1;
    }
    MACHINE_ASSERT(sysno == SYS_futex || sysno == SYS_membarrier);
    va_list arguments;
    va_start(arguments, sysno);
    long result = sysno == SYS_futex ? futex(arguments) : membarrier(va_arg(arguments, int));
    va_end(arguments);
    return result;
}

static int open_file(void)
{
    MACHINE_ASSERT(file_count + 1 < MAX_FILES);
    return ++file_count;
}

static void update_set(struct file *file)
{
    if (file->readable && (file->events & EPOLLIN) != 0) {
        file->listed = true;
        machine_unblock(&files[file->set], MACHINE_THREADS);
    }
}

static bool is_ready(const struct file *file)
{
    return file->listed && file->readable && (file->events & EPOLLIN) != 0;
}

void kernel_await(int set, int timeout_ms)
{
    machine_step();
    uint64_t deadline = timeout_ms >= 0 ? now + (uint64_t)timeout_ms * LULL_MS : 0;
    while (deadline == 0 || now < deadline) {
        for (int fd = 1; fd <= file_count; fd++) {
            if (files[fd].set == set && is_ready(&files[fd])) {
                return;
            }
        }
        sleep_on(&files[set], deadline);
    }
}

static bool take_event(struct file *file)
{
    bool ready = is_ready(file);
    file->listed = ready && (file->events & EPOLLET) == 0;
    if (ready && (file->events & EPOLLONESHOT) != 0) {
        file->events = 0;
    }
    return ready;
}

int epoll_create1(int flags)
{
    (void)flags;
    return open_file();
}

int epoll_ctl(int set, int operation, int fd, struct epoll_event *event)
{
    machine_step();
    struct file *file = &files[fd];
    MACHINE_ASSERT(file->set == (operation == EPOLL_CTL_ADD ? 0 : set));
    file->set = operation == EPOLL_CTL_DEL ? 0 : set;
    file->events = operation == EPOLL_CTL_DEL ? 0 : event->events;
    update_set(file);
    return 0;
}

int epoll_wait(int set, struct epoll_event *events, int limit, int timeout)
{
    machine_step();
    for (;;) {
        int count = 0;
        uint64_t alarm = 0;
        for (int fd = 1; fd <= file_count && count < limit; fd++) {
            struct file *file = &files[fd];
            if (file->set != set) {
                continue;
            }
            if (file->alarm != 0 && file->alarm <= now) {
                file->alarm = 0;
                file->readable = file->listed = true;
            }
            alarm = file->alarm != 0 ? file->alarm : alarm;
            if (take_event(file)) {
                events[count++] = (struct epoll_event){.events = EPOLLIN, .data.fd = fd};
            }
        }
        if (count > 0 || timeout == 0) {
            return count;
        }
        sleep_on(&files[set], alarm);
    }
}

int poll(struct pollfd *watched, nfds_t count, int timeout)
{
    MACHINE_ASSERT(count == 1 && timeout == 0);
    machine_step();
    watched->revents = files[watched->fd].readable ? POLLIN : 0;
    return watched->revents != 0;
}

int eventfd(unsigned count, int flags)
{
    (void)flags;
    MACHINE_ASSERT(count == 0);
    return open_file();
}

int eventfd_write(int fd, eventfd_t value)
{
    machine_step();
    files[fd].readable |= value != 0;
    update_set(&files[fd]);
    return 0;
}

void kernel_drain(int fd)
{
    machine_step();
    files[fd].readable = false;
}

int timerfd_create(clockid_t clock, int flags)
{
    (void)clock;
    (void)flags;
    return open_file();
}

int timerfd_settime(int fd, int flags, const struct itimerspec *setting, struct itimerspec *old)
{
    MACHINE_ASSERT(flags == TFD_TIMER_ABSTIME && old == NULL);
    files[fd].alarm = nanoseconds(&setting->it_value);
    files[fd].readable = false;
    return 0;
}

int close(int fd)
{
    files[fd] = (struct file){0};
    return 0;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    atomic_bool *locked = (atomic_bool *)mutex;
    while (atomic_exchange_explicit(locked, true, memory_order_acquire)) {
        machine_block(mutex, false);
    }
    return 0;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    atomic_bool *locked = (atomic_bool *)mutex;
    atomic_store_explicit(locked, false, memory_order_release);
    machine_unblock(mutex, 1);
    return 0;
}

int sched_getcpu(void)
{
    return (int)machine_random(2);
}

int getpriority(__priority_which_t which, id_t who)
{
    MACHINE_ASSERT(which == PRIO_PROCESS && who == 0);
    return machine_random(4) == 0;
}

int sched_getscheduler(pid_t thread)
{
    MACHINE_ASSERT(thread == 0);
    return SCHED_OTHER;
}

long sysconf(int name)
{
    MACHINE_ASSERT(name == _SC_NPROCESSORS_CONF);
    return 1;
}

void *malloc(size_t size)
{
    return machine_allocate(size);
}

void *calloc(size_t count, size_t size)
{
    return machine_allocate(count * size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    void *memory = machine_allocate(size);
    MACHINE_ASSERT((uintptr_t)memory % alignment == 0);
    return memory;
}

void free(void *memory)
{
    machine_free(memory);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
