lull_test(foreign_load)
lull_test(occupancy WRAP lull_scheduler_preemptions)
lull_test(opaque WRAP clock_gettime lull_futex_wait lull_scheduler_preemptions sched_getcpu
               sched_yield)
lull_test(pacing WRAP clock_gettime lull_futex_wait lull_scheduler_preemptions sched_yield)
lull_test(policy)
