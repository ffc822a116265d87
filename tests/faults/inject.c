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

/* Ends a trial that hangs, with its number. */
enum {
    TRIAL_SECONDS = 60
};

struct trial *trial;
atomic_long held_blocks;
atomic_long held_bytes;
atomic_long held_threads;

static atomic_bool is_armed;
static bool is_spent;
static atomic_uint calls;
static struct rlimit usual_limit;

bool inject_must_fail(const char *name, int error)
{
    if (!atomic_load(&is_armed)) {
        return false;
    }
    unsigned number = atomic_fetch_add(&calls, 1) + 1;
    if (number == trial->number) {
        trial->victim = name;
        atomic_store(&trial->struck, true);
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
    CHECK(getrlimit(RLIMIT_NOFILE, &usual_limit) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)limit, usual_limit.rlim_max}) == 0);
}

void attempt_begin(void)
{
    test_forget_error();
    if (is_spent || trial->fault == FAULT_NONE) {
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
    if (trial->fault == FAULT_DESCRIPTORS && !is_spent) {
        CHECK(setrlimit(RLIMIT_NOFILE, &usual_limit) == 0);
        trial->victim = "the limit";
        atomic_store(&trial->struck, result < 0);
    }
    bool is_struck_now = !is_spent && atomic_load(&trial->struck);
    is_spent |= is_struck_now;
    if (result >= 0) {
        return false;
    }
    if (!is_struck_now || getenv("TEST_VERBOSE") != NULL) {
        (void)fprintf(stderr, "%.*s, after %s: %s: %s\n", (int)strcspn(call, "("), call,
                      trial->victim, strerror(-result), lull_last_error());
    }
    CHECK(is_struck_now && lull_last_error()[0] != '\0');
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

/* On a thread that ends, since lull keeps some memory for each thread until then. */
static void run_trial(void *call)
{
    alarm(TRIAL_SECONDS);
    test_thread_join(test_thread_start(call_use, call));
    trial->left = (struct holdings){held_blocks, held_bytes, held_threads,
                                    test_count_entries("/proc/self/fd")};
}

static void run_beside(void *call)
{
    alarm(TRIAL_SECONDS);
    is_spent = true;
    call_use(call);
}

static bool ends_well(pid_t child)
{
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status)) {
        print_error("A process ended with: %s\n", strsignal(WTERMSIG(status)));
    }
    return status == 0;
}

static void try_once(struct trial plan, const struct holdings *usual, void (*use)(void),
                     void (*beside)(void))
{
    *trial = plan;
    pid_t other = beside != NULL ? test_fork(run_beside, &(struct call){beside}) : 0;
    bool passed = ends_well(test_fork(run_trial, &(struct call){use}));
    if (!passed && other != 0) {
        kill(other, SIGKILL);
    }
    passed = (other == 0 || ends_well(other)) && passed;
    const struct holdings *left = &trial->left;
    if (passed && usual != NULL &&
        (left->blocks > usual->blocks || left->mapped_bytes > usual->mapped_bytes ||
         left->threads > usual->threads || left->descriptors > usual->descriptors)) {
        print_error("Leaked: %ld blocks, %ld mapped bytes, %ld threads, %ld descriptors\n",
                    left->blocks - usual->blocks, left->mapped_bytes - usual->mapped_bytes,
                    left->threads - usual->threads, left->descriptors - usual->descriptors);
        passed = false;
    }
    if (!passed) {
        static const char *const names[FAULT_KINDS] = {"no fault", "one fault", "a lasting fault",
                                                       "a descriptor limit"};
        fail_msg("with %s at %u (%s)", names[plan.fault], plan.number, trial->victim);
    }
}

unsigned inject_each(enum fault fault, void (*use)(void), void (*beside)(void))
{
    if (trial == NULL) {
        trial = test_shared_create(sizeof *trial);
    }
    try_once((struct trial){.fault = FAULT_NONE, .victim = "nothing"}, NULL, use, beside);
    const struct holdings usual = trial->left;
    unsigned number = 0;
    unsigned refusals = 0;
    do {
        try_once((struct trial){.fault = fault, .number = ++number, .victim = "nothing"}, &usual,
                 use, beside);
        refusals += trial->refused;
    } while (trial->struck);
    print_message("%u faults, %u refusals\n", number - 1, refusals);
    return refusals;
}

void inject_all(void (*use)(void), void (*beside)(void), unsigned least)
{
    assert_true(inject_each(FAULT_ONE, use, beside) >= least);
    assert_true(inject_each(FAULT_LASTING, use, beside) >= least);
    inject_each(FAULT_DESCRIPTORS, use, beside);
}
