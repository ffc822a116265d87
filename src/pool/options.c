/* Checks a pool's options and fills in the defaults. */
#include "pool/options.h"

#include "sys/spawn.h"

#include <stdio.h>

enum {
    MAX_WORKERS = 4096,
    MAX_CAPACITY = 1 << 24,
    DEFAULT_CAPACITY = 1 << 16,
    DEFAULT_SHARE_PERCENT = 25,
    MAX_STACK_BYTES = 1 << 30,
    NICE_RANGE = 39
};

static int check_ranges(const lull_pool_options *options)
{
    if (options->max_workers > MAX_WORKERS) {
        return lull_set_error(-EINVAL, "a pool's `max_workers` is at most %d, not %u", MAX_WORKERS,
                              options->max_workers);
    }
    if (options->share_percent > 100) {
        return lull_set_error(-EINVAL, "a pool's `share_percent` is at most 100, not %u",
                              options->share_percent);
    }
    if (options->queue_capacity > MAX_CAPACITY) {
        return lull_set_error(-EINVAL, "a pool's `queue_capacity` is at most %d, not %zu",
                              MAX_CAPACITY, options->queue_capacity);
    }
    if ((options->flags & ~LULL_POOL_WORKERS_ONLY) != 0) {
        return lull_set_error(-EINVAL, "a pool has no flag %#x",
                              options->flags & ~LULL_POOL_WORKERS_ONLY);
    }
    if (options->nice < -NICE_RANGE || options->nice > NICE_RANGE) {
        return lull_set_error(-EINVAL, "a pool's `nice` is from %d to %d, not %d", -NICE_RANGE,
                              NICE_RANGE, options->nice);
    }
    size_t min_stack = (size_t)PTHREAD_STACK_MIN;
    if (options->stack_size > MAX_STACK_BYTES ||
        (options->stack_size != 0 && options->stack_size < min_stack)) {
        return lull_set_error(-EINVAL, "a pool's `stack_size` is from %zu bytes to 1 GiB, not %zu",
                              min_stack, options->stack_size);
    }
    return 0;
}

static int choose_signals(const lull_pool_options *options, sigset_t *blocked)
{
    lull_spawn_signal_mask(blocked);
    if (options->signal_count != 0 && options->signals == NULL) {
        return lull_fail(-EINVAL, "the pool has a `signal_count` and no `signals`");
    }
    for (size_t index = 0; index < options->signal_count; index++) {
        if (sigdelset(blocked, options->signals[index]) != 0) {
            return lull_set_error(-EINVAL, "a pool cannot take signal %d", options->signals[index]);
        }
    }
    return 0;
}

static void fill_in_defaults(lull_pool_options *options)
{
    if (options->share_percent == 0) {
        options->share_percent = DEFAULT_SHARE_PERCENT;
    }
    if (options->queue_capacity == 0) {
        options->queue_capacity = DEFAULT_CAPACITY;
    }
    if (options->worker_weight == 0) {
        options->worker_weight = 1;
    }
    if (options->idle_ns == 0) {
        options->idle_ns = LULL_SECOND;
    }
    if (options->on_start != NULL || options->stack_size != 0) {
        options->flags |= LULL_POOL_WORKERS_ONLY;
    }
}

int lull_pool_read_options(const lull_pool_options *given, lull_pool *pool,
                           struct lull_cpu_mask *cpus)
{
    lull_pool_options *options = &pool->options;
    int result = lull_options_copy(options, sizeof *options, given, "lull_pool_options");
    if (result == 0) {
        result = check_ranges(options);
    }
    if (result == 0) {
        result = lull_spawn_choose_cpus("a pool", options->cpus, options->cpu_count, cpus);
    }
    if (result == 0) {
        result = choose_signals(options, &pool->worker_signal_mask);
    }
    fill_in_defaults(options);
    (void)snprintf(pool->name, sizeof pool->name, "%s",
                   options->name != NULL ? options->name : "lull-pool");
    return result;
}
