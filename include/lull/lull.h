/*
 * Includes every header of liblull. Jobs and adapters are separate libraries, and their headers
 * must be included separately.
 */
#ifndef LULL_LULL_H
#define LULL_LULL_H

#include <lull/barrier.h>
#include <lull/base.h>
#include <lull/clock.h>
#include <lull/counters.h>
#include <lull/engine.h>
#include <lull/mutex.h>
#include <lull/pool.h>
#include <lull/safepoint.h>
#include <lull/wait.h>

#endif
