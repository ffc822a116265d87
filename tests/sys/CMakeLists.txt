lull_test(cgroup WRAP sched_getaffinity)
lull_test(errors)
lull_test(settings)
