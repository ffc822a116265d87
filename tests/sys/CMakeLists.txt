lull_test(cgroup WRAP sched_getaffinity)
lull_test(errors)
target_compile_definitions(test-sys-errors PRIVATE TEST_PROJECT_VERSION="${PROJECT_VERSION}")
lull_test(settings)
