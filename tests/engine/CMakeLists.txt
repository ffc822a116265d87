add_library(test-engine-fixture STATIC fixture.c queue.c stream.c)
target_link_libraries(test-engine-fixture PUBLIC lull-test-support)

foreach(name descriptors external_loop locks passes post progress_thread removal timers wakeups)
  lull_test(${name} LINK test-engine-fixture)
endforeach()
lull_test(callbacks LINK test-engine-fixture)
lull_test(idle LINK test-engine-fixture lull-test-kernel)
lull_test(shared_writes LINK test-engine-fixture WRAP aligned_alloc)
lull_test(faults LINK test-engine-fixture lull-test-kernel WRAP aligned_alloc malloc reallocarray)

set(FAKE_CLOCK SOURCES fake_clock.c
                 WRAP lull_clock_uses_counter lull_now lull_ns_to_ticks lull_ticks)
lull_test(periodic_check ${FAKE_CLOCK} LINK test-engine-fixture lull-test-kernel)
lull_test(timer_model ${FAKE_CLOCK} LINK test-engine-fixture)
lull_test(slow_wakeups ${FAKE_CLOCK} epoll_wait lull_quota_grants timerfd_settime
          LINK test-engine-fixture)

set(FROZEN_CLOCK SOURCES frozen_clock.c LINK test-engine-fixture
               WRAP lull_clock_uses_counter lull_futex_wait lull_now lull_ns_to_ticks timerfd_settime)
lull_test(timed_sleeps ${FROZEN_CLOCK})
lull_test(many_waiters ${FROZEN_CLOCK})
lull_test(standby ${FROZEN_CLOCK} epoll_wait lull_ticks)
lull_test(fork LINK test-engine-fixture WRAP lull_cgroup_quota)
