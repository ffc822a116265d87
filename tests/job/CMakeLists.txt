add_library(test-job-fixture STATIC fixture.c launch.c victim.c)
target_link_libraries(test-job-fixture PUBLIC lull-test-support lull::job-static)

# These hold for any transport, and tests/hosts runs them over the others.
foreach(name collectives failures join kills messages pressure reductions scale segments threads)
  lull_test(${name} LINK test-job-fixture)
endforeach()

lull_test(host LINK test-job-fixture WRAP lull_rendezvous_begin)
lull_test(order LINK test-job-fixture)
lull_test(sleepers LINK test-job-fixture)
target_link_options(test-job-kills PRIVATE LINKER:--wrap=accept4)
