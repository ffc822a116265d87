lull_test(directory LINK lull::job-static)
lull_test(startup LINK test-job-fixture)

# Open MPI's mpirun is tested in transport/ofi.
pkg_check_modules(TEST_MPICH QUIET mpich)
if(NOT TEST_MPICH_FOUND OR NOT LULL_JOB_OFI_FOUND OR NOT LULL_JOB_PMIX_FOUND OR LULL_SANITIZE)
  return()
endif()
add_executable(test-job-bootstrap-rank rank.c)
add_executable(test-job-bootstrap-mpi-rank rank.c)
target_link_libraries(test-job-bootstrap-rank PRIVATE lull::job)
target_link_libraries(test-job-bootstrap-mpi-rank PRIVATE lull::job ${TEST_MPICH_LINK_LIBRARIES})
target_include_directories(test-job-bootstrap-mpi-rank SYSTEM PRIVATE ${TEST_MPICH_INCLUDE_DIRS})
target_compile_definitions(test-job-bootstrap-mpi-rank PRIVATE WITH_MPI)
set_target_properties(test-job-bootstrap-rank test-job-bootstrap-mpi-rank PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
lull_python_test(launchers)
set_tests_properties(job/bootstrap/launchers PROPERTIES LABELS once)
