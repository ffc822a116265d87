lull_test(barrier)
lull_test(calls LINK lull-test-kernel)
lull_test(event)
lull_test(pacing WRAP clock_gettime lull_futex_wait lull_scheduler_preemptions sched_yield)
lull_test(opaque WRAP clock_gettime lull_futex_wait lull_scheduler_preemptions sched_getcpu
               sched_yield)
lull_test(signals SOURCES rally.c WRAP aligned_alloc calloc malloc)
lull_test(streams SOURCES rally.c)
lull_test(waiter LINK lull-test-kernel)
