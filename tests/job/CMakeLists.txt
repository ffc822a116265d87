# Every test that links the fixture runs its ranks through launch.h, so the same program can test
# any transport. transport/ofi runs them over libfabric, and the other folders on shared memory.
add_library(test-job-fixture STATIC fixture.c launch.c)
target_link_libraries(test-job-fixture PUBLIC lull-test-support lull::job-static)

lull_test(join LINK test-job-fixture)
lull_test(scale LINK test-job-fixture)

add_subdirectory(bootstrap)
add_subdirectory(collectives)
add_subdirectory(failure)
add_subdirectory(messaging)
add_subdirectory(rma)
add_subdirectory(transport/ofi)
add_subdirectory(transport/shm)
