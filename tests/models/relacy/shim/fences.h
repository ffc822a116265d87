/*
 * This is included before every source except the one that implements the fences, so that a mutant
 * can drop a single call of a fence.
 */
#ifndef LULL_TESTS_FENCES_H
#define LULL_TESTS_FENCES_H

#include "node/fence.h"
#include "sys/membarrier.h"

#define SHIM_FENCE(name) (mutant_breaks(__func__, #name "()") ? (void)0 : (name)())

#define lull_fence() SHIM_FENCE(lull_fence)
#define lull_fence_light() SHIM_FENCE(lull_fence_light)
#define lull_fence_heavy() SHIM_FENCE(lull_fence_heavy)
#define lull_node_fence_heavy()                                                                    \
    (mutant_breaks(__func__, "lull_node_fence_heavy()") || (lull_node_fence_heavy)())

#endif
