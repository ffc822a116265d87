/* Stands in for the budget's decision, so that a test says how many workers may run. */
#ifndef LULL_TESTS_POOL_MADE_UP_BUDGET_H
#define LULL_TESTS_POOL_MADE_UP_BUDGET_H

#include "fixture.h"

/* From the next sample on. */
void budget_allow(unsigned workers);

/* The same, and returns once it is in force. The pool must have work. */
void budget_impose(unsigned workers);

/* Returns after that many more samples. */
void budget_await_samples(unsigned count);

/* In the last sample. */
extern atomic_uint budget_blocked;

#endif
