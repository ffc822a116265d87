add_library(test-engine-fixture STATIC fixture.c queue.c stream.c)
target_link_libraries(test-engine-fixture PUBLIC lull-test-support)

foreach(name descriptors foreign locks passes post removal thread timers wakeups)
  lull_test(${name} LINK test-engine-fixture)
endforeach()
lull_test(idle LINK test-engine-fixture lull-test-kernel)
lull_test(sharing LINK test-engine-fixture WRAP aligned_alloc)
lull_test(hardship LINK test-engine-fixture lull-test-kernel WRAP aligned_alloc malloc reallocarray)

set(MADE_UP_TIME SOURCES made_up_time.c
                 WRAP lull_clock_uses_counter lull_now lull_ns_to_ticks lull_ticks)
lull_test(cadence ${MADE_UP_TIME} LINK test-engine-fixture lull-test-kernel)
lull_test(timer_model ${MADE_UP_TIME} LINK test-engine-fixture)
lull_test(slow_wakeups ${MADE_UP_TIME} epoll_wait lull_quota_grants timerfd_settime
          LINK test-engine-fixture)

set(STILL_TIME SOURCES still_time.c LINK test-engine-fixture
               WRAP lull_clock_uses_counter lull_futex_wait lull_now lull_ns_to_ticks timerfd_settime)
lull_test(naps ${STILL_TIME})
lull_test(handover ${STILL_TIME} lull_ticks)
lull_test(fork LINK test-engine-fixture WRAP lull_cgroup_quota)
