#include "faults/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A trial that hangs is killed after this long, so that the test can print its number. */
enum {
    TRIAL_SECONDS = 60
};

struct trial *trial;
atomic_long held_blocks;
atomic_long held_bytes;
atomic_long held_threads;

static atomic_bool is_armed;
static bool is_done_injecting;
static atomic_uint calls;
static struct rlimit original_limit;

bool inject_must_fail(const char *name, int error)
{
    if (!atomic_load(&is_armed)) {
        return false;
    }
    unsigned number = atomic_fetch_add(&calls, 1) + 1;
    if (number == trial->number) {
        trial->failed_call = name;
        atomic_store(&trial->was_injected, true);
    } else if (number < trial->number || trial->fault == FAULT_ONE) {
        return false;
    }
    errno = error;
    return true;
}

static void limit_descriptors(void)
{
    int limit = 0;
    for (unsigned room = 1; room < trial->number || fcntl(limit, F_GETFD) >= 0; limit++) {
        room += fcntl(limit, F_GETFD) < 0;
    }
    CHECK(getrlimit(RLIMIT_NOFILE, &original_limit) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)limit, original_limit.rlim_max}) == 0);
}

void attempt_begin(void)
{
    test_forget_error();
    if (is_done_injecting || trial->fault == FAULT_NONE) {
        return;
    }
    if (trial->fault == FAULT_DESCRIPTORS) {
        limit_descriptors();
    } else {
        atomic_store(&is_armed, true);
    }
}

bool attempt_was_refused(int result, const char *call)
{
    atomic_store(&is_armed, false);
    if (trial->fault == FAULT_DESCRIPTORS && !is_done_injecting) {
        CHECK(setrlimit(RLIMIT_NOFILE, &original_limit) == 0);
        trial->failed_call = "the limit";
        atomic_store(&trial->was_injected, result < 0);
    }
    bool was_injected_now = !is_done_injecting && atomic_load(&trial->was_injected);
    is_done_injecting |= was_injected_now;
    if (result >= 0) {
        return false;
    }
    if (!was_injected_now || getenv("TEST_VERBOSE") != NULL) {
        (void)fprintf(stderr, "%.*s, after %s: %s: %s\n", (int)strcspn(call, "("), call,
                      trial->failed_call, strerror(-result), lull_last_error());
    }
    CHECK(was_injected_now && lull_last_error()[0] != '\0');
    atomic_store(&trial->refused, true);
    return true;
}

struct call {
    void (*use)(void);
};

static void *call_use(void *call)
{
    ((struct call *)call)->use();
    return NULL;
}

/*
 * The trial runs on a thread of its own, because lull keeps some memory for each thread until it
 * exits.
 */
static void run_trial(void *call)
{
    alarm(TRIAL_SECONDS);
    test_thread_join(test_thread_start(call_use, call));
    trial->remaining = (struct resources){held_blocks, held_bytes, held_threads,
                                          test_count_entries("/proc/self/fd")};
}

static void run_peer(void *call)
{
    alarm(TRIAL_SECONDS);
    is_done_injecting = true;
    call_use(call);
}

static bool exits_cleanly(pid_t child)
{
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status)) {
        print_error("A process ended with: %s\n", strsignal(WTERMSIG(status)));
    }
    return status == 0;
}

static void try_once(struct trial plan, const struct resources *baseline, void (*use)(void),
                     void (*peer)(void))
{
    *trial = plan;
    pid_t other = peer != NULL ? test_fork(run_peer, &(struct call){peer}) : 0;
    bool passed = exits_cleanly(test_fork(run_trial, &(struct call){use}));
    if (!passed && other != 0) {
        kill(other, SIGKILL);
    }
    passed = (other == 0 || exits_cleanly(other)) && passed;
    const struct resources *left = &trial->remaining;
    if (passed && baseline != NULL &&
        (left->blocks > baseline->blocks || left->mapped_bytes > baseline->mapped_bytes ||
         left->threads > baseline->threads || left->descriptors > baseline->descriptors)) {
        print_error("Leaked: %ld blocks, %ld mapped bytes, %ld threads, %ld descriptors\n",
                    left->blocks - baseline->blocks, left->mapped_bytes - baseline->mapped_bytes,
                    left->threads - baseline->threads, left->descriptors - baseline->descriptors);
        passed = false;
    }
    if (!passed) {
        static const char *const names[FAULT_KINDS] = {"no fault", "one fault",
                                                       "a persistent fault", "a descriptor limit"};
        fail_msg("with %s at %u (%s)", names[plan.fault], plan.number, trial->failed_call);
    }
}

unsigned inject_each(enum fault fault, void (*use)(void), void (*peer)(void))
{
    if (trial == NULL) {
        trial = test_shared_create(sizeof *trial);
    }
    try_once((struct trial){.fault = FAULT_NONE, .failed_call = "nothing"}, NULL, use, peer);
    const struct resources baseline = trial->remaining;
    unsigned number = 0;
    unsigned refusals = 0;
    do {
        try_once((struct trial){.fault = fault, .number = ++number, .failed_call = "nothing"},
                 &baseline, use, peer);
        refusals += trial->refused;
    } while (trial->was_injected);
    print_message("%u faults, %u refusals\n", number - 1, refusals);
    return refusals;
}

void inject_all(void (*use)(void), void (*peer)(void), unsigned min_refusals)
{
    assert_true(inject_each(FAULT_ONE, use, peer) >= min_refusals);
    assert_true(inject_each(FAULT_PERSISTENT, use, peer) >= min_refusals);
    inject_each(FAULT_DESCRIPTORS, use, peer);
}
