/* Its sleeps pass by the policy and the counters, since they are no part of what it records. */
#include "trace/writer.h"

#include "sys/error.h"
#include "sys/futex.h"
#include "sys/settings.h"
#include "trace/log.h"
#include "trace/ring.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* How long an exit waits for a disk that does not answer, or for a lock in a stopped world. */
enum {
    EXIT_PATIENCE_SECONDS = 5
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static _Atomic pid_t owner; /* the process in which `thread` has been started */
static atomic_bool ending;

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), LULL_LOG_THREAD_NAME);
    lull_log_adopt();
    for (;;) {
        /* Pairs with lull_trace_ring_alert(): what came before is seen, or the sleep ends. */
        uint32_t ticket = atomic_load_explicit(lull_trace_ring_bell(), memory_order_acquire);
        uint64_t due = atomic_load_explicit(&ending, memory_order_relaxed) ? 0 : lull_log_write();
        if (due == 0) {
            break;
        }
        lull_futex_wait(lull_trace_ring_bell(), ticket, false, due, false);
    }
    lull_log_close();
    return unused;
}

/* The program's signals must go to the program's threads. */
static int start_thread(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
}

static int start(void)
{
    char folder[PATH_MAX];
    lull_setting_copy(LULL_SETTING_TRACE, folder, sizeof folder);
    int result = lull_log_open(folder);
    if (result == -ENOSPC || result == -EDQUOT) {
        /* A full disk costs the trace, and never the program. */
        return 0;
    }
    if (result < 0) {
        return lull_set_error(result,
                              "LULL_TRACE is \"%.100s\", but no trace can be made there: %s",
                              folder, strerror(-result));
    }
    result = start_thread();
    if (result < 0) {
        lull_log_abandon();
        return lull_set_error(result, "cannot start the thread that LULL_TRACE needs: %s",
                              strerror(-result));
    }
    lull_log_admit();
    /* Pairs with the load at exit, which goes on to read `thread`. */
    atomic_store_explicit(&owner, getpid(), memory_order_release);
    return 0;
}

int lull_trace_start(void)
{
    if (lull_setting_text(LULL_SETTING_TRACE) == NULL) {
        return 0;
    }
    pthread_mutex_lock(&mutex);
    int result = atomic_load_explicit(&owner, memory_order_relaxed) == 0 ? start() : 0;
    pthread_mutex_unlock(&mutex);
    return result;
}

/* Most children only exec, so one gets a trace of its own when it first creates something. */
static void forget_in_child(void)
{
    pthread_mutex_init(&mutex, NULL);
    atomic_store_explicit(&owner, 0, memory_order_relaxed);
    atomic_store_explicit(&ending, false, memory_order_relaxed);
    lull_log_abandon();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

__attribute__((destructor)) static void finish(void)
{
    pid_t process = atomic_load_explicit(&owner, memory_order_acquire);
    /* The last thread to end is the one that exits, and that may be the scribe. */
    if (process == 0 || process != getpid() || pthread_equal(thread, pthread_self())) {
        return;
    }
    atomic_store_explicit(&ending, true, memory_order_relaxed);
    lull_trace_ring_alert();
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += EXIT_PATIENCE_SECONDS;
    pthread_timedjoin_np(thread, NULL, &deadline);
}
