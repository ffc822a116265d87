lull_test(condition SOURCES ${PROJECT_SOURCE_DIR}/src/wait/condition.c)
lull_test(contention WRAP clock_gettime lull_futex_wait lull_scheduler_preemptions)
lull_test(foreign_load)
lull_test(occupancy WRAP lull_scheduler_preemptions)
lull_test(opaque WRAP clock_gettime lull_futex_wait lull_scheduler_preemptions sched_getcpu
               sched_yield)
lull_test(owner WRAP lull_scheduler_cpu_ns)
lull_test(pacing WRAP clock_gettime lull_futex_wait lull_scheduler_preemptions sched_getcpu
          sched_yield)
lull_test(policy)
lull_test(stacking WRAP clock_gettime lull_scheduler_preemptions sched_getcpu sched_yield)
lull_test(starvation WRAP clock_gettime sched_getcpu sched_yield)
lull_test(yield_loop SOURCES ${PROJECT_SOURCE_DIR}/src/wait/yield_loop.c
          WRAP clock_gettime lull_futex_wait lull_quota_is_tight lull_scheduler_preemptions
               sched_getcpu sched_yield)
