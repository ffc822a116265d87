add_library(lull-test-world OBJECT fixture.c)
target_link_libraries(lull-test-world PUBLIC lull-test-support)

lull_test(handler LINK lull-test-world)
lull_test(handshakes LINK lull-test-world lull-test-kernel)
lull_test(faults LINK lull-test-world lull-test-kernel
          WRAP aligned_alloc calloc malloc pthread_mutex_lock)
lull_test(interrupts LINK lull-test-world)
lull_test(native LINK lull-test-world lull-test-kernel)
lull_test(roots LINK lull-test-world)
lull_test(stops LINK lull-test-world)

lull_test_program(traced LINK lull-test-world)
if(TARGET lull-cli)
  lull_python_test(trace)
endif()

set(stops 100000)
set(fenced_stops 20000)
if(LULL_SANITIZE OR CMAKE_CROSSCOMPILING)
  set(stops 5000)
  set(fenced_stops 2000)
endif()
if(LULL_SANITIZE)
  target_compile_definitions(test-safepoint-handler PRIVATE TEST_SANITIZED)
endif()
lull_test_program(torture LINK lull-test-world lull-test-kernel)
lull_test_command(torture test-safepoint-torture ${stops})
lull_test_command(torture-fenced test-safepoint-torture ${fenced_stops} fenced)

if(TARGET collector)
  set(arguments 300)
  if(LULL_SANITIZE MATCHES thread)
    # ThreadSanitizer runs a signal's handler after the registers that it is given have changed.
    set(arguments --no-signal 30)
  endif()
  lull_test_command(collector collector ${arguments})
  lull_test_program(hidden_roots SOURCES ${PROJECT_SOURCE_DIR}/examples/collector.c
                    WRAP lull_world_visit)
  lull_test_command(hidden_roots test-safepoint-hidden_roots --no-signal 100000)
  set_tests_properties(safepoint/hidden_roots PROPERTIES
                       PASS_REGULAR_EXPRESSION "freed while it was in use")
endif()
