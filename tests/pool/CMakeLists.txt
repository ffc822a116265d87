add_library(test-pool-fixture STATIC fixture.c)
target_link_libraries(test-pool-fixture PUBLIC lull-test-support)

lull_test(queue)
lull_test(budget)
foreach(name tasks stress)
  lull_test(${name} LINK test-pool-fixture)
endforeach()
lull_test(workers LINK test-pool-fixture
          WRAP aligned_alloc calloc malloc pthread_create reallocarray)
lull_test(wait LINK test-pool-fixture WRAP pthread_create)
lull_test(throttle SOURCES fake_budget.c LINK test-pool-fixture WRAP lull_budget_decide)
lull_test(world SOURCES fake_budget.c LINK test-pool-fixture
          WRAP lull_budget_decide pthread_mutex_lock)
lull_test(sampler WRAP clock_gettime lull_scheduler_cpu_ns lull_scheduler_is_runnable
                       lull_scheduler_list lull_scheduler_run_delay_ns)

lull_test(share LINK test-pool-fixture WRAP lull_scheduler_run_delay_ns)
set_tests_properties(pool/share PROPERTIES LABELS once)

if(LULL_CLI_FOUND)
  lull_test_program(traced SOURCES fake_budget.c LINK test-pool-fixture
                    WRAP lull_budget_decide)
  lull_python_test(trace)
endif()
