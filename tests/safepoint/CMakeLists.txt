add_library(lull-test-world OBJECT fixture.c)
target_link_libraries(lull-test-world PUBLIC lull-test-support)

lull_test(handler LINK lull-test-world)
lull_test(handshakes LINK lull-test-world lull-test-kernel)
lull_test(hardship LINK lull-test-world lull-test-kernel
          WRAP aligned_alloc calloc malloc pthread_mutex_lock)
lull_test(interrupts LINK lull-test-world)
lull_test(native LINK lull-test-world lull-test-kernel)
lull_test(roots LINK lull-test-world)
lull_test(stops LINK lull-test-world)

# These objects take the place of the static library's.
file(GLOB portable CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/safepoint/*.c)
add_executable(test-safepoint-portable roots.c ${portable} ${PROJECT_SOURCE_DIR}/src/sys/frame.c
                                       ${PROJECT_SOURCE_DIR}/src/sys/code.c)
target_compile_definitions(test-safepoint-portable PRIVATE LULL_PORTABLE)
target_link_libraries(test-safepoint-portable PRIVATE lull-test-world lull-test-support
                                                      lull::lull-static)
set_target_properties(test-safepoint-portable PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                         ${PROJECT_BINARY_DIR}/tests)
lull_test_command(portable test-safepoint-portable)

set(stops 100000)
if(LULL_SANITIZE)
  set(stops 10000)
  target_compile_definitions(test-safepoint-handler PRIVATE TEST_SANITIZED)
endif()
lull_test_program(torture LINK lull-test-world lull-test-kernel)
lull_test_command(torture test-safepoint-torture ${stops})
lull_test_command(torture-fenced test-safepoint-torture 10000 fenced)

if(TARGET collector)
  set(arguments 1000)
  if(LULL_SANITIZE MATCHES thread)
    # ThreadSanitizer runs a signal's handler after the registers that it is given have changed.
    set(arguments --no-signal 30)
  endif()
  lull_test_command(collector collector ${arguments})
  lull_test_program(blind SOURCES ${PROJECT_SOURCE_DIR}/examples/collector.c WRAP lull_world_visit)
  lull_test_command(blind test-safepoint-blind --no-signal 100000)
  set_tests_properties(safepoint/blind PROPERTIES PASS_REGULAR_EXPRESSION "freed while it was in use")
endif()
