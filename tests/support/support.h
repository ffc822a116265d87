/* What the tests share: cmocka, seeded randomness, and checks that work on any thread. */
#ifndef LULL_TESTS_SUPPORT_H
#define LULL_TESTS_SUPPORT_H

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST_US UINT64_C(1000)
#define TEST_MS UINT64_C(1000000)

/* cmocka's assertions work on the main thread alone. This one ends the process from anywhere. */
#define CHECK(condition) ((condition) ? (void)0 : test_die(__FILE__, __LINE__, #condition))

_Noreturn void test_die(const char *file, int line, const char *condition);

/* The state of random stream number `stream`. TEST_SEED in the environment changes them all. */
uint64_t test_seed(uint64_t stream);

uint64_t test_random(uint64_t *state);

/* From 0 to bound - 1. */
uint64_t test_below(uint64_t *state, uint64_t bound);

/*
 * Mostly nothing, sometimes a short spin, and now and then a sleep long enough for a waiter to
 * park, so that a stream of events meets its waiters at every step of their protocol.
 */
void test_random_pause(uint64_t *state);

pthread_t test_thread_start(void *(*run)(void *arg), void *arg);
void test_thread_join(pthread_t thread);

#endif
