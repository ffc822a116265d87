if(NOT LULL_JOB_OFI_FOUND)
  return()
endif()

lull_test_part()

# Each rank is a node of its own, on loopback. Small buffers make rxm's endpoints quick to open.
set(loopback LULL_TRANSPORT=ofi LULL_RAILS=lo FI_PROVIDER=tcp FI_OFI_RXM_MSG_RX_SIZE=128
             FI_OFI_RXM_BUFFER_SIZE=1024 IPATH_NO_BACKTRACE=1)

lull_test(wire SOURCES fuzz.c LINK test-job-fixture
          WRAP lull_frame_create lull_rail_complete)
lull_test(providers LINK test-job-fixture)
foreach(name wire providers)
  target_include_directories(${prefix}-${name} SYSTEM PRIVATE ${LULL_JOB_OFI_INCLUDE_DIRS})
  set_tests_properties(${part}/${name} PROPERTIES ENVIRONMENT "${loopback}")
endforeach()

lull_test_program(disconnects SOURCES ../../failure/victim.c LINK test-job-fixture)

# The conformance suite. The tests labelled `once` add little under a sanitizer.
foreach(name collectives-barrier failure-detection join failure-kills
             messaging-messages messaging-backpressure collectives-reductions
             rma-accesses messaging-threads collectives-redistribute messaging-handlers rma-signals)
  lull_test_command(loopback-${name} test-job-${name})
  set_tests_properties(${part}/loopback-${name} PROPERTIES ENVIRONMENT "${loopback};TEST_KILLS=30")
endforeach()
set_tests_properties(${part}/loopback-collectives-barrier ${part}/loopback-messaging-messages
                     ${part}/loopback-collectives-reductions PROPERTIES LABELS once)

# The same fuzz target under libFuzzer, which runs until it is stopped.
if(CMAKE_C_COMPILER_ID STREQUAL "Clang" AND NOT LULL_SANITIZE)
  add_executable(fuzz-wire fuzz.c ${PROJECT_SOURCE_DIR}/src/job/transport/ofi/wire.c
                 ${PROJECT_SOURCE_DIR}/src/job/transport/receive.c)
  set_target_properties(fuzz-wire PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(fuzz-wire PRIVATE -fsanitize=fuzzer,address,undefined
                         -fno-sanitize-recover=all)
  target_link_options(fuzz-wire PRIVATE -fsanitize=fuzzer,address,undefined)
  target_link_libraries(fuzz-wire PRIVATE lull-test-support lull::lull-static)
endif()

if(NOT LULL_JOB_PMIX_FOUND OR NOT TARGET lull-cli)
  return()
endif()

lull_test_program(scenarios LINK test-job-fixture
                  WRAP calloc aligned_alloc lull_rendezvous_barrier lull_liveness_listen_on_rails
                       lull_network_open)
target_include_directories(${prefix}-scenarios SYSTEM PRIVATE ${LULL_JOB_PMIX_INCLUDE_DIRS})
foreach(class Conformance Growth Scenarios)
  string(TOLOWER ${class} name)
  lull_test_command(mpirun-${name} ${CMAKE_COMMAND} -E env
                    PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support TEST_BUILD=${PROJECT_BINARY_DIR}
                    ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_cluster.py ${class})
  set_tests_properties(${part}/mpirun-${name} PROPERTIES LABELS once)
endforeach()
