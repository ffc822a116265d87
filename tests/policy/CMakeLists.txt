lull_test(decide)
lull_test(foreign_load)
lull_test(occupancy WRAP lull_scheduler_preemptions)
