/* What the tests share: cmocka, seeded randomness, and checks that work on any thread. */
#ifndef LULL_TESTS_SUPPORT_H
#define LULL_TESTS_SUPPORT_H

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

#define TEST_US UINT64_C(1000)
#define TEST_MS UINT64_C(1000000)
#define TEST_SECOND UINT64_C(1000000000)

#define TEST_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#if defined(__SANITIZE_THREAD__)
#define TEST_UNDER_TSAN 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TEST_UNDER_TSAN 1
#endif
#endif
#ifndef TEST_UNDER_TSAN
#define TEST_UNDER_TSAN 0
#endif

/* Begins the definition of the wrapper for a WRAP symbol. TEST_REAL(name) is the original. */
#define TEST_WRAP(type, name, parameters)                                                          \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters
#define TEST_REAL(name) __real_##name

/* An assertion for any thread, which aborts the process. cmocka's work only on the main thread. */
#define CHECK(condition) ((condition) ? (void)0 : test_die(__FILE__, __LINE__, #condition))

_Noreturn void test_die(const char *file, int line, const char *condition);

/* Returns the initial state of one random stream. The variable TEST_SEED changes all streams. */
uint64_t test_seed(uint64_t stream);

uint64_t test_random(uint64_t *state);

/* Returns a random number from 0 to bound - 1. */
uint64_t test_below(uint64_t *state, uint64_t bound);

/*
 * Pauses for a random time. It usually returns at once, sometimes spins briefly, and occasionally
 * sleeps long enough for a waiter to fall asleep. A stream of events with these pauses finds its
 * waiters at every step of their protocol.
 */
void test_random_pause(uint64_t *state);

pthread_t test_thread_start(void *(*run)(void *arg), void *arg);
void test_thread_join(pthread_t thread);

/* A team is a group of threads that each call run(arg, index). */
struct test_team;
struct test_team *test_team_start(unsigned count, void (*run)(void *arg, unsigned index),
                                  void *arg);
void test_team_join(struct test_team *team);
void test_team_run(unsigned count, void (*run)(void *arg, unsigned index), void *arg);

/* Returns once the kernel has shown every member asleep or exited, several times in a row. */
void test_team_await_sleep(struct test_team *team);

/* Sends each member SIGUSR1. None of them may have been joined. */
void test_team_signal(struct test_team *team);

/* Installs a handler for SIGUSR1, without SA_RESTART. NULL installs one that does nothing. */
void test_on_signal(void (*handler)(int signal));

/* Waits until *value is at least `least`, without using lull. */
void test_await(const atomic_uint *value, unsigned least);

/* Sleeps without using lull. */
void test_sleep(uint64_t ns);

/* Limits a loop by time, so that on a loaded machine it runs fewer rounds and not for longer. */
struct test_budget {
    uint64_t end;
    unsigned rounds;
};
struct test_budget test_budget(uint64_t ns);

/* Whether another round may start. The first few always may. */
bool test_budget_left(struct test_budget *budget);

/* Conditions for lull's waits. The last two take an atomic_uint. */
bool test_always(void *unused);
bool test_never(void *unused);
bool test_is_set(void *flag);
bool test_take_one(void *tokens);

struct test_threshold {
    const atomic_uint *value;
    unsigned least;
};
bool test_threshold_reached(void *threshold);

/* Checks that a call returns `expected`, and sets an error message that contains `word`. */
#define CHECK_ERROR(call, expected, word)                                                          \
    (test_forget_error(), test_check_error((call), expected, word, __FILE__, __LINE__))

void test_forget_error(void);
void test_check_error(long result, int expected, const char *word, const char *file, int line);

/* Sets LULL_WAIT, and makes lull read it. */
void test_use_policy(const char *policy);

/* Runs the tests once for each of the space-separated values of LULL_WAIT. Returns the failures. */
#define TEST_RUN_UNDER(policies, tests) test_run_under(policies, tests, TEST_COUNT(tests))

int test_run_under(const char *policies, const struct CMUnitTest *tests, size_t count);

/* Sets a variable, or unsets it if `value` is NULL. */
void test_setenv(const char *name, const char *value);

/* Calls run(arg) in a child that dies with its parent. The child must assert with CHECK. */
pid_t test_fork(void (*run)(void *arg), void *arg);

/* Waits for the child, or with -1 for any, and checks that it succeeded. */
void test_reap(pid_t child);

/* Forks and reaps. Use it to test something that a process decides only once. */
void test_in_child(void (*run)(void *arg), void *arg);

/* Allocates zeroed memory that is shared with children. */
void *test_shared_create(size_t size);
void test_shared_destroy(void *memory, size_t size);

/* Allocates zeroed memory, which free() releases. */
void *test_allocate(size_t size);

/* Returns the number of entries in a directory such as /proc/self/fd. */
unsigned test_count_entries(const char *folder);

/* Declares a test that runs with LULL_SYSROOT set to a new, empty directory. */
#define TEST_WITH_SYSROOT(test)                                                                    \
    cmocka_unit_test_setup_teardown(test, test_sysroot_create, test_sysroot_destroy)

int test_sysroot_create(void **state);
int test_sysroot_destroy(void **state);

/* Writes the file at `path` under that directory, and creates its parent directories. */
void test_sysroot_write(const char *path, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
