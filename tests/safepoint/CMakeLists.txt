add_library(lull-test-world STATIC fixture.c)
target_link_libraries(lull-test-world PUBLIC lull-test-support lull::lull-static)

lull_test(stops LINK lull-test-world)

if(LULL_SANITIZE)
  set(stops 10000)
else()
  set(stops 100000)
endif()
lull_test_program(torture LINK lull-test-world lull-test-kernel)
lull_test_command(torture test-safepoint-torture ${stops})
lull_test_command(torture-fenced test-safepoint-torture 10000 fenced)
