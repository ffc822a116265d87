/* A fake of the budget's decision, with which a test sets how many workers may run. */
#ifndef LULL_TESTS_POOL_FAKE_BUDGET_H
#define LULL_TESTS_POOL_FAKE_BUDGET_H

#include "fixture.h"

/* Takes effect at the next sample. */
void budget_allow(unsigned workers);

/* The same, but returns only once it has taken effect. The pool must have work. */
void budget_allow_and_wait(unsigned workers);

/* Returns after that many more samples. */
void budget_await_samples(unsigned count);

/* The number of blocked workers in the last sample. */
extern atomic_uint budget_blocked;

#endif
