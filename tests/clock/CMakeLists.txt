lull_test(rate WRAP lull_clock_uses_counter lull_now lull_ticks_ordered)
lull_test(source)
lull_test(ticks)

lull_test_command(fallback test-clock-ticks)
set_tests_properties(clock/fallback PROPERTIES ENVIRONMENT LULL_CLOCK=monotonic)
